#include "collect/wait/python_stack.h"

#include "base/clock.h"
#include "guest/cpython_layout.h"
#include "guest/linetable.h"
#include "guest/utf8.h"
#include "supervise/process.h"

/* What a process's memory says is not trusted, so every length and chain has a limit. */
#define MAX_DEPTH 1024
#define MAX_THREADS 100000
#define MAX_NAME_BYTES 1024
#define MAX_LINE_TABLE_BYTES ((size_t)16 << 20)

/* Each new process brings code objects of its own, so now and then they are all forgotten. */
#define MAX_KNOWN_CODES 50000

#define PAGE_BYTES 4096
#define NO_ANCHOR UINT64_MAX
#define THREAD_NEXT 8
#define GLIBC_PTHREAD_TID 720 /* in struct pthread, on x86-64 */

/* Byte offsets on the way from _PyRuntime to the state of each thread. */
struct thread_list {
	uint64_t first_interpreter, next_interpreter, first_thread;
	uint64_t thread_id; /* the kernel's, or before 3.11 a pthread_t */
};

struct python_code {
	name_id name, file;
	struct linetable lines;
};

/* One thread's memory, at one moment. */
struct remote {
	const struct target *target;
	const struct native_stack *native;
	const struct cpython_layout *layout;
	bool has_failed;
	uint64_t page_start; /* of the last page read, or 0 */
	char page[PAGE_BYTES];
};

static void forget_codes(struct python_frames *frames)
{
	intern_fini(&frames->code_keys);
	vec_fini(&frames->codes);
	arena_fini(&frames->line_tables);
	map_fini(&frames->ids);
}

void python_frames_fini(struct python_frames *frames)
{
	vec_fini(&frames->list);
	forget_codes(frames);
}

static uint64_t in_memory(const struct target *target, uint64_t vaddr)
{
	return target->python_bias + vaddr;
}

/* Up to 3.11 the GIL is a field of _PyRuntime, and later of the main interpreter, which is too. */
bool python_is_gil(const struct target *target, uint64_t address)
{
	return target->python && address - in_memory(target, target->python->python.runtime) <
					 target->python->python.runtime_size;
}

/* An aligned field of @size bytes. From 3.11 a thread's frames lie together, so pages are kept. */
static uint64_t field(struct remote *remote, uint64_t address, size_t size)
{
	const struct native_stack *native = remote->native;
	uint64_t value = 0, in_stack = address - native->start, in_page = address % PAGE_BYTES;

	if (in_stack < native->bytes.len && size <= native->bytes.len - in_stack) {
		memcpy(&value, native->bytes.ptr + in_stack, size);
		return value;
	}
	if (address - in_page != remote->page_start || !remote->page_start) {
		remote->page_start = address - in_page;
		remote->has_failed |=
			!target_read(remote->target, remote->page_start, remote->page, PAGE_BYTES);
	}
	remote->has_failed |= in_page + size > PAGE_BYTES;
	if (!remote->has_failed)
		memcpy(&value, remote->page + in_page, size);
	return value;
}

static uint64_t pointer(struct remote *remote, uint64_t address)
{
	return field(remote, address, sizeof(uint64_t));
}

/* From 3.13 the runtime starts with _Py_DebugOffsets, a table of its own layout. */
static struct thread_list thread_list_of(struct remote *remote, uint64_t runtime)
{
	int minor = remote->layout->minor;

	if (minor <= 10)
		return (struct thread_list){ 32, 0, 8, 176 };
	if (minor == 11)
		return (struct thread_list){ 40, 0, 16, 160 };
	if (minor == 12)
		return (struct thread_list){ 40, 0, 72, 144 };
	return (struct thread_list){ pointer(remote, runtime + 40), pointer(remote, runtime + 64),
				     pointer(remote, runtime + 72),
				     pointer(remote, runtime + (minor == 13 ? 200 : 224)) };
}

