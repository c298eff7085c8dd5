/*
 * The stacks that tracers print a frame to a line, leaf first. There are three layouts:
 *
 *	@name[			    read			80 bytes in 5 allocations from stack
 *	    read+9		    main			    malloc+0x9 [libc.so.6]
 *	    main+12		    -    kiln (41)		    main+0x6d [kiln]
 *	, kiln]: 4		        4
 *
 * They are bpftrace's; that of DTrace and most of bcc's tools; and that of bcc's memleak. The
 * frames of an entry are gathered until its end, and anything else in its key becomes a root frame.
 * Each of bpftrace's maps is added up by itself, as they may count different things.
 */
#include <ctype.h>

#include "base/buf.h"
#include "import/stacks/folded.h"
#include "import/stacks/stack_table.h"
#include "import/stacks/tracer_line.h"
#include "stream/sniff.h"

#define DETECTION_BYTES ((size_t)256 << 10)
#define DTRACE_KEY_INDENT 2
#define DTRACE_FRAME_INDENT "\n              "

struct map_totals {
	/* By has_kernel_last: that the key is [ustack, kstack] may show only in a late entry. */
	struct stack_table tables[2];
	bool has_stacks, has_kernel_last;

	/* A report lists each key once, by rising number and with no blank line between. */
	long double last_number;
	size_t earlier_keys; /* how many the reports before this one had */
	bool is_repeated;
};

struct multiline {
	struct input *in;
	struct sink *sink;
	struct source source;
	bool is_indented, is_bpftrace, is_dtrace, has_dtrace_indents, ids_are_threads;
	struct intern map_names; /* the one map of other tracers has an empty name */
	VEC(struct map_totals) maps;
	struct rejects bad_stacks;

	/* The entry being read */
	enum { ENTRY_NONE, ENTRY_MAP, ENTRY_BLOCK, ENTRY_LEAK } entry;
	uint64_t first_line;
	uint32_t map;
	struct draft draft;	/* its frames are the keys until the entry ends */
	VEC(frame_id) frames;	/* leaf first */
	size_t second_stack;	/* in @frames, or 0 */
	struct buf last_line;	/* of a block: it is a frame unless the count comes next */
	bool has_lone_number;	/* @last_line is DTrace's key, or the count of an empty stack */
	long double leak_bytes; /* of an ENTRY_LEAK */
};

static void map_totals_clear(struct map_totals *map)
{
	stack_table_fini(&map->tables[false]);
	stack_table_fini(&map->tables[true]);
	*map = (struct map_totals){ 0 };
}

static void multiline_fini(struct multiline *reader)
{
	vec_for_each(&reader->maps, map)
		map_totals_clear(map);
	vec_fini(&reader->maps);
	intern_fini(&reader->map_names);
	draft_fini(&reader->draft);
	vec_fini(&reader->frames);
	buf_fini(&reader->last_line);
}

static void add_frame(struct multiline *reader, struct slice text)
{
	if (reader->frames.len <= STACK_MAX_DEPTH)
		vec_push(&reader->frames,
			 tracer_parse_frame(reader->sink->cat, text, reader->is_dtrace));
}

static void add_key(struct multiline *reader, struct slice text)
{
	if (text.len && reader->draft.frames.len <= STACK_MAX_DEPTH)
		draft_push(&reader->draft,
			   catalog_add_symbol(reader->sink->cat, text, FRAME_AS_WRITTEN));
}

/* Entries */

static void drop_entry(struct multiline *reader)
{
	if (reader->entry)
		rejects_add(&reader->bad_stacks, reader->first_line);
	reader->entry = ENTRY_NONE;
}

static void start_entry(struct multiline *reader, int entry, struct slice map_name)
{
	drop_entry(reader);
	reader->entry = entry;
	reader->first_line = input_line_number(reader->in);
	reader->map = intern_add(&reader->map_names, map_name);
	draft_reset(&reader->draft);
	reader->frames.len = reader->second_stack = reader->last_line.len = 0;
	reader->has_lone_number = false;
}

