#include "view/source.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/file.h"
#include "base/number.h"

#define LARGEST_SOURCE ((off_t)64 << 20)

void source_file_fini(struct source_file *file)
{
	buf_fini(&file->text);
	vec_fini(&file->line_ends);
}

static void judge(struct source_file *file, enum source_state state, const char *why)
{
	file->state = state;
	file->why = why;
}

/* The caller frees it. */
static char *locate(const char *recorded, const char *directory)
{
	for (const char *end = recorded; directory && end; end = strchr(end + 1, '/')) {
		AUTO_FREE char *path = xasprintf("%s/%s", directory, end);

		if (!access(path, F_OK))
			return TAKE(path);
	}
	return xstrdup(recorded);
}

/* A profile can name any path, so only a plain file that says how long it is gets opened. */
static bool read_text(struct source_file *file, const char *path, struct stat *status)
{
	if (stat(path, status))
		judge(file, SOURCE_MISSING, errno == EACCES ? "cannot be read" : "is not there");
	else if (!S_ISREG(status->st_mode) || !status->st_size)
		judge(file, SOURCE_MISSING, "is empty, or no plain file");
	else if (status->st_size > LARGEST_SOURCE)
		judge(file, SOURCE_MISSING, "is over 64 MiB");
	else if (!file_read(path, &file->text))
		judge(file, SOURCE_MISSING, "cannot be read");
	else
		return true;
	return false;
}

/* Compilers and Python end a line at LF, CR LF or CR. */
static void find_lines(struct source_file *file)
{
	const char *text = buf_string(&file->text);

	for (size_t i = 0; i < file->text.len; i++)
		if (text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n') ||
		    i + 1 == file->text.len)
			vec_push(&file->line_ends, i + 1);
}

static uint64_t checksum_of(const struct source_file *file)
{
	struct slice text = buf_slice(&file->text);

	return XXH64(text.ptr, text.len, 0);
}

/* Returns false if the profile has none. Merged recordings can have several, and all must fit. */
static bool judge_by_checksum(struct source_file *file, const struct profile *profile, name_id path)
{
	const struct catalog *cat = profile->sink.cat;
	uint64_t actual = checksum_of(file), recorded;
	bool has_checksum = false;

	vec_for_each(&profile->checksums, label) {
		struct slice rest = catalog_name(cat, *label), digits;

		if (!slice_split(&rest, ' ', &digits) ||
		    !slice_equal(rest, catalog_name(cat, path)) ||
		    !number_parse_hex(digits, &recorded))
			continue;
		has_checksum = true;
		if (recorded != actual)
			judge(file, SOURCE_CHANGED, "has changed since the recording");
	}
	return has_checksum;
}

static bool is_after(struct timespec time, int64_t ns)
{
	return file_time_ns(time) > ns;
}

/* The binary tells only if it is still the one that ran, and if no installer set its date. */
static bool is_newer_than_binary(const struct stat *source, const char *path, int64_t start_ns)
{
	struct stat binary;

	return !stat(path, &binary) && !is_after(binary.st_ctim, start_ns) &&
	       binary.st_mtim.tv_sec > 1 && is_after(source->st_mtim, file_time_ns(binary.st_mtim));
}

/* mv and `cp -p` can put an older file in a file's place. They cannot set back its ctime. */
static void judge_by_date(struct source_file *file, const struct profile *profile,
			  const struct site *site, const struct stat *status)
{
	const struct catalog *cat = profile->sink.cat;
	int64_t start_ns = profile_unix_start(profile);
	int64_t latest_ns = start_ns == UNKNOWN ? profile->oldest_input_ns : start_ns;

	if (is_after(status->st_mtim, latest_ns))
		judge(file, SOURCE_CHANGED, "was modified after the recording began");
	else if (site->dso &&
		 is_newer_than_binary(status,
				      catalog_name(cat, catalog_dso(cat, site->dso)->path).ptr,
				      latest_ns))
		judge(file, SOURCE_CHANGED, "was modified after the program was built");
	else if (start_ns == UNKNOWN)
		judge(file, SOURCE_UNCHECKED, "cannot be checked, as the recording has no date");
	else if (is_after(status->st_ctim, start_ns))
		judge(file, SOURCE_CHANGED, "was replaced or copied after the recording began");
}

void source_file_read(struct source_file *file, const struct profile *profile,
		      const struct site *site, const char *directory)
{
	AUTO_FREE char *path = locate(catalog_name(profile->sink.cat, site->file).ptr, directory);
	struct stat status;

	judge(file, SOURCE_SAME, NULL);
	file->text.len = file->line_ends.len = 0;
	if (!read_text(file, path, &status))
		return;
	find_lines(file);
	if (!judge_by_checksum(file, profile, site->file))
		judge_by_date(file, profile, site, &status);
	if (source_file_fits(file) && site->line > file->line_ends.len)
		judge(file, SOURCE_CHANGED, "is shorter than the one that ran");
}

struct slice source_file_line(const struct source_file *file, size_t number)
{
	if (!number || number > file->line_ends.len)
		return SLICE("");

	size_t start = number > 1 ? file->line_ends.items[number - 2] : 0;
	struct slice line = { file->text.ptr + start, file->line_ends.items[number - 1] - start };

	slice_strip_suffix(&line, SLICE("\n"));
	slice_strip_suffix(&line, SLICE("\r"));
	return line;
}

void source_put_checksums(const struct view *view, struct sink *sink)
{
	SCOPED(map) seen = { 0 };
	SCOPED(source_file) file = { 0 };

	for (frame_id frame = 0; frame < intern_count(&view->cat->frames); frame++) {
		name_id path = catalog_frame(view->cat, frame)->file;

		if (!path || map_get(&seen, path) ||
		    own_frame_owner(view->own, frame) != OWNER_USER)
			continue;
		map_put(&seen, path);
		source_file_read(&file, view->profile, view_site(view, frame), NULL);
		if (file.state != SOURCE_SAME)
			continue;

		AUTO_FREE char *value = xasprintf("%016" PRIx64 " %s", checksum_of(&file),
						  catalog_name(view->cat, path).ptr);
		struct label label = { UNKNOWN, catalog_add_string(sink->cat, LABEL_SOURCE),
				       catalog_add_string(sink->cat, value) };

		sink_put(sink, &(struct record){ .kind = RECORD_LABEL, .label = label });
	}
}
