#include "recording/pack/contents.h"

#include <fnmatch.h>

#include "base/listing.h"
#include "base/output.h"
#include "import/gpu/directory.h"
#include "import/perfdata/file.h"
#include "import/perfdata/setting.h"
#include "recording/pack/pack.h"

/* One recording of those in the pack. Under Slurm or MPI there is one for each rank. */
struct part {
	const char *prefix; /* of the names of its files: "" or "NAME/" */
	char *mark_path, *symbols_dir;
	struct reading *reading;
};

void contents_fini(struct contents *contents)
{
	vec_for_each(&contents->list, content) {
		free(content->name);
		free(content->path);
	}
	vec_fini(&contents->list);
}

static bool is_perf_data(const char *name)
{
	return slice_ends_with(slice_of(name), SLICE(".data"));
}

static bool is_recording(const char *dir)
{
	SCOPED(listing) listing = { 0 };
	struct error ignored;

	listing_init(&listing, dir, &ignored);
	vec_for_each(&listing, name)
		if (!fnmatch("perf.*data", *name, 0) || !strcmp(*name, "gpu") ||
		    !strcmp(*name, RECORDING_FILE))
			return true;
	return false;
}

static bool add_recording(struct contents *contents, const char *dir, const char *prefix,
			  struct error *err);

static bool is_left_out(const struct contents *contents, const struct stat *info)
{
	const struct stat *pack = contents->left_out;

	return pack && pack->st_dev == info->st_dev && pack->st_ino == info->st_ino;
}

/* Adds @path and all below it. */
static bool add_tree(struct contents *contents, const char *path, const char *prefix,
		     const char *name, struct error *err)
{
	SCOPED(listing) listing = { 0 };
	AUTO_FREE char *inner_prefix = xasprintf("%s%s/", prefix, name);
	struct stat info, link_info;

	if (lstat(path, &link_info))
		return error_errno(err, "%s", path);
	/* A link to a file is followed; one to a directory could lead round in a circle. */
	if (stat(path, &info) || !(S_ISREG(info.st_mode) || S_ISDIR(link_info.st_mode))) {
		sink_note(contents->sink, "%s is not a plain file, and is left out", path);
		return true;
	}
	if (is_left_out(contents, &info))
		return true;
	vec_push(&contents->list,
		 (struct content){ xasprintf("%s%s", prefix, name), xstrdup(path), info });
	if (!S_ISDIR(info.st_mode))
		return true;
	if (is_recording(path))
		return add_recording(contents, path, inner_prefix, err);
	if (!listing_init(&listing, path, err))
		return false;
	vec_for_each(&listing, entry) {
		AUTO_FREE char *inner = xasprintf("%s/%s", path, *entry);

		if (!add_tree(contents, inner, inner_prefix, *entry, err))
			return false;
	}
	return true;
}

static void part_fini(struct part *part)
{
	reading_free(part->reading);
	free(part->mark_path);
	free(part->symbols_dir);
}

/* The mark goes first, so that its version is the first thing that a reader sees. */
static bool part_start(struct part *part, struct contents *contents, struct error *err)
{
	size_t number = contents->recordings++;

	part->mark_path = xasprintf("%s/%zu.mark", contents->scratch_dir, number);
	part->symbols_dir = xasprintf("%s/%zu", contents->scratch_dir, number);
	part->reading = reading_new(&(struct reading_options){ .search = *contents->search,
							       .sink = contents->sink,
							       .save_dir = part->symbols_dir });
	if (mkdir(part->symbols_dir, 0700))
		return error_errno(err, "%s", part->symbols_dir);

	AUTO(output) *mark = output_open(part->mark_path, err);

	if (!mark)
		return false;
	output_printf(mark, PACK_MARK "%d\n", PACK_VERSION);
	return output_finish(mark, err) &&
	       add_tree(contents, part->mark_path, part->prefix, PACK_MARK_FILE, err);
}

static bool part_finish(struct part *part, struct contents *contents, struct error *err)
{
	return reading_settle(part->reading, err) &&
	       add_tree(contents, part->symbols_dir, part->prefix, SYMBOLS_DIRECTORY, err);
}

static bool save_gpu_symbols(const struct part *part, const struct contents *contents,
			     const char *dir, const char *gpu_dir, struct error *err)
{
	struct binary_search search = *contents->search;
	SCOPED(setting) setting;

	setting_init(&setting, dir);
	search.saved_dir = setting.saved_dir;
	search.is_foreign = setting.is_unpacked;
	return gpu_save_binaries(gpu_dir, &search, part->symbols_dir, err);
}

/* A file that cannot be read is packed all the same: perhaps perf can read it. */
static bool part_add(struct part *part, struct contents *contents, const char *dir,
		     const char *name, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/%s", dir, name);
	struct error failure;

	if (!strcmp(name, PACK_MARK_FILE) || !strcmp(name, SYMBOLS_DIRECTORY))
		return true;
	if (is_perf_data(name) && !reading_add_path(part->reading, path, &failure))
		sink_lose(contents->sink, UNKNOWN, "symbols", "%s", failure.message);
	if (!strcmp(name, "gpu") && !save_gpu_symbols(part, contents, dir, path, &failure))
		sink_lose(contents->sink, UNKNOWN, "symbols", "%s", failure.message);
	return add_tree(contents, path, part->prefix, name, err);
}

static bool add_recording(struct contents *contents, const char *dir, const char *prefix,
			  struct error *err)
{
	SCOPED(part) part = { .prefix = prefix };
	SCOPED(listing) listing = { 0 };

	if (!listing_init(&listing, dir, err) || !part_start(&part, contents, err))
		return false;
	vec_for_each(&listing, name)
		if (!part_add(&part, contents, dir, *name, err))
			return false;
	return part_finish(&part, contents, err);
}

static bool add_perf_data(struct contents *contents, const char *path, struct error *err)
{
	SCOPED(part) part = { .prefix = "" };

	return part_start(&part, contents, err) && reading_add_path(part.reading, path, err) &&
	       add_tree(contents, path, "", "perf.data", err) && part_finish(&part, contents, err);
}

static bool holds_recordings(const char *dir)
{
	SCOPED(listing) listing = { 0 };
	struct error ignored;

	listing_init(&listing, dir, &ignored);
	vec_for_each(&listing, name) {
		AUTO_FREE char *recording = xasprintf("%s/%s/" RECORDING_FILE, dir, *name);

		if (!access(recording, F_OK))
			return true;
	}
	return false;
}

bool contents_gather(struct contents *contents, const char *source, struct error *err)
{
	struct stat info;

	if (stat(source, &info) || access(source, R_OK))
		return error_errno(err, "%s", source);
	if (S_ISREG(info.st_mode) || perf_file_is_directory(source))
		return add_perf_data(contents, source, err);
	if (is_recording(source) || holds_recordings(source))
		return add_recording(contents, source, "", err);
	return error_set(err, "%s is neither a recording directory nor a perf.data file", source);
}
