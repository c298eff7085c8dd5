#include "recording/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/number.h"

enum role {
	ROLE_SOURCE, /* enough to make a directory a recording */
	ROLE_AID,
	ROLE_REPORT,
};

/* What perfrec and report write beside recording.pp. */
static const struct entry {
	const char *glob;
	enum role role;
} entries[] = {
	{ RECORDING_PERF ".data", ROLE_SOURCE },
	{ RECORDING_PERF ".[0-9]*.data", ROLE_SOURCE },
	{ RECORDING_GPU, ROLE_SOURCE },
	{ RECORDING_SAMPLER, ROLE_SOURCE },
	{ RECORDING_WAIT, ROLE_SOURCE },
	{ RECORDING_RUNTIME, ROLE_SOURCE },
	{ RECORDING_POWER, ROLE_SOURCE },
	{ RECORDING_TOTALS, ROLE_SOURCE },
	{ RECORDING_DWARF ".data", ROLE_AID },
	{ RECORDING_DWARF ".[0-9]*.data", ROLE_AID },
	{ RECORDING_FP ".data", ROLE_AID },
	{ RECORDING_FP ".[0-9]*.data", ROLE_AID },
	{ RECORDING_LAUNCHES ".data", ROLE_AID },
	{ RECORDING_CPU_TIME, ROLE_AID },
	{ RECORDING_SYMBOLS, ROLE_AID },
	{ RECORDING_TOTALS ".??????", ROLE_REPORT }, /* the draft of one that was killed */
	{ RECORDING_LOCK, ROLE_REPORT },
	{ RECORDING_PROFILE, ROLE_REPORT },
	{ "profile.folded", ROLE_REPORT },
	{ "flame.html", ROLE_REPORT },
};

static const struct entry *find_entry(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(entries); i++)
		if (!fnmatch(entries[i].glob, name, 0))
			return &entries[i];
	return NULL;
}

bool recording_owns_name(const char *name)
{
	return find_entry(name);
}

static bool stat_inside(const char *dir, const char *name, struct stat *info)
{
	AUTO_FREE char *path = xasprintf("%s/%s", dir, name);

	return !stat(path, info);
}

static bool has_log(const char *dir)
{
	struct stat info;

	return stat_inside(dir, RECORDING_LOG, &info);
}

static bool is_perf_directory(const char *dir)
{
	struct stat info;

	return stat_inside(dir, "data", &info) && S_ISREG(info.st_mode);
}

static void list_names(struct listing *names, const char *dir)
{
	struct error ignored;

	listing_init(names, dir, &ignored);
}

static bool has_source(const char *dir)
{
	SCOPED(listing) names = { 0 };

	list_names(&names, dir);
	vec_for_each(&names, name) {
		const struct entry *entry = find_entry(*name);

		if (entry && entry->role == ROLE_SOURCE)
			return true;
	}
	return false;
}

enum recording_kind recording_classify(const char *path)
{
	SCOPED(listing) ranks = { 0 };

	if (!file_is_directory(path))
		return RECORDING_KIND_FILE;
	if (has_log(path) || has_source(path))
		return RECORDING_KIND_DIRECTORY;
	recording_list_ranks(&ranks, path);
	if (ranks.len)
		return RECORDING_KIND_RANKS;
	return is_perf_directory(path) ? RECORDING_KIND_FILE : RECORDING_KIND_NONE;
}

bool recording_has(const char *dir, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", dir, name);
	SCOPED(listing) inside = { 0 };
	struct error ignored;

	if (!recording_owns_name(name) && strcmp(name, RECORDING_LOG) &&
	    strcmp(name, RECORDING_PACK_MARK)) {
		recording_list_perf_files(&inside, dir, name);
		return inside.len;
	}
	/* A folder that cannot be listed is left for its reader to complain of. */
	return !access(path, F_OK) && (!listing_init(&inside, path, &ignored) || inside.len);
}

void recording_list_perf_files(struct listing *paths, const char *dir, const char *stem)
{
	AUTO_FREE char *first = xasprintf("%s/%s.data", dir, stem);
	AUTO_FREE char *later = xasprintf("%s.[0-9]*.data", stem);
	SCOPED(listing) names = { 0 };

	if (!access(first, F_OK))
		vec_push(paths, TAKE(first));
	list_names(&names, dir);
	vec_for_each(&names, name)
		if (!fnmatch(later, *name, 0))
			vec_push(paths, xasprintf("%s/%s", dir, *name));
}

