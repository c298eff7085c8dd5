#include "import/perftext/sideband.h"

#include <ctype.h>

#include "base/number.h"
#include "stream/origin.h"

/* The word after the first @marker in *@text, which is moved on to it. */
static struct slice word_after(struct slice *text, struct slice marker)
{
	const char *found = slice_search(*text, marker);
	struct slice rest, word;

	*text = found ? slice_between(found + marker.len, slice_end(*text)) : SLICE("");
	rest = *text;
	slice_split(&rest, ' ', &word);
	return word;
}

/* "2025-03-03 10:00:00.8 = 1740996000.820872 (TOD) = 919.378003862 (monotonic)" */
static void add_reference_time(struct sideband *side, struct slice text, struct catalog *cat)
{
	char digits[NUMBER_MAX_LEN];
	int64_t unix_ns, clock_ns, offset_ns;

	if (!number_parse_seconds(word_after(&text, SLICE(" = ")), &unix_ns) ||
	    !number_parse_seconds(word_after(&text, SLICE(" = ")), &clock_ns) ||
	    __builtin_sub_overflow(unix_ns, clock_ns, &offset_ns))
		return;
	side->origin = origin_set(cat, side->origin, "realtime_offset",
				  slice_between(digits, number_put_seconds(digits, offset_ns)));
}

void sideband_add_comment(struct sideband *side, struct slice line, struct catalog *cat)
{
	if (slice_equal(line, SLICE("# ========"))) {
		side->in_preamble = false;
	} else if (slice_starts_with(line, SLICE("# captured on"))) {
		side->in_preamble = true;
		side->is_by_dwarf = false;
		side->origin = origin_set(cat, 0, "clock", SLICE("perf"));
	} else if (slice_strip_prefix(&line, SLICE("# hostname : "))) {
		side->origin = origin_set(cat, side->origin, "host", line);
	} else if (slice_starts_with(line, SLICE("# event : "))) {
		side->is_by_dwarf |= slice_search(line, SLICE("|STACK_USER")) != NULL;
	} else if (slice_starts_with(line, SLICE("# clockid: "))) {
		side->origin =
			origin_set(cat, side->origin, "clock", word_after(&line, SLICE(": ")));
	} else if (slice_starts_with(line, SLICE("# reference time: "))) {
		add_reference_time(side, line, cat);
	}
}

/* The record's name and all after it, or nothing. */
static struct slice find_record(struct slice line, const struct header *header)
{
	const struct slice prefix = SLICE("PERF_RECORD_");
	struct slice payload = slice_trim(header->payload);

	if (!(header->columns & COLUMN_TIME) && slice_strip_prefix(&line, prefix))
		return line;
	if (!(header->columns & COLUMN_EVENT) && slice_strip_prefix(&payload, prefix))
		return payload;
	return SLICE("");
}

bool sideband_add_record(struct sideband *side, struct slice line, const struct header *header)
{
	struct slice record = find_record(line, header);
	uint64_t count;

	if (slice_starts_with(record, SLICE("LOST")) &&
	    number_parse(word_after(&record, SLICE(" lost ")), &count)) {
		side->lost_samples = number_add(side->lost_samples, count);
		return true;
	}
	/* -F metric repeats the columns of the sample before it. */
	return record.len || slice_equal(header->event, SLICE("metric"));
}

bool sideband_continues(struct slice line)
{
	/* From --show-text-poke-events, -F bpf-output, hardware tracing and -F brstackinsn. */
	static const char *const starts[] = {
		"Old bytes:",	    "New bytes:",	  "BPF string:", "instruction trace error ",
		"cannot resolve ",  "cannot fetch code ", "block ",	 "brstack does not ",
		"mismatch of LBR ", "... not reaching ",
	};
	struct slice text = slice_trim(line);

	/* -F srccode */
	if (line.len > 1 && line.ptr[0] == '|' && isdigit((unsigned char)line.ptr[1]))
		return true;
	for (size_t i = 0; text.ptr > line.ptr && i < ARRAY_LEN(starts); i++)
		if (slice_starts_with(text, slice_of(starts[i])))
			return true;
	/* A namespace, or an instruction or label of -F brstackinsn. */
	return slice_strip_prefix(&line, SLICE("\t")) &&
	       (slice_find(line, '\t') || slice_ends_with(line, SLICE(":")));
}

bool sideband_ends_comm(struct slice line)
{
	const char *colon = slice_find_last(line, ':');

	return colon && colon - line.ptr <= COMM_MAX_LEN &&
	       slice_find(slice_between(colon, slice_end(line)), '/');
}

void sideband_report(const struct sideband *side, struct sink *sink)
{
	if (side->lost_samples)
		sink_lose(sink, (int64_t)MIN(side->lost_samples, (uint64_t)INT64_MAX), "samples",
			  "perf's buffer was full; record at a lower rate or with a larger -m");
}
