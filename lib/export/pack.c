#include "export/pack.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "base/compress.h"
#include "base/file.h"
#include "base/progress.h"
#include "base/scratch.h"
#include "import/gpu/directory.h"
#include "import/perfdata/perf_reader.h"
#include "import/sampler/samples.h"
#include "import/wait/wait_dump.h"
#include "recording/recording.h"
#include "recording/tar.h"
#include "recording/unpack.h"

#define COPY_SIZE ((size_t)256 << 10)

struct content {
	char *name; /* inside the pack's folder */
	char *path;
	struct stat info;
};

struct contents {
	const char *scratch_dir;     /* the symbols are saved here */
	const struct stat *left_out; /* the pack itself, if it exists */
	const struct binary_search *search;
	struct sink *sink;

	VEC(struct content) list; /* each directory before what it holds */
	size_t recordings;
};

/* One recording of those in the pack. Under Slurm or MPI there is one for each rank. */
struct part {
	const char *prefix; /* of the names of its files: "" or "NAME/" */
	char *mark_path, *symbols_dir;
	struct perf_reader *reader;
};

static void contents_fini(struct contents *contents)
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
	if (recording_classify(path) == RECORDING_KIND_DIRECTORY)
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
	perf_reader_free(part->reader);
	free(part->mark_path);
	free(part->symbols_dir);
}

/* The mark goes first, so that its version is the first thing that a reader sees. */
static bool part_start(struct part *part, struct contents *contents, struct error *err)
{
	size_t number = contents->recordings++;

	part->mark_path = xasprintf("%s/%zu.mark", contents->scratch_dir, number);
	part->symbols_dir = xasprintf("%s/%zu", contents->scratch_dir, number);
	part->reader =
		perf_reader_new(&(struct perf_reader_options){ .search = *contents->search,
							       .sink = contents->sink,
							       .save_dir = part->symbols_dir });
	if (mkdir(part->symbols_dir, 0700))
		return error_errno(err, "%s", part->symbols_dir);

	AUTO(output) *mark = output_open(part->mark_path, err);

	if (!mark)
		return false;
	output_printf(mark, PACK_MARK "%d\n", PACK_VERSION);
	return output_finish(mark, err) &&
	       add_tree(contents, part->mark_path, part->prefix, RECORDING_PACK_MARK, err);
}

static bool part_finish(struct part *part, struct contents *contents, struct error *err)
{
	return perf_reader_settle(part->reader, err) &&
	       add_tree(contents, part->symbols_dir, part->prefix, RECORDING_SYMBOLS, err);
}

/* The folders whose records have addresses in them. */
static const struct {
	const char *name;
	bool (*save_binaries)(const char *folder, const struct binary_search *search,
			      const char *save_dir, struct error *err);
} sources[] = {
	{ RECORDING_GPU, gpu_save_binaries },
	{ RECORDING_WAIT, wait_save_binaries },
};

static bool save_symbols(const struct part *part, const struct contents *contents, const char *dir,
			 const char *name, struct error *err)
{
	AUTO_FREE char *folder = xasprintf("%s/%s", dir, name);
	struct binary_search search = *contents->search;
	AUTO_FREE char *saved_dir = recording_symbols_dir(dir);

	search.saved_dir = saved_dir;
	search.is_foreign = recording_has(dir, RECORDING_PACK_MARK);
	if (!strcmp(name, RECORDING_SAMPLER) && recording_has(dir, name))
		return sampler_save_binaries(dir, &search, part->symbols_dir, err);
	for (size_t i = 0; i < ARRAY_LEN(sources); i++)
		if (!strcmp(name, sources[i].name) && recording_has(dir, name))
			return sources[i].save_binaries(folder, &search, part->symbols_dir, err);
	return true;
}

/* A file that cannot be read is packed all the same: perhaps perf can read it. */
static bool part_add(struct part *part, struct contents *contents, const char *dir,
		     const char *name, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/%s", dir, name);
	struct error failure;

	if (!strcmp(name, RECORDING_PACK_MARK) || !strcmp(name, RECORDING_SYMBOLS))
		return true;
	if (is_perf_data(name) && !perf_reader_add_path(part->reader, path, &failure))
		sink_lose(contents->sink, UNKNOWN, "symbols", "%s", failure.message);
	if (!save_symbols(part, contents, dir, name, &failure))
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

	return part_start(&part, contents, err) && perf_reader_add_path(part.reader, path, err) &&
	       add_tree(contents, path, "", "perf.data", err) && part_finish(&part, contents, err);
}