/* Whether a stack that starts in @root is the kernel's, on x86-64 or arm64. */
static bool is_kernel_entry(const struct catalog *cat, frame_id root)
{
	static const char *const starts[] = { "entry_SYS",   "asm_exc_",
					      "asm_sysvec_", "asm_common_interrupt",
					      "el0t_64_",    "el0_sync" };
	struct slice name = catalog_name(cat, catalog_frame(cat, root)->symbol);

	for (size_t i = 0; i < ARRAY_LEN(starts); i++)
		if (slice_starts_with(name, slice_of(starts[i])))
			return true;
	return false;
}

static void push_reversed(struct multiline *reader, size_t start, size_t end)
{
	while (end > start)
		draft_push(&reader->draft, reader->frames.items[--end]);
}

/* Makes the draft its @keys and then the frames, with those before @second as the outer stack. */
static bool finish_draft(struct multiline *reader, size_t keys, size_t second)
{
	reader->draft.frames.len = keys;
	push_reversed(reader, 0, second);
	push_reversed(reader, second, reader->frames.len);
	return draft_finish(&reader->draft);
}

static void end_report(struct map_totals *map)
{
	map->earlier_keys = map->tables[false].sums.len;
}

static void end_entry(struct multiline *reader, long double number)
{
	struct map_totals *map = vec_at(&reader->maps, reader->map);
	size_t depth = reader->frames.len, second = reader->second_stack;
	size_t keys = reader->draft.frames.len;
	const struct catalog *cat = reader->sink->cat;

	if (second && is_kernel_entry(cat, reader->frames.items[second - 1]))
		second = 0;
	map->has_stacks |= depth > 0;
	map->has_kernel_last |=
		second && second < depth && is_kernel_entry(cat, reader->frames.items[depth - 1]);
	if (!finish_draft(reader, keys, 0)) {
		drop_entry(reader);
		return;
	}
	if (number < map->last_number && reader->entry != ENTRY_LEAK)
		end_report(map);
	map->last_number = number;
	map->is_repeated |= stack_table_add(&map->tables[false], &reader->draft.sample, number) <
			    map->earlier_keys;
	finish_draft(reader, keys, second);
	stack_table_add(&map->tables[true], &reader->draft.sample, number);
	reader->entry = ENTRY_NONE;
}

/* bpftrace */

/* Takes "@name[" off @text and gives "@name". */
static bool take_map_name(struct slice *text, struct slice *name)
{
	size_t len = 1;

	while (len < text->len && (isalnum((unsigned char)text->ptr[len]) || text->ptr[len] == '_'))
		len++;
	if (len >= text->len || text->ptr[0] != '@' || text->ptr[len] != '[')
		return false;
	*name = slice_head(*text, len);
	*text = slice_skip(*text, len + 1);
	return true;
}

static const char *find_key_end(struct slice text)
{
	const char *colon = slice_find_last(text, ':');

	return colon && colon > text.ptr && colon[-1] == ']' ? colon - 1 : NULL;
}

/* @text has keys that are no stacks, or none, and may end the entry: ", kiln, 41]: 4". */
static void read_map_keys(struct multiline *reader, struct slice text)
{
	const char *end = find_key_end(text);
	struct slice keys = end ? tracer_text_before(text, end) : text, key;
	long double number;

	while (slice_split(&keys, ',', &key))
		add_key(reader, slice_trim(key));
	if (!end && !reader->second_stack)
		reader->second_stack = reader->frames.len;
	if (!end)
		return;
	/*
	 * stats() gives "count 2, average 3, total 6", or later "{ .count = 2, ... .total = 6 }".
	 * hist() gives a table on the next lines.
	 */
	text = slice_between(end + 2, slice_end(text));
	slice_strip_suffix(&text, SLICE(" }"));
	if (stack_number_parse(tracer_last_word(text), &number))
		end_entry(reader, number);
	else
		drop_entry(reader);
}

static bool follows_map_stack(struct slice text)
{
	return slice_starts_with(text, SLICE(",")) || slice_starts_with(text, SLICE("]:"));
}

