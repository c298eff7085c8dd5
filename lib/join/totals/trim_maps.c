/*
 * A JIT logs each function that it compiles, so its map grows for as long as it runs. Of the lines
 * from before the cut, only those whose code had not been overwritten by then are still needed.
 *
 * The JIT goes on writing at its own offset, so the rest of the file cannot move. The lines that
 * stay are put just before that rest, and the space before them is given back as a hole. The log of
 * sizes then says where the map starts. A map that nobody writes any more is written anew.
 */
#include "join/totals/trim_maps.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/listing.h"
#include "base/map.h"
#include "base/output.h"
#include "recording/recording.h"
#include "stream/jit_name.h"
#include "symbols/jit.h"

#define BYTES_PER_MASK 64
#define V8_CODE_ALIGNMENT 16 /* at the least */

/* A line for more than this is of a whole area. It stays, and takes the place of no other. */
#define MAX_FUNCTION_BYTES ((uint64_t)1 << 20)

struct dated_map {
	char *path, *times_path;
	int fd;
	uint64_t size;
	VEC(struct jit_size) sizes;
};

static void dated_map_fini(struct dated_map *map)
{
	free(map->path);
	free(map->times_path);
	auto_close(&map->fd);
	vec_fini(&map->sizes);
}

/* Fails unless @name is a log of sizes, and that fits its map. */
static bool dated_map_open(struct dated_map *map, const char *folder, struct slice name)
{
	struct error ignored;
	struct stat info;

	if (!slice_strip_suffix(&name, SLICE(JIT_TIMES_SUFFIX)))
		return false;
	map->path = xasprintf("%s/%.*s", folder, SLICE_ARGS(name));
	map->times_path = xasprintf("%s" JIT_TIMES_SUFFIX, map->path);

	AUTO(input) *times = input_open(map->times_path, &ignored);

	for (struct jit_size size = { .time_ns = INT64_MIN }; times && jit_size_read(times, &size);)
		vec_push(&map->sizes, size);
	map->fd = open(map->path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	if (!map->sizes.len || map->fd < 0 || fstat(map->fd, &info))
		return false;
	map->size = (uint64_t)info.st_size;
	return map->sizes.items[map->sizes.len - 1].bytes <= map->size;
}

static void for_each_map(const char *dir, void (*visit)(struct dated_map *map, void *context),
			 void *context)
{
	AUTO_FREE char *folder = recording_symbols_dir(dir);
	SCOPED(listing) names = { 0 };
	struct error ignored;

	if (folder)
		listing_init(&names, folder, &ignored);
	vec_for_each(&names, name) {
		SCOPED(dated_map) map = { .fd = -1 };

		if (dated_map_open(&map, folder, slice_of(*name)))
			visit(&map, context);
	}
}

static void add_growth(struct dated_map *map, void *sum)
{
	const struct jit_size *first = map->sizes.items;

	*(uint64_t *)sum += map->size - (first->is_trimmed ? first->bytes : 0);
}

uint64_t trim_maps_growth(const char *dir)
{
	uint64_t sum = 0;

	for_each_map(dir, add_growth, &sum);
	return sum;
}

/* V8 also logs each function's bytecode, at ever new addresses of its heap. No sample is there. */
static bool is_bytecode(uint64_t address, struct slice name)
{
	return address % V8_CODE_ALIGNMENT && jit_name_without_tier(name).len != name.len;
}

/* Adds the line's addresses to @covered, a bit for each. Returns whether any was not there yet. */
static bool covers_more(struct map *covered, struct slice line)
{
	uint64_t address, size, added = 0;

	if (!jit_map_parse_line(&line, &address, &size) || is_bytecode(address, line))
		return false;
	if (size > MAX_FUNCTION_BYTES)
		return true;
	for (uint64_t count; size; address += count, size -= count) {
		uint64_t *mask = map_put(covered, address / BYTES_PER_MASK);

		count = MIN(size, BYTES_PER_MASK - address % BYTES_PER_MASK);

		uint64_t bits = UINT64_MAX >> (BYTES_PER_MASK - count) << address % BYTES_PER_MASK;

		added |= bits & ~*mask;
		*mask |= bits;
	}
	return added;
}

/* Moves the lines that no later ones have replaced to the end of @text, and returns them. */
static struct slice keep_current_lines(char *text, size_t len)
{
	SCOPED(map) covered = { 0 };
	char *kept = text + len;

	for (char *end = kept, *start; end > text; end = start) {
		start = memrchr(text, '\n', (size_t)(end - 1 - text));
		start = start ? start + 1 : text;
		if (covers_more(&covered, slice_between(start, end - 1)))
			kept = memmove(kept - (end - start), start, (size_t)(end - start));
	}
	return slice_between(kept, text + len);
}

/* Writes @first and the sizes after number @cut, less the @dropped bytes. */
static bool write_sizes(const struct dated_map *map, struct jit_size first, size_t cut,
			uint64_t dropped)
{
	struct error ignored;
	AUTO(output) *out = output_open(map->times_path, &ignored);

	if (!out)
		return false;
	for (size_t i = cut; i < map->sizes.len; i++) {
		struct jit_size size = i == cut ? first : map->sizes.items[i];

		size.bytes -= dropped;
		size.start -= i == cut ? dropped : 0;
		jit_size_write(&size, &out->buf);
	}
	return output_finish(out, &ignored);
}

static bool drop_start(const struct dated_map *map, uint64_t start)
{
	struct error ignored;
	AUTO(input) *in = input_open(map->path, &ignored);
	AUTO(output) *out = in ? output_open(map->path, &ignored) : NULL;

	if (!out || !input_skip(in, start))
		return false;
	for (struct slice text; (text = input_peek(in, 1)).len; input_consume(in, text.len))
		output_add(out, text);
	return !input_damage(in) && output_finish(out, &ignored);
}

struct trimming {
	int64_t cut_ns;
	bool has_ended;
};

/* Makes @size that of the whole lines up to it, of which the current ones are moved to its start.
 */
static bool move_current_lines(const struct dated_map *map, struct jit_size *size)
{
	uint64_t old_start = map->sizes.items[0].start;
	size_t len = size->bytes - old_start;
	AUTO_FREE char *text = xmalloc(len);

	if (pread(map->fd, text, len, (off_t)old_start) != (ssize_t)len)
		return false;
	while (len && text[len - 1] != '\n')
		len--;

	struct slice kept = size->has_ended ? SLICE("") : keep_current_lines(text, len);

	size->is_trimmed = true;
	size->bytes = old_start + len;
	size->start = size->bytes - kept.len;
	return pwrite(map->fd, kept.ptr, kept.len, (off_t)size->start) == (ssize_t)kept.len;
}

static void trim(struct dated_map *map, void *context)
{
	const struct trimming *trimming = context;
	const struct jit_size *last = &map->sizes.items[map->sizes.len - 1];
	bool is_closed = trimming->has_ended || (last->has_ended && last->bytes == map->size);
	size_t cut = 0;

	while (cut + 1 < map->sizes.len && map->sizes.items[cut + 1].time_ns <= trimming->cut_ns)
		cut++;

	struct jit_size first = map->sizes.items[cut];

	if (cut && !(move_current_lines(map, &first) && write_sizes(map, first, cut, 0)))
		return;
	if (first.start && is_closed && drop_start(map, first.start))
		write_sizes(map, first, cut, first.start);
	else if (first.start)
		fallocate(map->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
			  (off_t)first.start);
}

void trim_maps(const char *dir, int64_t cut_ns, bool has_ended)
{
	for_each_map(dir, trim, &(struct trimming){ cut_ns, has_ended });
}
