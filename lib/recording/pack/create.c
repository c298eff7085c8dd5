#include <fcntl.h>
#include <time.h>

#include "base/compress.h"
#include "base/file.h"
#include "base/progress.h"
#include "recording/pack/contents.h"
#include "recording/pack/pack.h"
#include "recording/pack/scratch.h"
#include "recording/pack/tar.h"

#define COPY_SIZE ((size_t)256 << 10)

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