static bool tells_of_loss(struct multiline *reader, struct slice text)
{
	if (!slice_search(text, SLICE("could not be displayed")) &&
	    !slice_search(text, SLICE("hash table full")) &&
	    !slice_starts_with(text, SLICE("Lost ")) &&
	    !(reader->entry != ENTRY_MAP && slice_search(text, SLICE(" drop"))))
		return false;
	sink_lose(reader->sink, UNKNOWN, "stacks", "%s says: %.*s", input_name(reader->in),
		  SLICE_ARGS(slice_head(text, 200)));
	return true;
}

static void read_map_line(struct multiline *reader, struct slice text)
{
	if (follows_map_stack(text))
		read_map_keys(reader, text);
	else if (text.len && !tells_of_loss(reader, text))
		add_frame(reader, text);
}

/* DTrace and bcc */

/* bcc's "-  COMM (PID)", "target:  COMM PID", "waker:  COMM PID" or "COMM [PID]". */
static bool take_thread(struct multiline *reader, struct slice text)
{
	struct sample *sample = &reader->draft.sample;
	int64_t *id = reader->ids_are_threads ? &sample->tid : &sample->pid;
	struct slice comm = text, word = tracer_take_word(&comm), rest = comm, digits;

	if (slice_equal(word, SLICE("-"))) {
		if (tracer_take_group(&rest, '(', &digits) && dialect_parse_id(digits, id))
			comm = rest;
	} else if (slice_equal(word, SLICE("target:")) || slice_equal(word, SLICE("waker:"))) {
		digits = tracer_last_word(comm);
		if (digits.len < comm.len && dialect_parse_id(digits, &sample->tid))
			comm = tracer_text_before(comm, digits.ptr);
	} else {
		comm = text;
		if (!tracer_take_group(&comm, '[', &digits) || !dialect_parse_id(digits, id))
			return false;
	}
	sample->comm = catalog_add_name(reader->sink->cat, tracer_unquote(comm));
	return true;
}

/* Adds the line that was held back, which is not a thread's. */
static void add_last_line(struct multiline *reader)
{
	struct slice text = buf_slice(&reader->last_line), rest = text,
		     word = tracer_take_word(&rest);

	if (slice_equal(word, SLICE("target:")) || slice_equal(word, SLICE("waker:"))) {
		AUTO_FREE char *name = xasprintf("[%.*s %.*s]", SLICE_ARGS(word), SLICE_ARGS(rest));

		vec_push(&reader->frames,
			 catalog_add_symbol(reader->sink->cat, slice_of(name), FRAME_MARKER));
	} else if (word.len && !slice_equal(word, SLICE("--")) && !slice_equal(word, SLICE("-"))) {
		add_frame(reader, text); /* dashes only part the kernel's frames from the user's */
	}
	reader->last_line.len = 0;
}

/* DTrace prints other keys further left than frames, and the value after them if they are last. */
static void read_dtrace_keys(struct multiline *reader, struct slice text)
{
	struct slice value = tracer_last_word(text);
	long double number;
	bool is_last = reader->frames.len && stack_number_parse(value, &number);

	for (text = is_last ? tracer_text_before(text, value.ptr) : text; text.len;) {
		const char *gap = slice_search(text, SLICE("  ")) ?: slice_end(text);

		add_key(reader, tracer_text_before(text, gap));
		text = slice_trim(slice_between(gap, slice_end(text)));
	}
	if (is_last)
		end_entry(reader, number);
}

/* Strings are at the left, and numbers at the right of a column. */
static bool has_dtrace_keys(const struct multiline *reader, struct slice text, size_t indent)
{
	return reader->has_dtrace_indents &&
	       (indent == DTRACE_KEY_INDENT ||
		(!slice_find(text, '`') && isdigit((unsigned char)text.ptr[0]) &&
		 slice_search(text, SLICE("  "))));
}

