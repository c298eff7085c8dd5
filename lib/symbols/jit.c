/* The formats are in perf's Documentation/jit-interface.txt and jitdump-specification.txt. */
#include "symbols/jit.h"

#include "base/cursor.h"
#include "base/map.h"
#include "base/number.h"

#define DUMP_MAGIC 0x4a695444
#define DUMP_HEADER_SIZE 40
#define DUMP_PREFIX_SIZE 16
#define DUMP_MAX_RECORD ((size_t)64 << 20)

enum { DUMP_CODE_LOAD, DUMP_CODE_MOVE };

void jit_code_fini(struct jit_code *code)
{
	vec_fini(&code->functions);
	spans_fini(&code->spans);
	arena_fini(&code->names);
}

static void add_function(struct jit_code *code, struct jit_function function, uint64_t size)
{
	spans_add(&code->spans, function.start, size, code->functions.len);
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

void jit_code_read_map(struct jit_code *code, struct input *in)
{
	struct slice line;

	for (enum line_state state; (state = input_line(in, &line)) != LINE_NONE;) {
		struct jit_function function = { .loaded_ns = (int64_t)code->functions.len };
		uint64_t size;

		if (state != LINE_WHOLE || !take_hex(&line, &function.start) ||
		    !take_hex(&line, &size) || !line.len)
			continue;
		function.name = arena_copy(&code->names, line);
		add_function(code, function, MAX(size, 1));
	}
	spans_finish(&code->spans);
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
	function.loaded_ns = (int64_t)cursor_u64(&cur);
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
	spans_finish(&code->spans);
}

const struct jit_function *jit_code_find(const struct jit_code *code, uint64_t address,
					 int64_t time_ns)
{
	const struct jit_function *latest = NULL, *first = NULL;

	for (const struct span *span = spans_find(&code->spans, address); span;
	     span = spans_find_next(&code->spans, span, address)) {
		const struct jit_function *function = &code->functions.items[span->item];

		if (function->loaded_ns <= time_ns &&
		    (!latest || function->loaded_ns > latest->loaded_ns))
			latest = function;
		if (!first || function->loaded_ns <= first->loaded_ns)
			first = function;
	}
	return latest ?: first;
}