static pid_t tid_of(struct remote *remote, const struct thread_list *list, uint64_t state)
{
	uint64_t id = pointer(remote, state + list->thread_id);

	if (remote->layout->minor <= 10)
		id = target_word(remote->target, id + GLIBC_PTHREAD_TID);
	return (pid_t)(uint32_t)id;
}

static uint64_t innermost_frame(struct remote *remote, uint64_t state, uint64_t *cframe)
{
	const struct cpython_layout *layout = remote->layout;

	*cframe = layout->thread.cframe ? pointer(remote, state + layout->thread.cframe) : 0;
	if (layout->thread.frame)
		return pointer(remote, state + layout->thread.frame);
	return *cframe ? pointer(remote, *cframe + layout->cframe.frame) : 0;
}

/* A state that was made for a new thread has its maker's id at first, but no frames. */
static uint64_t find_state(struct remote *remote, const struct thread_list *list, uint64_t runtime,
			   pid_t tid)
{
	size_t steps = 0;
	uint64_t cframe;

	for (uint64_t interpreter = pointer(remote, runtime + list->first_interpreter);
	     interpreter && steps++ < MAX_THREADS;
	     interpreter = pointer(remote, interpreter + list->next_interpreter))
		for (uint64_t state = pointer(remote, interpreter + list->first_thread);
		     state && steps++ < MAX_THREADS; state = pointer(remote, state + THREAD_NEXT))
			if (tid_of(remote, list, state) == tid &&
			    innermost_frame(remote, state, &cframe))
				return state;
	return 0;
}

static void copy_frame(struct python_frames *frames, struct remote *remote, uint64_t frame)
{
	const struct cpython_layout *layout = remote->layout;
	struct python_frame copy = {
		.code = pointer(remote, frame + layout->frame.code) & ~(uint64_t)REFERENCE_TAGS,
		.position =
			field(remote, frame + layout->frame.position, layout->minor <= 10 ? 4 : 8),
		.is_generator = layout->frame.owner && field(remote, frame + layout->frame.owner,
							     1) == FRAME_OWNED_BY_GENERATOR,
		.anchor = NO_ANCHOR,
	};

	vec_push(&frames->list, copy);
}

/*
 * Each call of the interpreter runs some of the frames, and keeps something on the C stack that
 * tells where it is among the native frames: a CFrame in 3.10 and 3.11, and later a frame of its
 * own. guest/cpython.c reads the same from inside.
 */
static void copy_chain(struct python_frames *frames, struct remote *remote, uint64_t state)
{
	const struct cpython_layout *layout = remote->layout;
	uint64_t cframe, frame = innermost_frame(remote, state, &cframe);
	size_t first = 0;

	for (size_t steps = 0; frame && frames->list.len < MAX_DEPTH && steps < 2 * MAX_DEPTH + 2;
	     steps++, frame = pointer(remote, frame + layout->frame.previous)) {
		uint64_t anchor = frame;

		if (layout->minor < 12 ||
		    field(remote, frame + layout->frame.owner, 1) < FRAME_OWNED_BY_NATIVE_CODE) {
			copy_frame(frames, remote, frame);
			if (layout->minor >= 12 || !cframe ||
			    (layout->frame.is_entry &&
			     !field(remote, frame + layout->frame.is_entry, 1)))
				continue;
			anchor = cframe;
			cframe = pointer(remote, cframe + layout->cframe.previous);
		}
		while (first < frames->list.len)
			frames->list.items[first++].anchor = anchor;
	}
	frames->is_whole = !frame;
}

static uint64_t frame_size(const struct native_stack *native, size_t index)
{
	return native->frames.items[index].end -
	       (index ? native->frames.items[index - 1].end : native->start);
}

static bool is_in_eval(const struct target *target, const struct native_frame *frame)
{
	const struct python_symbols *python = &target->python->python;

	return frame->ip - in_memory(target, python->eval) < python->eval_size;
}

