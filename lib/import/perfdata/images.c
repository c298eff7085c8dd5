#include "import/perfdata/images.h"

#include <inttypes.h>

#include "base/buf.h"

/* A longer list is of all that was mapped (--buildid-all), and most of that is never sampled. */
#define MAX_PREFETCHED 64

struct listed_file {
	uint64_t inode, generation;
	bool is_replaced;
};

void images_fini(struct images *images)
{
	vec_for_each(&images->list, image)
		free(*image);
	vec_fini(&images->list);
	vec_fini(&images->listed);
	intern_fini(&images->keys);
}

/* The image's texts are the parts of its key, which the table keeps. */
static struct image *add_image(struct images *images, struct binary_id id, bool is_function)
{
	uint64_t numbers[] = {
		id.kind,    is_function, id.inode,	id.generation,
		id.address, id.path.len, id.anchor.len,
	};
	SCOPED(buf) key = { 0 };

	buf_add(&key, KEY_OF(numbers));
	buf_add(&key, id.path);
	buf_add(&key, id.anchor);
	buf_add(&key, id.build_id);

	uint32_t number = intern_add(&images->keys, buf_slice(&key));

	if (number == images->list.len) {
		struct image *image = xmalloc(sizeof(*image));

		id.path.ptr = intern_key(&images->keys, number).ptr + sizeof(numbers);
		id.anchor.ptr = slice_end(id.path);
		id.build_id.ptr = slice_end(id.anchor);
		*image = (struct image){ .id = id, .number = number, .is_function = is_function };
		vec_push(&images->list, image);
	}
	return images->list.items[number];
}

/* If a second file turns up at a path, the one id in perf's list cannot be trusted for both. */
static void track_listed_file(struct images *images, const struct binary_id *id)
{
	struct listed_file *file =
		vec_at(&images->listed, intern_find(&images->header->paths, id->path));

	/* What perf reads from /proc has no generation. */
	file->is_replaced |=
		(file->inode && file->inode != id->inode) ||
		(file->generation && id->generation && file->generation != id->generation);
	file->inode = id->inode;
	file->generation = id->generation;
}

/* The build id that perf listed for the path of @id, unless that is known to be another file's. */
static struct slice listed_build_id(struct images *images, const struct binary_id *id)
{
	struct slice build_id = perf_header_build_id(images->header, id->path);

	if (!build_id.len || !id->inode)
		return build_id;
	if (binary_check_replaced(binaries_add(images->binaries, id), build_id))
		return SLICE("");
	track_listed_file(images, id);
	return build_id;
}

void images_report(const struct images *images, struct sink *sink)
{
	for (uint32_t i = 0; i < images->listed.len; i++)
		if (images->listed.items[i].is_replaced)
			sink_note(sink,
				  "several files ran as %s, and perf kept one build id, so if they "
				  "differ some names in it are wrong; record with --buildid-mmap",
				  intern_key(&images->header->paths, i).ptr);
}

struct binary *images_binary(struct images *images, struct image *image)
{
	if (likely(image->binary) || image->is_function)
		return image->binary;

	struct binary_id id = image->id;

	if (!id.build_id.len)
		id.build_id = listed_build_id(images, &id);
	if (id.build_id.len)
		id.inode = id.generation = 0;
	image->binary = binaries_add(images->binaries, &id);
	return image->binary;
}

void images_prefetch(struct images *images)
{
	const struct intern *paths = &images->header->paths;

	if (intern_count(paths) > MAX_PREFETCHED)
		return;
	for (uint32_t i = 0; i < intern_count(paths); i++) {
		struct binary_id id = { .kind = BINARY_ELF, .path = intern_key(paths, i) };

		if (!perf_path_is_of_kernel(id.path) &&
		    perf_header_build_id(images->header, id.path).len)
			binary_prefetch(images_binary(images, add_image(images, id, false)));
	}
}