static void read_block_line(struct multiline *reader, struct slice text, size_t indent)
{
	bool is_first = !reader->entry;
	uint64_t count;
	bool is_number = number_parse(text, &count);

	if (is_first)
		start_entry(reader, ENTRY_BLOCK, SLICE(""));
	if (reader->has_lone_number) {
		add_key(reader, buf_slice(&reader->last_line));
		reader->last_line.len = 0;
	}
	reader->has_lone_number = is_first && is_number && reader->is_dtrace;
	if (is_number && !reader->has_lone_number) {
		if (!take_thread(reader, buf_slice(&reader->last_line)))
			add_last_line(reader);
		end_entry(reader, count);
		return;
	}
	add_last_line(reader);
	if (has_dtrace_keys(reader, text, indent))
		read_dtrace_keys(reader, text);
	else
		buf_add(&reader->last_line, text);
}

/* The table that quantize() prints in place of a count: "2048 |@@@@    3". */
static bool is_in_histogram(const struct multiline *reader, struct slice text)
{
	return slice_search(text, SLICE(DTRACE_HISTOGRAM_HEADING)) ||
	       (reader->is_dtrace && !reader->entry && slice_search(text, SLICE(" |")));
}

/* Reads memleak's "80 bytes in 5 allocations from stack". */
static bool start_leak(struct multiline *reader, struct slice text)
{
	long double bytes;

	if (!slice_ends_with(text, SLICE(" allocations from stack")) ||
	    !stack_number_parse(tracer_take_word(&text), &bytes))
		return false;
	if (reader->entry == ENTRY_LEAK)
		end_entry(reader, reader->leak_bytes);
	start_entry(reader, ENTRY_LEAK, SLICE(""));
	reader->leak_bytes = bytes;
	reader->source.unit = reader->source.unit ?: FOLDED_UNIT_BYTES;
	return true;
}

/* A blank line or a message. DTrace has the former between the two stacks of one entry. */
static void read_break(struct multiline *reader)
{
	long double count;

	if (reader->entry == ENTRY_LEAK)
		end_entry(reader, reader->leak_bytes);
	else if (reader->entry && reader->has_lone_number &&
		 stack_number_parse(buf_slice(&reader->last_line), &count))
		end_entry(reader, count);
	else if (!reader->is_dtrace)
		drop_entry(reader);
	if (reader->is_bpftrace && reader->map < reader->maps.len)
		end_report(&reader->maps.items[reader->map]);
}

static bool is_message(const struct multiline *reader, struct slice text, size_t indent)
{
	static const char *const starts[] = { "Sampling at ", "Tracing ", "Attaching ", "Attached ",
					      "Detaching",    "dtrace: ", "WARNING: ",	"Lost ",
					      "# ",	      "$ ",	  "[..." };
	struct slice rest = text;
	uint64_t number;

	for (size_t i = 0; i < ARRAY_LEN(starts); i++)
		if (slice_starts_with(text, slice_of(starts[i])))
			return true;
	/* DTrace says which probe fired, under a heading: "  0  64091  :tick-60s". */
	if (slice_ends_with(text, SLICE("FUNCTION:NAME")) ||
	    (number_parse(tracer_take_word(&rest), &number) &&
	     number_parse(tracer_take_word(&rest), &number) && slice_find(rest, ':')))
		return true;
	return (reader->is_indented && !indent) ||
	       slice_ends_with(text, SLICE("outstanding allocations:"));
}

static void read_message(struct multiline *reader, struct slice text)
{
	struct source *source = &reader->source;

	read_break(reader);
	if (tells_of_loss(reader, text))
		return;
	if (slice_starts_with(text, SLICE("Sampling at "))) {
		source->unit = source->unit ?: FOLDED_UNIT_SAMPLES;
	} else if (slice_starts_with(text, SLICE("Tracing off-CPU time (us)")) ||
		   slice_starts_with(text, SLICE("Tracing blocked time (us)"))) {
		source->unit = source->unit ?: FOLDED_UNIT_US;
		source->event = source->event ?: EVENT_WAIT;
		reader->ids_are_threads = true;
	} else if (slice_ends_with(text, SLICE("outstanding allocations:")) && reader->maps.len) {
		/* Each of memleak's reports has all that is still allocated, so the last stands. */
		map_totals_clear(&reader->maps.items[0]);
	}
}

