/*
 * Nothing can lead out of the directory, because it starts empty, no name with ".." or a leading
 * "/" is accepted, and no symbolic link is ever made.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/listing.h"
#include "base/number.h"
#include "base/progress.h"
#include "recording/recording.h"
#include "recording/tar.h"
#include "recording/unpack.h"
#include "stream/sniff.h"

#define MAX_MEMBERS 1000000
#define MAX_DEPTH 32
#define MAX_SHOWN_NAME 200

struct extraction {
	struct input *in;
	const char *dir; /* where the members go, under their full names */
	struct sink *sink;
	struct progress bar;
	struct tar_member member;
	struct listing symbol_files;
	uint64_t members, bytes;
	bool is_cut;
};

/* Where the member @name goes, or NULL if it would be outside. The caller frees it. */
static char *path_of(const struct extraction *ex, struct slice name, struct error *err)
{
	struct slice rest = name, part;
	SCOPED(buf) path = { 0 };
	bool is_safe = !slice_starts_with(name, SLICE("/"));

	buf_add(&path, slice_of(ex->dir));
	for (size_t depth = 0; is_safe && slice_split(&rest, '/', &part); depth++) {
		is_safe = !slice_equal(part, SLICE("..")) && depth < MAX_DEPTH;
		if (part.len)
			buf_printf(&path, "/%.*s", SLICE_ARGS(part));
	}
	if (is_safe)
		return xstrdup(buf_string(&path));
	error_set(err, "%s is not safe to unpack: %.*s leads outside it or over %d folders deep",
		  input_name(ex->in), SLICE_ARGS(slice_head(name, MAX_SHOWN_NAME)), MAX_DEPTH);
	return NULL;
}

static bool fail_member(const struct extraction *ex, struct error *err)
{
	struct slice name = slice_head(buf_slice(&ex->member.name), MAX_SHOWN_NAME);

	return error_errno(err, "cannot unpack %.*s from %s", SLICE_ARGS(name), input_name(ex->in));
}

/* A failure shows when the member itself is made. */
static void make_parents(const struct extraction *ex, char *path)
{
	for (char *slash = path + strlen(ex->dir); *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
}

/* Consumes @size bytes, and writes them to @fd unless that is -1. */
static bool copy_contents(struct extraction *ex, uint64_t size, int fd)
{
	while (size && !ex->is_cut) {
		struct slice bytes = slice_head(input_peek(ex->in, 1), size);

		if (fd >= 0 && !file_write_all(fd, bytes))
			return false;
		input_consume(ex->in, bytes.len);
		size -= bytes.len;
		ex->is_cut = !bytes.len;
		progress_update(&ex->bar, ex->bytes += bytes.len);
	}
	return true;
}

static bool check_room(const struct extraction *ex, struct error *err)
{
	struct statvfs disk;

	if (statvfs(ex->dir, &disk) || !disk.f_blocks ||
	    ex->member.size / disk.f_frsize <= disk.f_bavail)
		return true;
	return error_set(err, "%s holds a file of %" PRIu64 " bytes, for which %s has no room",
			 input_name(ex->in), ex->member.size, ex->dir);
}

static bool check_version(const struct extraction *ex, struct error *err)
{
	size_t size = MIN(ex->member.size, TAR_BLOCK_SIZE);
	struct slice text = slice_head(input_peek(ex->in, size), size);
	uint64_t version;

	if (!slice_strip_prefix(&text, SLICE(PACK_MARK)) ||
	    !number_parse(slice_trim(text), &version) || version <= PACK_VERSION)
		return true;
	return error_set(err,
			 "%s is a pack of version %" PRIu64
			 ", and this perfpipe reads up to %d; upgrade it",
			 input_name(ex->in), version, PACK_VERSION);
}

static bool extract_file(struct extraction *ex, const char *path, struct error *err)
{
	struct slice name = slice_of(path + strlen(ex->dir));
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
					  { .tv_sec = ex->member.mtime } };

	if (!check_room(ex, err) ||
	    (slice_ends_with(name, SLICE("/" RECORDING_PACK_MARK)) && !check_version(ex, err)))
		return false;

	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd < 0 || !copy_contents(ex, ex->member.size, fd))
		return fail_member(ex, err);
	futimens(fd, times);
	if (!slice_search(name, SLICE("/" RECORDING_SYMBOLS "/")))
		return true;
	/* Half a recording is worth reading, but half a symbol table could give wrong names. */
	if (ex->is_cut)
		unlink(path);
	else
		vec_push(&ex->symbol_files, xstrdup(path));
	return true;
}

static bool extract_link(struct extraction *ex, const char *path, struct error *err)
{
	AUTO_FREE char *target = path_of(ex, buf_slice(&ex->member.link), err);

	return target && (!link(target, path) || fail_member(ex, err));
}

