#include "import/stacks/folded.h"

#include <inttypes.h>
#include <math.h>

#include "base/buf.h"
#include "base/number.h"
#include "import/stacks/gprofiler.h"
#include "stream/sniff.h"

#define DETECTION_BYTES ((size_t)256 << 10)

/* Nothing samples a thread more often than this, and few profiles count as high in every line. */
#define SHORTEST_PERIOD_NS (10 * NS_PER_US)

/* From here up few numbers are periods, so that one is evidence. Below 31,623 all of them are. */
#define RARE_PERIOD_NS (100 * NS_PER_US)
#define PERF_DEFAULT_PERIOD_NS (250 * NS_PER_US)
#define MANY_STACKS 8
#define MAX_COMMON_FACTOR 100

/* A command line with more newlines than this is taken for damage. */
#define MAX_JOINED_LINES 1000

static const struct dialect *const dialects[] = {
	[FOLDED_PLAIN] = &plain_dialect,   [FOLDED_PERF] = &perf_dialect,
	[FOLDED_PYSPY] = &pyspy_dialect,   [FOLDED_RBSPY] = &rbspy_dialect,
	[FOLDED_ASPROF] = &asprof_dialect,
};

struct entry {
	int64_t pid, tid;
	stack_id stack;
	name_id comm;
};

/* What the numbers mean shows only in all of them, so the samples wait for the end. */
struct folded {
	const struct source *source;
	const struct dialect *dialect;
	bool is_gprofiler, has_decimals;
	struct gprofiler_header header;
	struct draft draft;
	struct buf joined;
	struct intern entries;
	VEC(uint64_t) numbers;
	uint64_t smallest, divisor;
	uint64_t bad_lines, first_bad_line;
};

static void folded_fini(struct folded *folded)
{
	draft_fini(&folded->draft);
	buf_fini(&folded->joined);
	intern_fini(&folded->entries);
	vec_fini(&folded->numbers);
}

/* flamegraph.pl also takes a tab before the number, and decimals. */
static bool split_line(struct slice line, struct slice *stack, uint64_t *number)
{
	struct slice text = slice_trim(line);
	const char *start = slice_end(text);
	double real;

	while (start > text.ptr && start[-1] != ' ' && start[-1] != '\t')
		start--;
	if (start == line.ptr)
		return false;
	*stack = slice_trim(slice_between(text.ptr, start));
	text = slice_between(start, slice_end(text));
	if (number_parse(text, number))
		return true;
	if (!number_parse_real(text, &real) || real < 0 || real >= 0x1p63)
		return false;
	*number = (uint64_t)llround(real);
	return true;
}

static bool dialect_fits(const struct dialect *dialect, struct slice lines)
{
	struct slice line, stack;
	uint64_t number;
	bool claimed = false;

	while (slice_split(&lines, '\n', &line)) {
		if (dialect->continues && dialect->continues(line))
			return true;
		if (slice_starts_with(line, SLICE("#")) || !split_line(line, &stack, &number))
			continue;
		if (dialect->allows && !dialect->allows(stack))
			return false;
		claimed = claimed || dialect->claims(stack);
		if (claimed && !dialect->allows)
			break;
	}
	return claimed;
}

static const struct dialect *detect_dialect(struct input *in)
{
	struct slice lines = slice_head(input_peek(in, DETECTION_BYTES), DETECTION_BYTES);

	for (size_t format = FOLDED_PERF; format < ARRAY_LEN(dialects); format++)
		if (dialect_fits(dialects[format], lines))
			return dialects[format];
	return &plain_dialect;
}

