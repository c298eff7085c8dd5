#include "import/perfdata/space.h"

#include <string.h>

#include "base/bisect.h"

void space_fini(struct space *space)
{
	vec_fini(&space->mappings);
}

/* Puts @count mappings in the place of those from @first up to @stop. */
static void splice(struct space *space, size_t first, size_t stop, const struct mapping *parts,
		   size_t count)
{
	size_t after = space->mappings.len - stop;

	vec_reserve(&space->mappings, first + count + after);

	struct mapping *at = space->mappings.items + first;

	memmove(at + count, space->mappings.items + stop, after * sizeof(*at));
	memcpy(at, parts, count * sizeof(*at));
	space->mappings.len = first + count + after;
}

void space_copy(struct space *to, const struct space *from)
{
	if (from->mappings.len)
		splice(to, 0, 0, from->mappings.items, from->mappings.len);
}

static size_t first_ending_after(const struct space *space, uint64_t ip)
{
	return vec_bisect(&space->mappings, mapping, mapping->end <= ip);
}

const struct mapping *space_find(const struct space *space, uint64_t ip)
{
	size_t at = first_ending_after(space, ip);

	if (at == space->mappings.len || space->mappings.items[at].start > ip)
		return NULL;
	return &space->mappings.items[at];
}

bool space_map(struct space *space, struct mapping mapping)
{
	const struct mapping *old = space_find(space, mapping.start);

	/* A JIT that switches its pages between writing and running announces them every time. */
	if (mapping.start >= mapping.end ||
	    (old && old->end >= mapping.end && old->image == mapping.image &&
	     old->bias == mapping.bias))
		return false;

	const struct mapping *all = space->mappings.items;
	size_t first = first_ending_after(space, mapping.start), stop = first, count = 0;
	struct mapping parts[3];

	while (stop < space->mappings.len && all[stop].start < mapping.end)
		stop++;
	if (first == stop && !mapping.image)
		return false;
	if (first < stop && all[first].start < mapping.start) {
		parts[count] = all[first];
		parts[count++].end = mapping.start;
	}
	if (mapping.image)
		parts[count++] = mapping;
	if (first < stop && all[stop - 1].end > mapping.end) {
		parts[count] = all[stop - 1];
		parts[count++].start = mapping.end;
	}
	splice(space, first, stop, parts, count);
	return true;
}