static bool contents_gather(struct contents *contents, const char *source, struct error *err)
{
	enum recording_kind kind = recording_classify(source);
	struct stat info;

	if (stat(source, &info) || access(source, R_OK))
		return error_errno(err, "%s", source);
	if (kind == RECORDING_KIND_FILE && (S_ISREG(info.st_mode) || S_ISDIR(info.st_mode)))
		return add_perf_data(contents, source, err);
	if (kind == RECORDING_KIND_DIRECTORY || kind == RECORDING_KIND_RANKS)
		return add_recording(contents, source, "", err);
	return error_set(err, "%s is neither a recording directory nor a perf.data file", source);
}

struct archive {
	struct compressor *comp;
	struct slice top; /* the one folder that it unpacks to */
	struct buf bytes;
	struct progress bar;
	uint64_t done_bytes;
};

static void archive_fini(struct archive *archive)
{
	compressor_free(archive->comp);
	buf_fini(&archive->bytes);
	progress_fini(&archive->bar);
}

static void add_zeros(struct archive *archive, size_t count)
{
	static const char zeros[TAR_END_SIZE];

	compressor_add(archive->comp, (struct slice){ zeros, count });
}

static void add_header(struct archive *archive, const char *name, const struct stat *info)
{
	SCOPED(tar_member) member = { .kind = TAR_DIRECTORY, .mtime = info->st_mtime };

	if (S_ISREG(info->st_mode)) {
		member.kind = TAR_FILE;
		member.size = (uint64_t)info->st_size;
	}
	buf_printf(&member.name, "%.*s/%s", SLICE_ARGS(archive->top), name);
	archive->bytes.len = 0;
	tar_add_header(&archive->bytes, &member);
	compressor_add(archive->comp, buf_slice(&archive->bytes));
}

/* A file that is still growing is packed as long as it was when it was listed. */
static bool add_file(struct archive *archive, const struct content *content, struct error *err)
{
	AUTO_CLOSE int fd = open(content->path, O_RDONLY | O_CLOEXEC);
	uint64_t size = (uint64_t)content->info.st_size;
	char *room = buf_reserve(&archive->bytes, COPY_SIZE);

	if (fd < 0)
		return error_errno(err, "%s", content->path);
	for (uint64_t left = size; left;) {
		ssize_t got = file_read_some(fd, room, MIN(left, COPY_SIZE));

		if (got < 0)
			return error_errno(err, "%s", content->path);
		if (!got)
			return error_set(err, "%s shrank while it was being packed", content->path);
		compressor_add(archive->comp, (struct slice){ room, (size_t)got });
		left -= (uint64_t)got;
		progress_update(&archive->bar, archive->done_bytes += (uint64_t)got);
	}
	add_zeros(archive, tar_padding(size));
	return true;
}

/* "run7" for "/data/run7.tar.gz". */
static struct slice top_of(const char *path)
{
	struct slice name = slice_basename(slice_of(path)), stem = name;

	slice_split(&name, '.', &stem);
	return stem.len && stem.ptr[0] != '-' ? stem : SLICE("recording");
}

static bool write_archive(const struct contents *contents, const char *path, struct output *out,
			  struct error *err)
{
	bool is_zstd = slice_ends_with(slice_of(path), SLICE("zst"));
	SCOPED(archive) archive = {
		.comp = compressor_new(is_zstd ? COMPRESSION_ZSTD : COMPRESSION_GZIP, out),
		.top = top_of(path),
	};
	uint64_t total_bytes = 0;

	vec_for_each(&contents->list, content)
		total_bytes += (uint64_t)content->info.st_size;
	progress_init(&archive.bar, path, total_bytes);
	add_header(&archive, "", &(struct stat){ .st_mode = S_IFDIR, .st_mtime = time(NULL) });
	vec_for_each(&contents->list, content) {
		add_header(&archive, content->name, &content->info);
		if (S_ISREG(content->info.st_mode) && !add_file(&archive, content, err))
			return false;
	}
	add_zeros(&archive, TAR_END_SIZE);
	return compressor_finish(archive.comp, err);
}

bool pack_create(const char *source, const char *path, const struct binary_search *search,
		 struct sink *sink, struct error *err)
{
	SCOPED(scratch) scratch = { 0 };
	struct stat old_pack, source_info;
	bool exists = !stat(path, &old_pack);

	if (exists && !stat(source, &source_info) && source_info.st_dev == old_pack.st_dev &&
	    source_info.st_ino == old_pack.st_ino)
		return error_set(err, "%s is the recording itself; name another file for the pack",
				 path);
	if (!scratch_init(&scratch, err))
		return false;

	SCOPED(contents) contents = { .scratch_dir = scratch.path,
				      .left_out = exists ? &old_pack : NULL,
				      .search = search,
				      .sink = sink };

	if (!contents_gather(&contents, source, err))
		return false;

	AUTO(output) *out = output_open(path, err);

	return out && write_archive(&contents, path, out, err);
}
