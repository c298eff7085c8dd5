#include "import/perftext/repeat.h"

#include "base/number.h"

void repeat_fini(struct repeat *repeat)
{
	buf_fini(&repeat->line);
}

void repeat_remember(struct repeat *repeat, struct slice line, const struct header *header)
{
	const unsigned needed = COLUMN_TIME | COLUMN_PERIOD | COLUMN_EVENT;

	repeat->line.len = 0;
	if ((header->columns & needed) != needed || header->payload.len || header->is_padded ||
	    header->time_ns == UNKNOWN || slice_find(header->comm, '\n'))
		return;

	struct slice before_event = slice_trim(slice_between(header->time.ptr, header->event.ptr));

	buf_add(&repeat->line, line);
	repeat->time_start = (size_t)(header->time.ptr - line.ptr);
	repeat->period_end = repeat->time_start + before_event.len;
}

bool repeat_match(const struct repeat *repeat, struct slice line, int64_t *time_ns,
		  uint64_t *period)
{
	const char *last = repeat->line.ptr;

	if (line.len != repeat->line.len || !line.len ||
	    memcmp(line.ptr, last, repeat->time_start) ||
	    memcmp(line.ptr + repeat->period_end, last + repeat->period_end,
		   line.len - repeat->period_end))
		return false;

	/* The event's text after them stops both scans inside the line. */
	const char *at = number_scan_seconds(line.ptr + repeat->time_start, time_ns);

	if (!at || at[0] != ':' || at[1] != ' ' || at >= line.ptr + repeat->period_end)
		return false;
	for (at++; *at == ' '; at++)
		;
	return number_scan(at, period) == line.ptr + repeat->period_end;
}
