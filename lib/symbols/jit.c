/* The formats are in perf's Documentation/jit-interface.txt and jitdump-specification.txt. */
#include "symbols/jit.h"

#include <inttypes.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/number.h"
#include "stream/jit_name.h"
#include "stream/record.h"

#define DUMP_MAGIC 0x4a695444
#define DUMP_HEADER_SIZE 40
#define DUMP_PREFIX_SIZE 16
#define DUMP_MAX_RECORD ((size_t)64 << 20)

enum { DUMP_CODE_LOAD, DUMP_CODE_MOVE };

const struct jit_function jit_ambiguous = { .name = { JIT_AMBIGUOUS, sizeof(JIT_AMBIGUOUS) - 1 } };

void jit_code_fini(struct jit_code *code)
{
	vec_fini(&code->functions);
	ranges_fini(&code->ranges);
	arena_fini(&code->names);
}

static void add_function(struct jit_code *code, struct jit_function function, uint64_t size)
{
	ranges_add(&code->ranges, function.start, size, code->functions.len);
	vec_push(&code->functions, function);
}

/* The JVM writes "0x" before its numbers, and others do not. */
static bool take_hex(struct slice *line, uint64_t *value)
{
	struct slice field;

	if (!slice_split(line, ' ', &field))
		return false;
	slice_strip_prefix(&field, SLICE("0x"));
	return number_parse_hex(field, value);
}

bool jit_map_parse_line(struct slice *line, uint64_t *address, uint64_t *size)
{
	if (!take_hex(line, address) || !take_hex(line, size))
		return false;
	*size = MAX(*size, 1);
	return line->len;
}

bool jit_size_read(struct input *times, struct jit_size *size)
{
	struct jit_size next = { 0 };
	struct slice line, time, bytes;

	if (input_line(times, &line) != LINE_WHOLE || !slice_split(&line, ' ', &time) ||
	    !slice_split(&line, ' ', &bytes) || !number_parse_seconds(time, &next.time_ns) ||
	    !number_parse(bytes, &next.bytes) || next.time_ns < size->time_ns ||
	    next.bytes < size->bytes)
		return false;
	next.has_ended = slice_equal(line, SLICE("ended"));
	next.is_trimmed = slice_strip_prefix(&line, SLICE("from "));
	if (next.is_trimmed && (!number_parse(line, &next.start) || next.start > next.bytes))
		return false;
	*size = next;
	return true;
}

void jit_size_write(const struct jit_size *size, struct buf *to)
{
	char time[NUMBER_MAX_LEN];

	buf_add(to, slice_between(time, number_put_seconds(time, size->time_ns)));
	buf_printf(to, " %" PRIu64, size->bytes);
	if (size->is_trimmed)
		buf_printf(to, " from %" PRIu64, size->start);
	else if (size->has_ended)
		buf_add(to, SLICE(" ended"));
	buf_add_byte(to, '\n');
}

/* Makes @size the next line of @times, which may be NULL, or else one that is after everything. */
static void next_size_or_end(struct input *times, struct jit_size *size)
{
	if (!times || !jit_size_read(times, size))
		*size = (struct jit_size){ .time_ns = INT64_MAX, .bytes = UINT64_MAX };
}

void jit_code_read_map(struct jit_code *code, struct input *in, struct input *times)
{
	struct jit_size logged = { .time_ns = INT64_MIN };
	int64_t after_ns = INT64_MIN;
	struct slice line;

	next_size_or_end(times, &logged);
	code->trimmed_ns = logged.is_trimmed ? logged.time_ns : 0;
	input_skip(in, logged.start);

	uint64_t offset = logged.start, size;

	for (enum line_state state; (state = input_line(in, &line)) != LINE_NONE;) {
		for (offset += line.len + 1; logged.bytes < offset;
		     next_size_or_end(times, &logged))
			after_ns = logged.time_ns;

		struct jit_function function = { .after_ns = after_ns, .by_ns = logged.time_ns };

		if (state != LINE_WHOLE || !jit_map_parse_line(&line, &function.start, &size))
			continue;
		function.name = arena_copy(&code->names, line);
		add_function(code, function, size);
	}
	ranges_finish(&code->ranges);
}