/*
 * 3.9 keeps nothing on the C stack, so its frames are paired in order with the native frames of
 * _PyEval_EvalFrameDefault(). Its rare paths lie outside that symbol, and are known by their size.
 */
static void anchor_in_order(struct python_frames *frames, const struct target *target,
			    const struct native_stack *native)
{
	size_t found = 0, next = 0;
	uint64_t eval_size = 0;

	for (size_t i = 0; i < native->frames.len; i++) {
		if (is_in_eval(target, &native->frames.items[i])) {
			eval_size = frame_size(native, i);
			found++;
		}
	}
	for (size_t i = 0; i < native->frames.len && next < frames->list.len; i++) {
		const struct native_frame *frame = &native->frames.items[i];
		bool is_rare_path = native->is_whole && found < frames->list.len &&
				    frame->file == target->python &&
				    frame_size(native, i) == eval_size;

		if (is_in_eval(target, frame) || (is_rare_path && ++found))
			frames->list.items[next++].anchor = frame->end - 1;
	}
}

static uint64_t load(const char *object, size_t offset, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, object + offset, size);
	return value;
}

static name_id read_str(const struct remote *remote, uint64_t address)
{
	const struct cpython_layout *layout = remote->layout;
	uint32_t object[(128 + 4 * MAX_NAME_BYTES) / 4] = { 0 };
	char *bytes = (char *)object, text[MAX_NAME_BYTES];
	size_t got = target_read_some(remote->target, address, object, 256);
	uint64_t state = load(bytes, STR_STATE, 4);
	size_t start = state & STR_IS_ASCII ? layout->str.ascii_size : layout->str.compact_size;
	struct wide_text wide = { bytes + start, MIN(load(bytes, OBJECT_LENGTH, 8), MAX_NAME_BYTES),
				  state >> 2 & 7 };
	size_t size = wide.length * wide.width;
	uint64_t characters =
		state & STR_IS_COMPACT ? address + start : load(bytes, layout->str.compact_size, 8);

	if (wide.width != 1 && wide.width != 2 && wide.width != 4)
		return 0;
	if ((characters != address + start || start + size > got) &&
	    !target_read(remote->target, characters, bytes + start, size))
		return 0;
	utf8_encode(wide, text, sizeof(text));
	return catalog_add_string(remote->target->files->cat, text);
}

static struct linetable read_lines(const struct target *target, uint64_t bytes, int first_line,
				   struct arena *arena)
{
	size_t size = target_word(target, bytes + OBJECT_LENGTH);

	if (!size || size > MAX_LINE_TABLE_BYTES)
		return (struct linetable){ .first_line = first_line };

	uint8_t *copy = arena_alloc(arena, size);

	return (struct linetable){ copy, target_read_some(target, bytes + BYTES_DATA, copy, size),
				   first_line };
}

/*
 * The number of the code object whose head is @code. One that is freed leaves its address, and
 * often those of its strings, to the next that is made. From 3.12 they have serial numbers; before
 * that the name is read every time.
 */
static uint32_t find_code(struct python_frames *frames, const struct remote *remote,
			  const char *code)
{
	const struct cpython_layout *layout = remote->layout;
	uint64_t version = layout->code.version ? load(code, layout->code.version, 4) : 0;
	struct {
		uint64_t pid, name, file, lines, first_line, version, name_text;
	} key = { (uint64_t)remote->target->pid,
		  load(code, layout->code.name, 8),
		  load(code, layout->code.file, 8),
		  load(code, layout->code.lines, 8),
		  load(code, layout->code.first_line, 4),
		  version,
		  0 };

	if (!version)
		key.name_text = read_str(remote, key.name);

	uint32_t number = intern_add(&frames->code_keys, KEY_OF(key));

	if (number == frames->codes.len)
		vec_push(&frames->codes, (struct python_code){ read_str(remote, key.name),
							       read_str(remote, key.file),
							       read_lines(remote->target, key.lines,
									  (int)key.first_line,
									  &frames->line_tables) });
	return number;
}

