/* load_jit.c - a process's perf map and jitdump. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/number.h"
#include "symbols/private.h"

/* A version is this, or else 1 + the index of a function in the log that names the address. */
#define VERSION_AMBIGUOUS UINT32_MAX

/* Pids are reused, and the files are named by nothing else. */
static bool is_born_after(const char *path, int64_t time_ns)
{
	struct statx status;

	return time_ns && !statx(AT_FDCWD, path, 0, STATX_BTIME, &status) &&
	       status.stx_mask & STATX_BTIME && status.stx_btime.tv_sec > time_ns / NS_PER_SECOND;
}

static struct input *try_log(struct jit_log *log, const char *dir, const char *name)
{
	AUTO_FREE char *path = dir ? xasprintf("%s/%s", dir, name) : NULL;
	struct input *in = path ? search_open_input(path) : NULL;

	if (in)
		log->path = TAKE(path);
	return in;
}

static struct input *open_log(struct binary *binary, struct jit_log *log, const char *path)
{
	const struct binary_search *search = &binary->set->search;
	struct input *in = try_log(log, search->saved_dir, slice_basename(slice_of(path)).ptr)
				   ?: try_log(log, search->symfs, path);

	if (in)
		return in;
	if (search->is_foreign)
		binary_blame(binary, "it was not saved with the recording");
	else if (is_born_after(path, search->recording_end_ns))
		binary_blame(binary, "it belongs to a later process with the same pid");
	else if (!(in = try_log(log, "", path)))
		binary_blame(binary, "%m");
	return in;
}

void load_perf_map(struct binary *binary)
{
	AUTO(input) *in = open_log(binary, &binary->perf_map, binary->path);

	if (!in)
		return;

	AUTO_FREE char *times_path = xasprintf("%s" JIT_TIMES_SUFFIX, binary->perf_map.path);
	AUTO(input) *times = search_open_input(times_path);

	if (times)
		binary->perf_map.times_path = TAKE(times_path);
	jit_code_read_map(&binary->perf_map.code, in, times);
}

const char *jit_advice_for_file(struct slice path)
{
	static const char node[] = "start Node under `perfpipe run`, or with --perf-basic-prof";
	static const struct {
		const char *start, *advice;
	} runtimes[] = {
		{ "libjvm.so",
		  "start the JVM under `perfpipe run`, or attach with --runtime auto" },
		{ "libnode.so", node },
		{ "libcoreclr.so", "start .NET with DOTNET_PerfMapEnabled=1" },
		{ "libruby", "start Ruby 3.3 or later with --yjit-perf" },
		{ "beam.smp", "start Erlang with +JPperf true" },
	};
	struct slice name = slice_basename(path);

	if (slice_equal(name, SLICE("node")) || slice_equal(name, SLICE("nodejs")))
		return node;
	for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
		if (slice_starts_with(name, slice_of(runtimes[i].start)))
			return runtimes[i].advice;
	return NULL;
}

void binary_advise_jit(struct binary *binary, const char *advice)
{
	binary->jit_advice = advice;
}

void binary_add_jitdump(struct binary *binary, struct slice path)
{
	AUTO_FREE char *recorded = xasprintf("%.*s", SLICE_ARGS(path));

	binary_lock(binary);

	AUTO(input) *in = binary->has_jitdump ? NULL : open_log(binary, &binary->jitdump, recorded);

	if (in) {
		jit_code_read_dump(&binary->jitdump.code, in);
		free(TAKE(binary->problem));
		binary->has_jitdump = true;
	}
	binary_unlock(binary);
}

/* The log that names @address. Neither changes once it is loaded, so they need no lock. */
static const struct jit_code *code_at(const struct binary *binary, uint64_t address)
{
	return ranges_find(&binary->jitdump.code.ranges, address) ? &binary->jitdump.code
								  : &binary->perf_map.code;
}

uint32_t binary_version(struct binary *binary, uint64_t address, int64_t time_ns)
{
	if (binary->kind != BINARY_JIT)
		return 0;
	binary_lock(binary); /* to load the map */
	binary_unlock(binary);

	const struct jit_code *code = code_at(binary, address);

	if (!jit_code_is_reused(code, address))
		return 0;

	const struct jit_function *function = jit_code_find(code, address, time_ns);

	return function == &jit_ambiguous ? VERSION_AMBIGUOUS
					  : (uint32_t)(function - code->functions.items) + 1;
}

int64_t binary_version_end(const struct binary *binary, uint64_t address, int64_t time_ns)
{
	return jit_code_next_change(code_at(binary, address), address, time_ns);
}

static const struct jit_function *function_at(const struct binary *binary, struct place place)
{
	uint64_t address = place.address - place.is_return;
	const struct jit_code *code = code_at(binary, address);

	if (place.version == VERSION_AMBIGUOUS)
		return &jit_ambiguous;
	if (place.version && place.version <= code->functions.len)
		return &code->functions.items[place.version - 1];
	return jit_code_find(code, address, UNKNOWN);
}

/* A JVM's agent names code "caller->inlined". Another name with an arrow also has a space. */
static struct slice take_method(struct slice *rest)
{
	struct slice method = *rest;
	const char *arrow = slice_find(method, ' ') ? NULL : slice_search(method, SLICE("->"));

	*rest = SLICE("");
	if (!arrow || arrow == method.ptr || arrow + 2 == slice_end(method) ||
	    slice_ends_with(slice_between(method.ptr, arrow), SLICE("operator")))
		return method;
	*rest = slice_between(arrow + 2, slice_end(method));
	return slice_between(method.ptr, arrow);
}

size_t jit_frames(struct binary *binary, struct place place, struct frame frame,
		  struct catalog *cat, frame_id frames[BINARY_MAX_FRAMES])
{
	const struct jit_function *function = function_at(binary, place);
	size_t room = binary->set->search.inlines ? BINARY_MAX_FRAMES : 1, count = 0;

	if (!function)
		return 0;
	if (function == &jit_ambiguous)
		binary->has_ambiguous_frames = true;
	else
		frame.offset = place.address - function->start;
	for (struct slice rest = function->name; rest.len && count < room;) {
		frame.symbol = catalog_add_name(cat, take_method(&rest));
		frames[count++] = catalog_add_frame(cat, &frame);
		frame.flags |= FRAME_INLINED;
	}
	return count;
}
