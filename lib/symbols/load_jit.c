/* load_jit.c - a process's perf map and jitdump. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/number.h"
#include "symbols/private.h"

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
		binary_blame(
			binary,
			"%m; the runtime must be told to write it, as with node --perf-basic-prof");
	return in;
}

void load_perf_map(struct binary *binary)
{
	AUTO(input) *in = open_log(binary, &binary->perf_map, binary->path);

	if (in)
		jit_code_read_map(&binary->perf_map.code, in);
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

uint32_t binary_version(struct binary *binary, uint64_t address, int64_t time_ns)
{
	const struct jit_code *code = &binary->jitdump.code;

	if (!binary->has_jitdump)
		return 0;

	const struct jit_function *function =
		jit_code_find(code, address, time_ns == UNKNOWN ? INT64_MAX : time_ns);

	return function ? (uint32_t)(function - code->functions.items) + 1 : 0;
}
