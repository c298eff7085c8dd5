/* search.c - where a binary's files may be, and the checks that they are the right ones. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "symbols/private.h"

#define MAX_MODULE_SIZE ((size_t)1 << 30)

int search_open(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = ENOEXEC;
		return -1;
	}
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

struct input *search_open_input(const char *path)
{
	int fd = search_open(path);

	return fd < 0 ? NULL : input_from_fd(fd, path);
}

struct elf_file *search_try(const struct build_id *id, const char *path, ...)
{
	char printed[PATH_MAX];
	va_list args;

	va_start(args, path);
	vsnprintf(printed, sizeof(printed), path, args);
	va_end(args);

	AUTO_CLOSE int fd = search_open(printed);
	AUTO(elf_file) *file = fd < 0 ? NULL : elf_file_from_fd(fd);

	if (!file || elf_file_is_cut(file) || (id && !build_id_matches(&file->build_id, id)))
		return NULL;
	return TAKE(file);
}

struct elf_file *search_saved(const struct binary *binary, const char *suffix,
			      const struct build_id *id)
{
	const char *dir = binary->set->search.saved_dir;
	AUTO_FREE char *path = dir ? saved_path(dir, binary, suffix) : NULL;

	return path ? search_try(build_id_is_known(id) ? id : NULL, "%s", path) : NULL;
}

static void add_cache(struct cache_paths *list, const char *root, const char *folder,
		      const struct build_id *id, const char *name)
{
	if (!root)
		return;

	AUTO_FREE char *entry =
		xasprintf("%s%s/.build-id/%.2s/%s", root, folder, id->hex, id->hex + 2);

	/* Before perf 4.8 an entry was the file itself. */
	list->paths[list->len++] =
		file_is_directory(entry) ? xasprintf("%s/%s", entry, name) : TAKE(entry);
}

void cache_paths_init(struct cache_paths *list, const struct binary_search *search,
		      const struct build_id *id, const char *name)
{
	struct build_id bare = build_id_unpadded(id);

	list->len = 0;
	if (!build_id_is_known(id))
		return;
	add_cache(list, search->cache_dir, "", &bare, name);
	add_cache(list, search->symfs, "/.debug", &bare, name);
	add_cache(list, getenv("HOME"), "/.debug", &bare, name);
}

void cache_paths_fini(struct cache_paths *list)
{
	while (list->len)
		free(list->paths[--list->len]);
}

struct elf_file *search_caches(const struct binary_search *search, const struct build_id *id,
			       const char *name)
{
	SCOPED(cache_paths) list;
	struct elf_file *file = NULL;

	cache_paths_init(&list, search, id, name);
	for (size_t i = 0; i < list.len && !file; i++)
		file = search_try(id, "%s", list.paths[i]);
	return file;
}

static struct elf_file *try_debug_dir(const char *root, const struct build_id *id)
{
	struct build_id bare = build_id_unpadded(id);

	return search_try(id, "%s/usr/lib/debug/.build-id/%.2s/%s.debug", root, bare.hex,
			  bare.hex + 2);
}

struct elf_file *search_debug_dir(const struct binary_search *search, const struct build_id *id)
{
	if (!build_id_is_known(id))
		return NULL;
	return (search->symfs ? try_debug_dir(search->symfs, id) : NULL) ?: try_debug_dir("", id);
}

/* Distributions compress their modules with xz, zstd or gzip. */
static struct elf_file *open_compressed_module(const char *path)
{
	AUTO(input) *in = search_open_input(path);
	SCOPED(buf) bytes = { 0 };

	for (struct slice more;
	     in && bytes.len < MAX_MODULE_SIZE && (more = input_peek(in, 1)).len;) {
		buf_add(&bytes, more);
		input_consume(in, more.len);
	}
	return elf_file_from_xz(buf_slice(&bytes)) ?: elf_file_from_memory(&bytes);
}

static bool is_recorded_file(struct binary *binary, const struct elf_file *file, int fd,
			     bool is_vouched_for)
{
	if (build_id_is_known(&binary->build_id))
		return build_id_matches(&file->build_id, &binary->build_id) ||
		       binary_blame(binary, "it has changed: its build id was %s and is now %s",
				    binary->build_id.hex,
				    build_id_is_known(&file->build_id) ? file->build_id.hex
								       : "none");
	if (is_vouched_for)
		return true;
	if (binary->set->search.is_foreign)
		return binary_blame(binary,
				    "it was recorded elsewhere, without a build id to check "
				    "the file here by; --symfs / trusts that file");
	return is_mapped_file(binary, fd) ||
	       binary_blame(binary, "it was replaced after it was recorded, without a build id; "
				    "--symfs / trusts the present file");
}

static struct elf_file *try_recorded_path(struct binary *binary, const char *root)
{
	struct slice name = slice_of(binary->path);
	bool is_deleted = slice_strip_suffix(&name, SLICE(" (deleted)"));
	AUTO_FREE char *path = xasprintf("%s/%.*s", root ?: "", SLICE_ARGS(name));
	AUTO_CLOSE int fd = search_open(path);

	if (fd < 0) {
		binary_blame(binary, "%m%s", root ? " under --symfs" : "");
		return NULL;
	}

	AUTO(elf_file) *file = elf_file_from_fd(fd);

	if (!file && binary->kind == BINARY_MODULE)
		file = open_compressed_module(path);
	if (!file)
		binary_blame(binary, "it is not an ELF file");
	else if (elf_file_is_cut(file))
		binary_blame(binary, "the file is cut short or damaged");
	else if (is_deleted && !root && !build_id_is_known(&binary->build_id))
		binary_blame(binary, "it was deleted, and was recorded without a build id");
	else if (is_recorded_file(binary, file, fd, root != NULL))
		return TAKE(file);
	return NULL;
}

struct elf_file *search_recorded_path(struct binary *binary)
{
	const char *symfs = binary->set->search.symfs;
	struct elf_file *file = try_recorded_path(binary, symfs);

	if (!file && symfs)
		file = try_recorded_path(binary, NULL);
	return file;
}