void recording_list_ranks(struct listing *paths, const char *dir)
{
	SCOPED(listing) names = { 0 };

	list_names(&names, dir);
	vec_for_each(&names, name) {
		AUTO_FREE char *path = xasprintf("%s/%s", dir, *name);

		if (has_log(path) ||
		    (!fnmatch("*-rank[0-9]*", *name, 0) && file_is_directory(path)))
			vec_push(paths, TAKE(path));
	}
}

static bool matches_any(const char *name, const char *const *globs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!fnmatch(globs[i], name, 0))
			return true;
	return false;
}

static bool is_wanted(const FTSENT *node, const char *const *globs, size_t glob_count)
{
	bool is_directory = node->fts_info == FTS_D;
	struct stat target;

	if (is_directory && (access(node->fts_path, R_OK) || has_log(node->fts_path)))
		return true;
	if (!matches_any(node->fts_name, globs, glob_count))
		return false;
	return is_directory ? is_perf_directory(node->fts_path)
			    : !stat(node->fts_path, &target) && S_ISREG(target.st_mode);
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static FTS *walk_open(const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);

	return fts_open((char *[]){ copy, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
}

void recording_list_tree(struct listing *paths, const char *tree, const char *const *globs,
			 size_t glob_count)
{
	static const char *const usual[] = { "*.data",	  "*.data.*", "perf.data*", "*.pack",
					     "*.tar.zst", "*.tar.gz", "*.tgz" };
	static const char *const results[] = { "*.report", ".reprocess.*" };
	FTS *walk = walk_open(tree);

	if (!walk)
		return;
	if (!glob_count) {
		globs = usual;
		glob_count = ARRAY_LEN(usual);
	}
	for (FTSENT *node; (node = fts_read(walk));) {
		if (node->fts_level == FTS_ROOTLEVEL || node->fts_info == FTS_DP)
			continue;
		if (matches_any(node->fts_name, results, ARRAY_LEN(results))) {
			fts_set(walk, node, FTS_SKIP);
		} else if (is_wanted(node, globs, glob_count)) {
			const char *below = node->fts_path + strlen(tree);

			vec_push(paths, xstrdup(below + (*below == '/')));
			fts_set(walk, node, FTS_SKIP);
		}
	}
	fts_close(walk);
	vec_sort(paths, compare_paths);
}

char *recording_symbols_dir(const char *dir)
{
	AUTO_FREE char *path = xasprintf("%s/" RECORDING_SYMBOLS, dir);

	return file_is_directory(path) ? TAKE(path) : NULL;
}

bool recording_is_live(const char *dir)
{
	AUTO_FREE char *path = xasprintf("%s/" RECORDING_LOG, dir);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
}

struct usage {
	uint64_t bytes;
	int64_t changed_ns;
};

/* A perf map that was trimmed starts with a hole. */
static uint64_t bytes_of(const FTSENT *file)
{
	const struct stat *info = file->fts_statp;

	if (fnmatch("perf-*.map", file->fts_name, 0))
		return (uint64_t)info->st_size;
	return (uint64_t)MIN(info->st_size, info->st_blocks * S_BLKSIZE);
}

static void add_tree(struct usage *usage, const char *dir, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", dir, name);
	FTS *walk = walk_open(path);

	if (!walk)
		return;
	for (const FTSENT *node; (node = fts_read(walk));) {
		if (node->fts_info == FTS_F)
			usage->bytes += bytes_of(node);
		if (node->fts_info == FTS_F || node->fts_info == FTS_D)
			usage->changed_ns =
				MAX(usage->changed_ns, file_time_ns(node->fts_statp->st_mtim));
	}
	fts_close(walk);
}

/* Of all that was recorded, which is not what report made of it. */
static struct usage measure(const char *dir)
{
	SCOPED(listing) names = { 0 };
	struct usage usage = { 0 };

	add_tree(&usage, dir, RECORDING_LOG);
	list_names(&names, dir);
	vec_for_each(&names, name) {
		const struct entry *entry = find_entry(*name);

		if (entry && entry->role != ROLE_REPORT)
			add_tree(&usage, dir, *name);
	}
	return usage;
}

bool recording_has_current_profile(const char *dir)
{
	AUTO_FREE char *path = xasprintf("%s/" RECORDING_PROFILE, dir);
	struct stat profile;

	return !stat(path, &profile) && !access(path, R_OK) && !recording_is_live(dir) &&
	       file_time_ns(profile.st_mtim) > measure(dir).changed_ns;
}

uint64_t recording_size(const char *dir)
{
	return measure(dir).bytes;
}
