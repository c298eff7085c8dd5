#include "import/power/polls.h"

#include "base/number.h"

#define MAX_GUESS 16

/* Rows further apart than this are of different polls, however long the pauses around them. */
#define MAX_STEP_IN_POLL_NS (90 * NS_PER_MS)

/* The time from the row before to @row. Beyond the log's ends, or where it runs back, it is long.
 */
static int64_t step_ns(const struct polls *polls, size_t row)
{
	const struct poll_row *rows = polls->rows.items;

	if (!row || row >= polls->rows.len || rows[row].time_ns == UNKNOWN ||
	    rows[row - 1].time_ns == UNKNOWN || rows[row].time_ns < rows[row - 1].time_ns)
		return INT64_MAX;
	return rows[row].time_ns - rows[row - 1].time_ns;
}

/* Whether the @size rows from @start lie closer together than to the rows on either side. */
static bool is_poll(const struct polls *polls, size_t start, size_t size)
{
	int64_t apart_ns = MIN(step_ns(polls, start), step_ns(polls, start + size));
	int64_t limit_ns = MIN(apart_ns / 2, MAX_STEP_IN_POLL_NS);

	for (size_t row = start + 1; row < start + size; row++)
		if (step_ns(polls, row) >= limit_ns)
			return false;
	return true;
}

static bool times_show(const struct polls *polls, size_t size)
{
	size_t found = 0;

	for (size_t start = 0; start < polls->rows.len; start++)
		found += is_poll(polls, start, size);
	return found >= 2 && found * size >= polls->rows.len * 3 / 4;
}

static bool models_repeat_after(const struct polls *polls, size_t size)
{
	for (size_t row = size; row < polls->rows.len; row++)
		if (polls->rows.items[row].model != polls->rows.items[row - size].model)
			return false;
	return true;
}

size_t polls_guess_size(const struct polls *polls)
{
	for (size_t size = 2; size <= MAX_GUESS; size++)
		if (times_show(polls, size))
			return size;
	for (size_t size = 1; size <= MAX_GUESS; size++)
		if (models_repeat_after(polls, size))
			return size;
	return 1;
}

size_t polls_stretch(const struct polls *polls, size_t start, size_t size)
{
	size_t end = start + 1;

	if (is_poll(polls, start, size))
		return size;
	while (end < polls->rows.len && !is_poll(polls, end, size))
		end++;
	return end - start;
}
