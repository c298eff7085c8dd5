/*
 * Writes a file of raw GPU records to stdout, as the injection library would.
 *
 *	gpu_records sampler [PID]	one of everything that version 1 had
 *	gpu_records bulk-1 KERNELS	a long training run, in version 1
 *	gpu_records bulk KERNELS	the same run in the present version
 */
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "guest/pack.h"

#define SECOND UINT64_C(1000000000)

static uint32_t last_id;

/* The tail starts at @size, where the struct's flexible member does. */
static void put(enum raw_kind kind, void *record, size_t size, const void *tail, size_t tail_size)
{
	static const char padding[8];
	size_t padded = (size + tail_size + 7) & ~(size_t)7;

	*(struct raw_head *)record = (struct raw_head){ kind, padded };
	fwrite(record, 1, size, stdout);
	fwrite(tail, 1, tail_size, stdout);
	fwrite(padding, 1, padded - size - tail_size, stdout);
}

#define PUT(kind, type, ...) put(kind, &(struct type){ __VA_ARGS__ }, sizeof(struct type), "", 0)
#define PUT_TEXT(kind, type, text, ...) \
	put(kind, &(struct type){ __VA_ARGS__ }, sizeof(struct type), text, strlen(text) + 1)

static uint32_t text(const char *words)
{
	PUT_TEXT(RAW_TEXT, raw_text, words, .id = ++last_id);
	return last_id;
}

static uint32_t module(const char *path, uint16_t flags)
{
	uint32_t path_id = text(path);

	PUT(RAW_MODULE, raw_module, .id = ++last_id, .path = path_id, .flags = flags);
	return last_id;
}

static uint32_t frame(struct raw_frame raw)
{
	raw.id = ++last_id;
	put(RAW_FRAME, &raw, sizeof(raw), "", 0);
	return last_id;
}

static uint32_t native(uint32_t in, uint64_t vaddr)
{
	return frame((struct raw_frame){ .type = RAW_FRAME_NATIVE, .file = in, .vaddr = vaddr });
}

static uint32_t python(const char *file, const char *function, uint32_t line)
{
	struct raw_frame raw = { .type = RAW_FRAME_PYTHON, .name = text(function), .line = line };

	raw.file = text(file);
	return frame(raw);
}

static uint32_t stack(const char *api, const uint32_t *frames, uint32_t depth)
{
	struct raw_stack raw = { .api = text(api), .depth = depth };

	raw.id = ++last_id;
	put(RAW_STACK, &raw, sizeof(raw), frames, depth * sizeof(*frames));
	return last_id;
}

static void launch(uint32_t id, uint32_t tid, uint32_t from, uint64_t time_ns)
{
	PUT(RAW_LAUNCH, raw_launch, .correlation = id, .time_ns = time_ns, .tid = tid,
	    .stack = from);
}

static struct raw_work work(uint32_t id, uint64_t start_ns, uint64_t length_ns)
{
	return (struct raw_work){
		.correlation = id, .start_ns = start_ns, .end_ns = start_ns + length_ns, .stream = 7
	};
}

static void kernel(struct raw_work raw, uint32_t name)
{
	PUT(RAW_KERNEL, raw_kernel, raw, name, 8, 2, 1, 128, 1, 1, { 0 });
}

static void header(uint32_t pid, uint32_t version)
{
	struct raw_header raw = { RAW_MAGIC,	      version,		 sizeof(raw),	 pid,
				  .start_ns = SECOND, .comm = "python3", .host = "node7" };

	fwrite(&raw, sizeof(raw), 1, stdout);
	if (version == 1)
		PUT(RAW_THREAD, raw_thread, .tid = pid, .comm = "python3");
}

/* An address inside one of this program's own functions, as a return address would be. */
static uint64_t inside(void *function)
{
	return (uintptr_t)function - _r_debug.r_map->l_addr + 2;
}