/* The byte offset of the instruction that @frame is running, or -1 if it has yet to start. */
static int64_t offset_of(const struct cpython_layout *layout, const struct python_frame *frame,
			 const char *code)
{
	if (layout->minor <= 10)
		return MAX((int32_t)frame->position, 0) * (layout->minor == 9 ? 1L : 2L);

	int64_t offset = (int64_t)(frame->position - (frame->code + layout->code.size));

	if (!frame->is_generator &&
	    offset < 2 * (int64_t)load(code, layout->code.first_traceable, 4))
		return -1;
	return MAX(offset, 0);
}

static frame_id name_frame(struct python_frames *frames, const struct remote *remote,
			   const struct python_frame *frame)
{
	const struct target *target = remote->target;
	char code[UINT8_MAX + sizeof(uint64_t)];

	if (!target_read(target, frame->code, code, remote->layout->code.size) ||
	    load(code, OBJECT_TYPE, 8) != in_memory(target, target->python->python.code_type))
		return 0;

	int64_t offset = offset_of(remote->layout, frame, code);

	if (offset < 0 || offset > UINT32_MAX)
		return 0;

	uint32_t number = find_code(frames, remote, code);
	const struct python_code *known = &frames->codes.items[number];
	uint64_t *id = map_put(&frames->ids, map_key(number, (uint32_t)offset));

	if (!*id)
		*id = catalog_add_frame(
			target->files->cat,
			&(struct frame){ .symbol = known->name,
					 .file = known->file,
					 .line = linetable_find(known->lines, remote->layout->minor,
								(uint32_t)offset),
					 .flags = FRAME_PYTHON });
	return (frame_id)*id;
}

/* Builds that are free-threaded or trace references have larger objects. */
static bool is_standard_build(const struct remote *remote)
{
	const struct target *target = remote->target;

	return target_word(target, in_memory(target, target->python->python.code_type) +
					   TYPE_BASIC_SIZE) == remote->layout->code.size;
}

static bool find_thread(struct remote *remote, struct python_thread *thread)
{
	const struct target *target = remote->target;
	uint64_t runtime = in_memory(target, target->python->python.runtime), cframe;

	if (thread->state &&
	    tid_of(remote, &(struct thread_list){ .thread_id = thread->id_offset },
		   thread->state) == thread->inner_tid &&
	    innermost_frame(remote, thread->state, &cframe))
		return true;
	remote->has_failed = false;
	remote->page_start = 0;
	if (!is_standard_build(remote))
		return false;

	struct thread_list list = thread_list_of(remote, runtime);

	thread->inner_tid = thread->inner_tid ?: process_inner_pid(target->tid);
	thread->id_offset = list.thread_id;
	thread->state = find_state(remote, &list, runtime, thread->inner_tid);
	return thread->state;
}

void python_frames_read(struct python_frames *frames, const struct target *target,
			const struct native_stack *native, struct python_thread *thread)
{
	struct remote remote;

	remote.target = target;
	remote.native = native;
	remote.layout = cpython_layout(target->python->python.minor);
	remote.has_failed = false;
	remote.page_start = 0;
	frames->list.len = 0;
	frames->copied_ns = native->copied_ns;
	if (!remote.layout)
		return;
	if (find_thread(&remote, thread))
		copy_chain(frames, &remote, thread->state);
	frames->copied_ns = clock_now_ns();
	if (remote.has_failed)
		frames->list.len = 0;
	if (remote.layout->minor == 9)
		anchor_in_order(frames, target, native);
	if (frames->codes.len > MAX_KNOWN_CODES)
		forget_codes(frames);
	vec_for_each(&frames->list, frame)
		frame->id = name_frame(frames, &remote, frame);
}