static uint64_t greatest_divisor(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

/* With no pid to put a label on, the container can only be a frame. */
static void put_container_first(struct draft *draft)
{
	AUTO_FREE char *text =
		xasprintf("[container %s]", catalog_name(draft->cat, draft->container).ptr);
	frame_id frame = catalog_add_symbol(draft->cat, slice_of(text), FRAME_MARKER);

	draft_push(draft, frame);
	memmove(draft->frames.items + 1, draft->frames.items,
		(draft->frames.len - 1) * sizeof(frame));
	draft->frames.items[0] = frame;
}

static bool add_line(struct folded *folded, struct slice line)
{
	struct draft *draft = &folded->draft;
	struct slice stack;
	uint64_t number;

	if (!split_line(line, &stack, &number))
		return false;
	if (slice_find(slice_between(slice_end(stack), slice_end(line)), '.'))
		folded->has_decimals = true;
	if (!number)
		return true;
	draft_reset(draft);
	if (folded->is_gprofiler)
		gprofiler_parse(&folded->header, draft, stack);
	else
		folded->dialect->parse(draft, stack);
	if (draft->container)
		put_container_first(draft);
	if (!draft_finish(draft))
		return false;

	struct entry entry = { draft->sample.pid, draft->sample.tid, draft->sample.stack,
			       draft->sample.comm };
	uint64_t *sum = vec_at(&folded->numbers, intern_add(&folded->entries, KEY_OF(entry)));

	*sum = number_add(*sum, number);
	folded->smallest = MIN(folded->smallest, number);
	folded->divisor = greatest_divisor(number, folded->divisor);
	return true;
}

/* The next line, with the ones that continue it. */
static enum line_state next_line(struct folded *folded, struct input *in, struct slice *line)
{
	bool (*continues)(struct slice) = folded->dialect->continues;
	enum line_state state = input_line(in, line);
	struct buf *joined = &folded->joined;

	if (state != LINE_WHOLE || !continues || !continues(*line))
		return state;
	joined->len = 0;
	buf_add(joined, *line);
	for (int i = 0; i < MAX_JOINED_LINES && joined->len < INPUT_MAX_LINE; i++) {
		if (input_line(in, line) == LINE_NONE)
			break;
		buf_add_byte(joined, '\n');
		buf_add(joined, *line);
		if (!continues(buf_slice(joined))) {
			*line = buf_slice(joined);
			return LINE_WHOLE;
		}
	}
	return LINE_TOO_LONG;
}

static void read_lines(struct folded *folded, struct input *in)
{
	enum line_state state;
	struct slice line;

	while ((state = next_line(folded, in, &line)) != LINE_NONE) {
		/* gProfiler and printf leave the last newline out, so that alone is no damage. */
		bool whole = state == LINE_WHOLE || (state == LINE_CUT && !input_damage(in));

		/* Lines that end in CR alone would otherwise read as one false stack. */
		whole = whole && !slice_find(slice_trim(line), '\r');

		if (whole && gprofiler_header_parse(line, &folded->header))
			folded->is_gprofiler = true;
		else if (whole && (!slice_trim(line).len || slice_starts_with(line, SLICE("# "))))
			continue;
		else if (!(whole && add_line(folded, line)) && !folded->bad_lines++)
			folded->first_bad_line = input_line_number(in);
	}
}

/* Whether perf, asked for a whole number of samples a second, would give each this weight. */
static bool is_timer_period(uint64_t ns)
{
	return ns >= SHORTEST_PERIOD_NS && ns <= NS_PER_SECOND &&
	       NS_PER_SECOND / (NS_PER_SECOND / ns) == ns;
}

/* Counts that were written by hand are round too, but few, and seldom so large. */
static bool round_divisor_is_period(const struct folded *folded)
{
	return folded->dialect == &perf_dialect ||
	       (folded->numbers.len >= MANY_STACKS && folded->smallest == folded->divisor &&
		folded->divisor >= PERF_DEFAULT_PERIOD_NS);
}

/* The period that all the numbers are multiples of, if that is unlikely to be chance, or else 0. */
static uint64_t find_period(const struct folded *folded)
{
	uint64_t divisor = folded->divisor;

	if (divisor % 1000 == 0)
		return is_timer_period(divisor) && round_divisor_is_period(folded) ? divisor : 0;
	if (is_timer_period(divisor) && folded->numbers.len >= MANY_STACKS)
		return divisor;
	/* The counts of a few stacks may well have a factor in common. */
	for (uint64_t factor = 1; factor <= MAX_COMMON_FACTOR; factor++) {
		uint64_t period = divisor / factor;

		if (divisor % factor == 0 && period >= RARE_PERIOD_NS && is_timer_period(period))
			return period;
	}
	return 0;
}

/* What one sample weighs if the numbers are nanoseconds, or 0 if they are counts. */
static uint64_t find_ns_per_sample(const struct folded *folded)
{
	const struct source *source = folded->source;
	uint64_t period = find_period(folded);
	bool in_ns = source->unit == FOLDED_UNIT_NS;

	if (source->unit == FOLDED_UNIT_AUTO && folded->dialect == &asprof_dialect)
		in_ns = folded->smallest >= 10 * SHORTEST_PERIOD_NS;
	else if (source->unit == FOLDED_UNIT_AUTO)
		in_ns = period;
	if (!in_ns)
		return 0;
	if (source->period_ns)
		return (uint64_t)source->period_ns;
	if (period)
		return period;
	return is_timer_period(folded->divisor) ? folded->divisor : folded->smallest;
}

static void put_samples(const struct folded *folded, struct sink *sink)
{
	const struct source *source = folded->source;
	uint64_t ns_per_sample = find_ns_per_sample(folded);
	uint64_t period_ns =
		(uint64_t)(source->period_ns ?: period_of_rate(folded->header.rate_hz));
	struct record rec = { .kind = RECORD_SAMPLE, .origin = source->origin };
	struct sample *sample = &rec.sample;

	*sample = SAMPLE_INIT;
	sample->event = catalog_add_perf_event(
		sink->cat, slice_of(ns_per_sample || period_ns ? EVENT_CPU_CLOCK : EVENT_SAMPLES));
	for (uint32_t i = 0; i < folded->numbers.len; i++) {
		const struct entry *entry = (const void *)intern_key(&folded->entries, i).ptr;
		uint64_t number = folded->numbers.items[i];

		sample->pid = entry->pid == UNKNOWN ? source->pid : entry->pid;
		sample->tid = entry->tid;
		sample->stack = entry->stack;
		sample->comm = entry->comm;
		sample->count = sample->weight = number;
		if (ns_per_sample)
			sample->count =
				MAX(1, number_add(number, ns_per_sample / 2) / ns_per_sample);
		else if (period_ns && __builtin_mul_overflow(number, period_ns, &sample->weight))
			sample->weight = UINT64_MAX;
		sink_put(sink, &rec);
	}
}

bool folded_read_source(struct input *in, const struct source *source, struct sink *sink,
			struct error *err)
{
	SCOPED(folded) folded = { .source = source,
				  .draft.cat = sink->cat,
				  .smallest = UINT64_MAX };
	enum input_kind kind = sniff_input(in);

	if (kind != KIND_FOLDED && kind != KIND_OTHER_TEXT && kind != KIND_EMPTY)
		return sniff_refuse(in, kind, err);
	folded.dialect = source->format ? dialects[source->format] : detect_dialect(in);
	read_lines(&folded, in);
	if (folded.bad_lines && !folded.numbers.len && kind == KIND_OTHER_TEXT && !input_damage(in))
		return error_set(err, "%s: not folded stacks: no line is like 'main;work 12'",
				 input_name(in));
	put_samples(&folded, sink);
	if (folded.has_decimals)
		sink_note(sink,
			  "%s: decimals are rounded to whole numbers; scale small ones up first",
			  input_name(in));
	if (folded.bad_lines)
		sink_lose(sink, (int64_t)folded.bad_lines, "lines",
			  "%s:%" PRIu64 ": not a stack, a number and LF, or too long or too deep",
			  input_name(in), folded.first_bad_line);
	if (input_damage(in))
		sink_lose(sink, UNKNOWN, "samples", "%s: %s", input_name(in), input_damage(in));
	return true;
}

bool folded_read(struct input *in, struct sink *sink, struct error *err)
{
	struct source source = SOURCE_INIT;

	source.format = FOLDED_PLAIN;
	return folded_read_source(in, &source, sink, err);
}
