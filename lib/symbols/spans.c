#include "symbols/spans.h"

#include <stdbool.h>

#include "base/bisect.h"

#define DIGIT_BITS 9
#define DIGIT_VALUES (1u << DIGIT_BITS)

void spans_fini(struct spans *spans)
{
	vec_fini(&spans->list);
	free(TAKE(spans->outer));
}

static void sort_by_digit(const struct span *from, struct span *to, size_t count, unsigned shift)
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
void spans_sort(struct spans *spans)
{
	size_t count = spans->list.len;
	struct span *items = spans->list.items;
	uint64_t varying = 0;
	bool is_sorted = true;

	for (size_t i = 1; i < count; i++) {
		varying |= items[i].start ^ items[0].start;
		is_sorted &= items[i - 1].start <= items[i].start;
	}
	if (is_sorted)
		return;

	struct span *spare = xrealloc(NULL, count, sizeof(*spare));

	for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
		if (!((varying >> shift) % DIGIT_VALUES))
			continue;

		struct span *sorted = spare;

		sort_by_digit(items, sorted, count, shift);
		spare = items;
		items = sorted;
	}
	free(spare);
	spans->list.items = items;
	spans->list.cap = count;
}

static uint64_t span_end(const struct span *span)
{
	return span->start + span->size;
}

/* The last of the first @count spans that ends after @address, as 1 + its index, or 0. */
static size_t last_beyond(const struct spans *spans, size_t count, uint64_t address)
{
	while (count && span_end(&spans->list.items[count - 1]) <= address)
		count = spans->outer[count - 1];
	return count;
}

void spans_finish(struct spans *spans)
{
	spans_sort(spans);
	spans->outer = xcalloc(spans->list.len + 1, sizeof(*spans->outer));
	for (size_t i = 0; i < spans->list.len; i++)
		spans->outer[i] = (uint32_t)last_beyond(spans, i, span_end(&spans->list.items[i]));
}

static const struct span *find_among(const struct spans *spans, size_t count, uint64_t address)
{
	size_t found = last_beyond(spans, count, address);

	return found ? &spans->list.items[found - 1] : NULL;
}

const struct span *spans_find(const struct spans *spans, uint64_t address)
{
	size_t started = vec_bisect(&spans->list, span, span->start <= address);

	return find_among(spans, started, address);
}

const struct span *spans_find_next(const struct spans *spans, const struct span *span,
				   uint64_t address)
{
	return find_among(spans, (size_t)(span - spans->list.items), address);
}