/* @loads maps a dump's own number for a function to its index here. */
static void read_record(struct jit_code *code, struct map *loads, struct slice bytes)
{
	struct cursor cur = cursor_over(bytes);
	struct jit_function function;
	uint32_t kind = cursor_u32(&cur);

	if (kind != DUMP_CODE_LOAD && kind != DUMP_CODE_MOVE)
		return;
	cursor_u32(&cur); /* size */
	function.after_ns = function.by_ns = (int64_t)cursor_u64(&cur);
	cursor_bytes(&cur, 16); /* pid, tid and vma */
	if (kind == DUMP_CODE_MOVE)
		cursor_u64(&cur); /* the old address */
	function.start = cursor_u64(&cur);

	uint64_t size = cursor_u64(&cur);
	uint64_t number = cursor_u64(&cur);

	if (kind == DUMP_CODE_LOAD) {
		function.name = arena_copy(&code->names, cursor_string(&cur));
		if (!cursor_ok(&cur))
			return;
		*map_put(loads, number) = code->functions.len;
	} else {
		const uint64_t *index = map_get(loads, number);

		if (!index || !cursor_ok(&cur))
			return;
		function.name = code->functions.items[*index].name;
	}
	add_function(code, function, size);
}

/* The size of the header or record that comes next, which has it at @size_at; 0 if it is cut. */
static size_t next_size(struct input *in, size_t size_at, size_t least)
{
	struct cursor cur = cursor_over(input_peek(in, least));

	cursor_bytes(&cur, size_at);

	uint32_t size = cursor_u32(&cur);

	if (size < least || size > DUMP_MAX_RECORD || input_peek(in, size).len < size)
		return 0;
	return size;
}

void jit_code_read_dump(struct jit_code *code, struct input *in)
{
	struct cursor header = cursor_over(input_peek(in, DUMP_HEADER_SIZE));
	size_t size = cursor_u32(&header) == DUMP_MAGIC ? next_size(in, 8, DUMP_HEADER_SIZE) : 0;
	struct map loads = { 0 };

	while (size) {
		input_consume(in, size);
		size = next_size(in, 4, DUMP_PREFIX_SIZE);
		if (size)
			read_record(code, &loads, slice_head(input_peek(in, size), size));
	}
	map_fini(&loads);
	ranges_finish(&code->ranges);
}

bool jit_code_is_reused(const struct jit_code *code, uint64_t address)
{
	const struct address_range *range = ranges_find(&code->ranges, address);

	return range && (code->trimmed_ns || ranges_find_next(&code->ranges, range, address));
}

static bool is_logged_before(const struct jit_function *a, const struct jit_function *b)
{
	return a->by_ns < b->by_ns || (a->by_ns == b->by_ns && a < b);
}

const struct jit_function *jit_code_find(const struct jit_code *code, uint64_t address,
					 int64_t time_ns)
{
	const struct jit_function *first = NULL, *latest = NULL;

	for (const struct address_range *range = ranges_find(&code->ranges, address); range;
	     range = ranges_find_next(&code->ranges, range, address)) {
		const struct jit_function *function = &code->functions.items[range->item];

		if (!first || is_logged_before(function, first))
			first = function;
		if (time_ns != UNKNOWN && function->by_ns <= time_ns &&
		    function->by_ns != INT64_MAX && (!latest || is_logged_before(latest, function)))
			latest = function;
	}

	const struct jit_function *found = latest ?: first;

	if (!found)
		return NULL;
	if (time_ns != UNKNOWN && time_ns < code->trimmed_ns)
		return &jit_ambiguous;

	/* Any that may have replaced it by then must be the same function. */
	for (const struct address_range *range = ranges_find(&code->ranges, address); range;
	     range = ranges_find_next(&code->ranges, range, address)) {
		const struct jit_function *function = &code->functions.items[range->item];

		if (is_logged_before(found, function) &&
		    (time_ns == UNKNOWN || function->after_ns < time_ns) &&
		    !slice_equal(jit_name_without_tier(function->name),
				 jit_name_without_tier(found->name)))
			return &jit_ambiguous;
	}
	return found;
}

int64_t jit_code_next_change(const struct jit_code *code, uint64_t address, int64_t time_ns)
{
	int64_t next_ns = time_ns < code->trimmed_ns ? code->trimmed_ns : INT64_MAX;

	for (const struct address_range *range = ranges_find(&code->ranges, address); range;
	     range = ranges_find_next(&code->ranges, range, address)) {
		const struct jit_function *function = &code->functions.items[range->item];

		if (function->by_ns > time_ns)
			next_ns = MIN(next_ns, function->by_ns);
		if (function->after_ns >= time_ns && function->after_ns < next_ns)
			next_ns = function->after_ns + 1;
	}
	return next_ns;
}
