#include "symbols/ranges.h"

#include <stdbool.h>

#define GROUP_RANGES 16
#define DIGIT_BITS 9
#define DIGIT_VALUES (1u << DIGIT_BITS)

void ranges_fini(struct ranges *ranges)
{
	vec_fini(&ranges->list);
	free(TAKE(ranges->outer));
	free(TAKE(ranges->group_starts));
}

static void sort_by_digit(const struct address_range *from, struct address_range *to, size_t count,
			  unsigned shift)
{
	size_t next[DIGIT_VALUES] = { 0 }, total = 0;

	for (size_t i = 0; i < count; i++)
		next[(from[i].start >> shift) % DIGIT_VALUES]++;
	for (unsigned digit = 0; digit < DIGIT_VALUES; digit++) {
		total += next[digit];
		next[digit] = total - next[digit];
	}
	for (size_t i = 0; i < count; i++)
		to[next[(from[i].start >> shift) % DIGIT_VALUES]++] = from[i];
}

/* A radix sort: it is stable, and the addresses of one binary differ in only three digits. */
void ranges_sort(struct ranges *ranges)
{
	size_t count = ranges->list.len;
	struct address_range *items = ranges->list.items;
	uint64_t varying = 0;
	bool is_sorted = true;

	for (size_t i = 1; i < count; i++) {
		varying |= items[i].start ^ items[0].start;
		is_sorted &= items[i - 1].start <= items[i].start;
	}
	if (is_sorted)
		return;

	struct address_range *spare = xrealloc(NULL, count, sizeof(*spare));

	for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
		if (!((varying >> shift) % DIGIT_VALUES))
			continue;

		struct address_range *sorted = spare;

		sort_by_digit(items, sorted, count, shift);
		spare = items;
		items = sorted;
	}
	free(spare);
	ranges->list.items = items;
	ranges->list.cap = count;
}

static uint64_t range_end(const struct address_range *range)
{
	return range->start + range->size;
}

/* The last of the first @count ranges that ends after @address, as 1 + its index, or 0. */
static size_t last_beyond(const struct ranges *ranges, size_t count, uint64_t address)
{
	while (count && range_end(&ranges->list.items[count - 1]) <= address)
		count = ranges->outer[count - 1];
	return count;
}

void ranges_finish(struct ranges *ranges)
{
	ranges_sort(ranges);
	ranges->outer = xcalloc(ranges->list.len + 1, sizeof(*ranges->outer));
	for (size_t i = 0; i < ranges->list.len; i++)
		ranges->outer[i] =
			(uint32_t)last_beyond(ranges, i, range_end(&ranges->list.items[i]));
	ranges->group_starts = xcalloc(ranges->list.len / GROUP_RANGES + 1, sizeof(uint64_t));
	for (size_t i = 0; i < ranges->list.len; i += GROUP_RANGES)
		ranges->group_starts[i / GROUP_RANGES] = ranges->list.items[i].start;
}

static const struct address_range *find_among(const struct ranges *ranges, size_t count,
					      uint64_t address)
{
	size_t found = last_beyond(ranges, count, address);

	return found ? &ranges->list.items[found - 1] : NULL;
}

/* A bisection of the groups, and a count within one. No step is a branch: none could be predicted.
 */
static size_t count_started(const struct ranges *ranges, uint64_t address)
{
	size_t group = 0, groups = (ranges->list.len + GROUP_RANGES - 1) / GROUP_RANGES;

	for (size_t half; (half = groups / 2); groups -= half)
		group += ranges->group_starts[group + half] <= address ? half : 0;

	size_t first = group * GROUP_RANGES, count = first;

	for (size_t i = first; i < MIN(first + GROUP_RANGES, ranges->list.len); i++)
		count += ranges->list.items[i].start <= address;
	return count;
}

const struct address_range *ranges_find(const struct ranges *ranges, uint64_t address)
{
	return find_among(ranges, count_started(ranges, address), address);
}

const struct address_range *ranges_find_next(const struct ranges *ranges,
					     const struct address_range *range, uint64_t address)
{
	return find_among(ranges, (size_t)(range - ranges->list.items), address);
}