/* Memory with no file of code behind it, as the kernel names it. */
static bool is_anonymous(struct slice path)
{
	static const char *const prefixes[] = {
		"//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "[heap]", "[stack", "[anon",
	};

	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
		if (slice_starts_with(path, slice_of(prefixes[i])))
			return true;
	return !path.len;
}

static struct image *add_jit(struct images *images, uint32_t pid)
{
	AUTO_FREE char *path = xasprintf("/tmp/perf-%" PRIu32 ".map", pid);

	return add_image(images, (struct binary_id){ .kind = BINARY_JIT, .path = slice_of(path) },
			 false);
}

/* A JIT maps its dump file for no other reason than to leave its path in the recording. */
static bool is_jitdump(struct slice path)
{
	struct slice name = slice_basename(path);

	return slice_starts_with(name, SLICE("jit-")) && slice_ends_with(name, SLICE(".dump"));
}

static struct mapping mapping_of(uint64_t start, uint64_t len)
{
	return (struct mapping){ .start = start, .end = start + MIN(len, UINT64_MAX - start) };
}

static struct binary_id id_of_file(const struct perf_record *rec)
{
	const struct perf_mmap *map = &rec->mmap;
	struct binary_id id = {
		.kind = BINARY_ELF,
		.path = map->path,
		.build_id = map->build_id,
		.inode = map->inode,
		.generation = map->generation,
		.mapped_ns = (int64_t)rec->time_ns,
	};

	if (slice_equal(id.path, SLICE("[vdso]")))
		id.kind = BINARY_VDSO;
	/* A 32-bit process has a vdso of its own, but perf gives it the 64-bit one's build id. */
	if (id.kind == BINARY_VDSO && map->start <= UINT32_MAX)
		id = (struct binary_id){ .kind = BINARY_ELF, .path = SLICE("[vdso32]") };
	return id;
}

struct mapping images_map_user(struct images *images, const struct perf_record *rec)
{
	const struct perf_mmap *map = &rec->mmap;
	struct mapping mapping = mapping_of(map->start, map->len);
	/* .NET keeps its code in a memfd, to map it once for writing and once for running. */
	bool is_memfd = slice_starts_with(map->path, SLICE("/memfd:")) && !map->build_id.len;

	if (is_jitdump(map->path)) {
		struct image *jit = add_jit(images, rec->pid);

		binary_add_jitdump(images_binary(images, jit), map->path);
	} else if (map->is_code && (is_anonymous(map->path) || is_memfd)) {
		mapping.image = add_jit(images, rec->pid);
	} else if (map->is_code) {
		const char *advice = jit_advice_for_file(map->path);

		if (advice)
			binary_advise_jit(images_binary(images, add_jit(images, rec->pid)), advice);
		mapping.image = add_image(images, id_of_file(rec), false);
		mapping.bias =
			(mapping.image->id.kind == BINARY_VDSO ? 0 : map->file_off) - map->start;
	}
	return mapping;
}

struct mapping images_map_kernel(struct images *images, const struct perf_mmap *map)
{
	struct mapping mapping = mapping_of(map->start, map->len);
	struct binary_id id = { .kind = BINARY_MODULE,
				.path = map->path,
				.build_id = map->build_id,
				.address = map->start };
	struct slice anchor = map->path;

	if (slice_strip_prefix(&anchor, SLICE(PERF_KERNEL_PATH))) {
		id.kind = BINARY_KERNEL;
		id.path = SLICE(PERF_KERNEL_PATH);
		id.anchor = anchor;
		id.address = map->file_off;
	} else if (!perf_path_is_of_kernel(map->path)) {
		return (struct mapping){ 0 }; /* such as a copy of the entry trampoline */
	}
	mapping.image = add_image(images, id, false);
	return mapping;
}

struct mapping images_map_ksymbol(struct images *images, const struct perf_ksymbol *symbol)
{
	struct mapping mapping = mapping_of(symbol->start, symbol->len);
	struct binary_id id = { .path = symbol->name, .address = symbol->start };

	if (!symbol->is_gone)
		mapping.image = add_image(images, id, true);
	return mapping;
}