static bool extract_member(struct extraction *ex, struct error *err)
{
	struct tar_member *member = &ex->member;

	if (++ex->members > MAX_MEMBERS)
		return error_set(err, "%s holds over %d files", input_name(ex->in), MAX_MEMBERS);

	AUTO_FREE char *path = path_of(ex, buf_slice(&member->name), err);

	if (!path)
		return false;
	make_parents(ex, path);
	if (member->kind == TAR_FILE)
		return extract_file(ex, path, err);
	copy_contents(ex, member->size, -1);
	if (member->kind == TAR_HARD_LINK)
		return extract_link(ex, path, err);
	if (member->kind == TAR_DIRECTORY)
		return !mkdir(path, 0700) || errno == EEXIST || fail_member(ex, err);
	sink_lose(ex->sink, 1, "files", "%s in %s is not a plain file, and was not unpacked",
		  buf_string(&member->name), input_name(ex->in));
	return true;
}

/* Nothing tells where the damage began, and a wrong byte in a symbol table is a wrong name. */
static void drop_symbols(const struct extraction *ex)
{
	vec_for_each(&ex->symbol_files, path)
		unlink(*path);
	if (ex->symbol_files.len)
		sink_lose(ex->sink, UNKNOWN, "symbols",
			  "those in %s are not used, as its damage could make their names wrong",
			  input_name(ex->in));
}

static bool extract_all(struct extraction *ex, struct error *err)
{
	enum tar_state state = TAR_CUT;

	while (!ex->is_cut && (state = tar_read_header(ex->in, &ex->member)) == TAR_MEMBER) {
		if (!extract_member(ex, err))
			return false;
		copy_contents(ex, tar_padding(ex->member.size), -1);
	}
	/* The checksum comes at the very end. */
	copy_contents(ex, state == TAR_END ? UINT64_MAX : 0, -1);
	progress_fini(&ex->bar);
	if (input_damage(ex->in))
		sink_lose(ex->sink, UNKNOWN, "files", "%s: %s", input_name(ex->in),
			  input_damage(ex->in));
	else if (state != TAR_END)
		sink_lose(ex->sink, UNKNOWN, "files", "%s is %s", input_name(ex->in),
			  state == TAR_DAMAGED ? "damaged" : "cut short");
	if (state == TAR_DAMAGED || input_is_corrupt(ex->in))
		drop_symbols(ex);
	return true;
}

static bool check_empty(const char *dir, struct error *err)
{
	SCOPED(listing) names = { 0 };

	if (!listing_init(&names, dir, err))
		return false;
	return !names.len || error_set(err, "%s is not empty; name a new directory", dir);
}

/* Moves the recording to @to, out of @from and the folders in it that hold nothing else. */
static bool move_recording(const char *from, const char *to, size_t depth, struct error *err)
{
	SCOPED(listing) names = { 0 };

	if (!listing_init(&names, from, err))
		return false;
	vec_for_each(&names, name) {
		AUTO_FREE char *source = xasprintf("%s/%s", from, *name);
		AUTO_FREE char *target = xasprintf("%s/%s", to, *name);
		bool is_gpu_records = depth && !strcmp(*name, "gpu");

		if (names.len == 1 && file_is_directory(source) && !is_gpu_records)
			return move_recording(source, to, depth + 1, err);
		if (rename(source, target))
			return error_errno(err, "%s", target);
	}
	return true;
}

static bool extract_into(struct input *in, const char *dir, struct sink *sink, struct error *err)
{
	AUTO_FREE char *stage = xasprintf("%s/.unpacking.XXXXXX", dir);
	struct extraction ex = { .in = in, .dir = stage, .sink = sink };

	if (!mkdtemp(stage))
		return error_errno(err, "%s", dir);
	progress_init(&ex.bar, input_name(in), 0);

	bool is_done = extract_all(&ex, err) && move_recording(stage, dir, 0, err);

	progress_fini(&ex.bar);
	tar_member_fini(&ex.member);
	listing_fini(&ex.symbol_files);
	file_remove_tree(stage);
	return is_done;
}

bool pack_extract(struct input *in, const char *dir, struct sink *sink, struct error *err)
{
	enum input_kind kind = sniff_input(in);

	if (kind != KIND_PACK)
		return sniff_refuse(in, kind, err);

	bool is_new = !mkdir(dir, 0700);

	if (!is_new && errno != EEXIST)
		return error_errno(err, "%s", dir);
	if (check_empty(dir, err) && extract_into(in, dir, sink, err))
		return true;
	if (is_new)
		file_remove_tree(dir);
	return false;
}