/* As PyTorch has them: at::_ops::mm::call() and ::redispatch(), and a template of c10::impl. */
#define NAMED(function, mangled)              \
	void function(void) __asm__(mangled); \
	void function(void)                   \
	{                                     \
		puts(#function);              \
	}
NAMED(op_call, "_ZN2at4_ops2mm4callERKNS_6TensorES4_")
NAMED(op_redispatch, "_ZN2at4_ops2mm10redispatchEv")
NAMED(wrapper, "_ZN3c104impl28wrap_kernel_functor_unboxed_IiEESt4pairIiiEv")

static void sampler_stacks(uint32_t stacks[3])
{
	uint32_t self = module(program_invocation_name, 0);
	uint32_t eval = native(module("/gone/libpython3.12.so.1.0", RAW_MODULE_INTERPRETER), 0x10);
	uint32_t driver = native(module("/gone/libcuda.so.1", 0), 0x20);
	uint32_t cupti = native(module("/gone/renamed-cupti.so", RAW_MODULE_PROFILER), 0x30);
	uint32_t range =
		frame((struct raw_frame){ .type = RAW_FRAME_RANGE, .name = text("epoch") });
	uint32_t step = python("/srv/job/train.py", "step", 41);
	uint32_t forward = python("/srv/job/model.py", "forward", 12);
	uint32_t own = native(self, inside(launch));
	uint32_t call = native(self, inside(op_call)), wrap = native(self, inside(wrapper));
	uint32_t again = native(self, inside(op_redispatch));
	uint32_t deepest[] = { range, eval,  step, eval,   forward, call,
			       wrap,  again, own,  driver, cupti,   own };

	stacks[0] = stack("cuLaunchKernel", deepest, sizeof(deepest) / sizeof(*deepest));
	stacks[1] = stack("cuMemcpyHtoDAsync_v2", (uint32_t[]){ eval, step, driver, cupti }, 4);
	stacks[2] = stack("cuLaunchKernel", (uint32_t[]){ eval, own, driver, cupti }, 4);
}

static void sampler(uint32_t pid)
{
	uint32_t stacks[3];

	header(pid, 1);
	PUT(RAW_DEVICE, raw_device,
	    .uuid = { 0xab, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 });
	PUT(RAW_THREAD, raw_thread, .tid = pid + 1, .comm = "pt_autograd_0");
	sampler_stacks(stacks);

	uint32_t scale = text("_ZN2at5scaleIfEEvPT_i");

	launch(1, pid, stacks[0], 2 * SECOND);
	launch(2, pid, stacks[1], 2 * SECOND + 10);
	launch(3, pid + 1, stacks[2], 2 * SECOND + 20);
	launch(4, pid, stacks[2], 2 * SECOND + 30);
	kernel(work(1, 2 * SECOND + 1000, 100), scale);
	PUT(RAW_MEMCPY, raw_transfer, work(2, 2 * SECOND + 2000, 200), 4096, "HtoD");
	PUT(RAW_MEMSET, raw_transfer, work(2, 2 * SECOND + 3000, 300), 512, "");
	kernel(work(3, 2 * SECOND + 4000, 400), scale);
	kernel(work(4, 2 * SECOND + 5000, 500), scale);
	PUT_TEXT(RAW_RANGE, raw_range, "epoch", .tid = pid, .start_ns = SECOND,
		 .end_ns = 3 * SECOND);
	PUT(200, raw_mark, .time_ns = 1); /* a kind from a later version */

	PUT(RAW_FORGET, raw_mark, .time_ns = 3 * SECOND);
	last_id = 0;
	launch(5, pid,
	       stack("cuGraphLaunch", (uint32_t[]){ python("/srv/job/train.py", "replay", 7) }, 1),
	       3 * SECOND);

	uint32_t node = text("triton_poi_0");

	for (uint32_t i = 1; i <= 2; i++) {
		struct raw_work raw = work(5, 3 * SECOND + i * 1000, 600);

		raw.graph = 9;
		raw.node = i;
		kernel(raw, node);
	}
	if (getenv("WITH_LOSSES")) {
		kernel(work(5, 0, 0), node);
		PUT_TEXT(RAW_LOST, raw_lost, "CUPTI had no buffer", .count = 12, .what = "records");
		PUT_TEXT(RAW_NOTE, raw_note, "Python 4.0 is not known", .reserved = 0);
	}
}

static void put_pack(struct pack *pack)
{
	static _Alignas(8) char bytes[sizeof(struct raw_pack) + PACK_BYTES];
	size_t size = pack_record_size(pack);

	pack_finish(pack, memset(bytes, 0, size));
	put(RAW_PACK, bytes, size, "", 0);
}

/* As PyTorch gives them: deep stacks, ids with gaps, and work a batch behind its launches. */
static void bulk(uint64_t kernels, uint32_t version)
{
	enum { SITES = 1000, NAMES = 200, DEPTH = 36, BATCH = 20000, ID_STEP = 7, STEP_NS = 7000 };
	uint32_t sites[SITES], names[NAMES], frames[DEPTH];
	char name[200];

	header(4000, version);
	for (int i = 0; i < SITES; i++) {
		for (int level = i ? DEPTH - 1 - i % DEPTH : 0; level < DEPTH; level++) {
			snprintf(name, sizeof(name), "layer_%d_%d", i, level);
			frames[level] = python("/srv/job/model.py", name, level + 1);
		}
		sites[i] = stack("cuLaunchKernel", frames, DEPTH);
	}
	for (int i = 0; i < NAMES; i++) {
		snprintf(name, sizeof(name),
			 "_ZN2at6native29vectorized_elementwise_kernelILi%dEEEvi", i);
		names[i] = text(name);
		if (version > 1) {
			PUT(RAW_SHAPE, raw_shape, .id = ++last_id, .name = names[i], .stream = 7,
			    .size = 8, 2, 1, 128, 1, 1, RAW_SHAPE_KERNEL);
			names[i] = last_id;
		}
	}
	for (uint64_t i = 0; version > 1 && i < kernels; i++) {
		static struct pack pack;
		uint64_t time_ns = 90000 * SECOND + i * STEP_NS;

		pack_launch(&pack, 4000, sites[i % SITES], 1 + i * ID_STEP, time_ns);
		pack_work(&pack, names[i % NAMES], 1 + i * ID_STEP, time_ns + 9000,
			  time_ns + 11000);
		if (pack_is_full(&pack) || i + 1 == kernels)
			put_pack(&pack);
	}
	for (uint64_t first = 0; version == 1 && first < kernels; first += BATCH) {
		uint64_t end = first + BATCH < kernels ? first + BATCH : kernels;

		for (uint64_t i = first; i < end; i++)
			launch(1 + i * ID_STEP, 4000, sites[i % SITES],
			       90000 * SECOND + i * STEP_NS);
		for (uint64_t i = first; i < end; i++)
			kernel(work(1 + i * ID_STEP, 90000 * SECOND + i * STEP_NS + 9000, 2000),
			       names[i % NAMES]);
	}
}

int main(int argc, char **argv)
{
	if (argc >= 2 && !strcmp(argv[1], "sampler")) {
		sampler(argc > 2 ? strtoul(argv[2], NULL, 10) : 100);
	} else if (argc == 3 && !strncmp(argv[1], "bulk", strlen("bulk"))) {
		bulk(strtoull(argv[2], NULL, 10), strcmp(argv[1], "bulk-1") ? RAW_VERSION : 1);
	} else {
		fputs("usage: gpu_records sampler [PID] | bulk[-1] KERNELS\n", stderr);
		return 2;
	}
	PUT(RAW_END, raw_mark, .time_ns = 4 * SECOND);
	return fflush(stdout) != 0;
}