static void read_line(struct multiline *reader, struct slice line)
{
	struct slice name;

	/* The terminal echoes the key that stopped the tracer. */
	slice_strip_prefix(&line, SLICE("^C"));

	struct slice text = slice_trim(line);
	size_t indent = (size_t)(text.ptr - line.ptr);

	if (take_map_name(&text, &name)) {
		reader->is_bpftrace = true;
		start_entry(reader, ENTRY_MAP, name);
		read_map_keys(reader, text);
	} else if (reader->entry == ENTRY_MAP) {
		read_map_line(reader, text);
	} else if (!text.len) {
		read_break(reader);
	} else if (start_leak(reader, text) || slice_starts_with(text, SLICE("addr = "))) {
		return;
	} else if (is_in_histogram(reader, text)) {
		drop_entry(reader);
	} else if (reader->is_bpftrace && follows_map_stack(text) && find_key_end(text)) {
		rejects_add(&reader->bad_stacks, input_line_number(reader->in));
	} else if (is_message(reader, text, indent)) {
		read_message(reader, text);
	} else if (reader->entry == ENTRY_LEAK) {
		add_frame(reader, text);
	} else if (!reader->is_bpftrace) {
		/* Among bpftrace's maps, other lines are what the script printed. */
		read_block_line(reader, text, indent);
	}
}

/* Text that was pasted may have lost its indents, and then they cannot tell frames from messages.
 */
static void detect_style(struct multiline *reader)
{
	struct slice head = slice_head(input_peek(reader->in, DETECTION_BYTES), DETECTION_BYTES);
	struct slice rest = head, line, name;

	while (slice_split(&rest, '\n', &line)) {
		reader->is_indented |=
			line.len && isblank((unsigned char)line.ptr[0]) && slice_trim(line).len;
		line = slice_trim(line);
		reader->is_bpftrace |= take_map_name(&line, &name);
	}
	reader->is_dtrace = !reader->is_bpftrace &&
			    (slice_find(head, '`') || slice_search(head, SLICE("FUNCTION:NAME")) ||
			     slice_search(head, SLICE(DTRACE_HISTOGRAM_HEADING)));
	reader->has_dtrace_indents =
		reader->is_dtrace && slice_search(head, SLICE(DTRACE_FRAME_INDENT));
}

/* A script's other maps, such as start times by thread, are no part of the profile. */
static void put_maps(struct multiline *reader)
{
	size_t with_stacks = 0, with_numbers = 0;

	vec_for_each(&reader->maps, map) {
		with_stacks += map->has_stacks;
		with_numbers += map->tables[false].sums.len > 0;
	}
	for (uint32_t i = 0; i < reader->maps.len; i++) {
		const struct map_totals *map = &reader->maps.items[i];
		const char *name = intern_key(&reader->map_names, i).ptr;
		const struct stack_table *table = &map->tables[map->has_kernel_last];
		struct source source = reader->source;

		if (map->is_repeated && map->has_stacks)
			sink_note(
				reader->sink,
				"%s has several reports%s%s, and they are added up. That is right "
				"only if they count the same thing, and each began afresh",
				input_name(reader->in), *name ? " of " : "", name);
		if ((with_stacks ?: with_numbers) > 1)
			source.event = name;
		if (map->has_stacks || !with_stacks)
			stack_table_put(table, &source, reader->sink);
		else if (table->sums.len)
			sink_note(reader->sink, "%s: the map %s is left out, as it has no stacks",
				  input_name(reader->in), name);
	}
}

void multiline_read(struct input *in, const struct source *source, struct sink *sink)
{
	SCOPED(multiline) reader = {
		.in = in, .sink = sink, .source = *source, .draft.cat = sink->cat
	};
	enum line_state state;
	struct slice line;

	detect_style(&reader);
	while ((state = input_pasted_line(in, &line)) != LINE_NONE) {
		if (state == LINE_WHOLE || (state == LINE_CUT && !input_damage(in)))
			read_line(&reader, line);
		else
			drop_entry(&reader);
	}
	read_break(&reader);
	drop_entry(&reader);
	put_maps(&reader);
	rejects_report(&reader.bad_stacks, "stacks",
		       "a stack is cut, has a histogram or no number, or is too long or too deep",
		       in, sink);
}
