#include "import/perftext/header.h"

#include "base/number.h"

/* Each width counts the space before the column too. */
#define PADDED_COMM_WIDTH 16
#define LATENCY_COMM_WIDTH 8
#define LATENCY_CPU_WIDTH 4
#define ID_MIN_WIDTH 6 /* "%5d", and "%7d" in newer perfs */
#define ID_MAX_WIDTH 8
#define MISC_WIDTH 6
#define PERIOD_WIDTH 11
#define ADDRESS_DIGITS 16
#define LONG_COMM_LEN 128

/* `perf record --off-cpu` ends with each stack's total, stamped from ~0 << 32 ns to sort it last.
 */
#define OFF_CPU_TOTALS_TIME SLICE("18446744069.")

/*
 * Nothing marks where COMM ends, so each space is tried, and the candidate with the most evidence
 * wins. A number that is not padded as perf pads it is weak evidence.
 */
enum evidence {
	FOR_GUESS = 1,
	FOR_COLUMN = 2,
	FOR_NO_PAYLOAD = 3,
	FOR_ID = 10, /* more than all the loose columns that fit in a name */
	FOR_TIME = 16,
};

struct word {
	struct slice text;
	size_t gap; /* the spaces before it */
};

struct candidate {
	struct header header;
	struct word next;
	const char *at, *end; /* what is left of the line, from the gap before @next */
	int score;
	bool has_padded_number;
	bool has_exact_time; /* in microseconds or nanoseconds */
};

static bool is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}

/* Android's simpleperf, which imitates perf, puts a tab after COMM. */
static bool is_gap(char byte)
{
	return byte == ' ' || byte == '\t';
}

static struct word word_at(const char *at, const char *end)
{
	const char *start = at;

	while (start < end && is_gap(*start))
		start++;

	const char *stop = start;

	while (stop < end && !is_gap(*stop))
		stop++;
	return (struct word){ slice_between(start, stop), (size_t)(start - at) };
}

static struct word word_after(const struct candidate *candidate)
{
	return word_at(slice_end(candidate->next.text), candidate->end);
}

static void accept_word(struct candidate *candidate, unsigned column, int evidence)
{
	candidate->header.columns |= column;
	candidate->score += evidence;
	candidate->at = slice_end(candidate->next.text);
	candidate->next = word_after(candidate);
}

/* The next @len bytes and the gap before them, of which the first column has one space less. */
static size_t width_of(const struct candidate *candidate, size_t len)
{
	return candidate->next.gap + !candidate->header.columns + len;
}

static bool is_padded_as_id(const struct candidate *candidate, size_t digits)
{
	size_t width = width_of(candidate, digits);

	/* The spare column is for a COMM that ends in a space. */
	return width >= ID_MIN_WIDTH && width <= ID_MAX_WIDTH + (candidate->header.comm.len > 0);
}

/* The number of decimals in @text, if it is such as "333.745779:"; else 0. */
static size_t parse_time(struct slice text, int64_t *ns)
{
	if (!slice_strip_suffix(&text, SLICE(":")) || !text.len || !is_digit(text.ptr[0]))
		return 0;

	const char *point = slice_find(text, '.');

	if (slice_starts_with(text, OFF_CPU_TOTALS_TIME))
		*ns = UNKNOWN;
	else if (!point || !number_parse_seconds(text, ns))
		return 0;
	return (size_t)(slice_end(text) - point - 1);
}

static bool parse_id(struct slice text, int64_t *id)
{
	return text.len && (is_digit(text.ptr[0]) || slice_equal(text, SLICE("-1"))) &&
	       number_parse_signed(text, id) && *id <= INT32_MAX;
}

static void take_pid_and_tid(struct candidate *candidate, const char *slash)
{
	struct word word = candidate->next;
	struct slice pid_text = slice_between(word.text.ptr, slash);
	struct slice tid_text = slice_between(slash + 1, slice_end(word.text));
	size_t field = width_of(candidate, pid_text.len) < ID_MAX_WIDTH ? 5 : 7;
	int64_t pid, tid;

	if (!parse_id(pid_text, &pid) || !parse_id(tid_text, &tid))
		return;
	candidate->header.pid = pid;
	candidate->header.tid = tid;
	candidate->has_padded_number = is_padded_as_id(candidate, pid_text.len);
	accept_word(candidate, COLUMN_ID, candidate->has_padded_number ? FOR_ID : FOR_COLUMN);

	/* The tid is padded on its right, which must not count towards the next column's width. */
	if (tid_text.len < field && candidate->next.gap > field - tid_text.len) {
		candidate->next.gap -= field - tid_text.len;
		candidate->at += field - tid_text.len;
	}
}

/* A number wider than any id is one only if a cpu or a time follows: COMM ended in spaces. */
static bool is_too_wide_for_id(const struct candidate *candidate)
{
	struct slice after = word_after(candidate).text;
	int64_t ns;

	return width_of(candidate, candidate->next.text.len) > ID_MAX_WIDTH + 1 &&
	       !slice_starts_with(after, SLICE("[")) && !parse_time(after, &ns);
}

static void take_ids(struct candidate *candidate, unsigned last_columns)
{
	const char *slash = slice_find(candidate->next.text, '/');
	int weak = !last_columns || (last_columns & COLUMN_ID) ? FOR_GUESS : -FOR_GUESS;
	int64_t id;

	if (slash) {
		take_pid_and_tid(candidate, slash);
	} else if (parse_id(candidate->next.text, &id) && !is_too_wide_for_id(candidate)) {
		candidate->header.tid = id;
		candidate->has_padded_number = is_padded_as_id(candidate, candidate->next.text.len);
		accept_word(candidate, COLUMN_ID, candidate->has_padded_number ? FOR_ID : weak);
	}
}

static void take_cpu(struct candidate *candidate, bool may_be_latency)
{
	struct slice text = candidate->next.text;
	bool is_cpu = may_be_latency && width_of(candidate, text.len) == LATENCY_CPU_WIDTH;
	int64_t cpu;

	if (slice_strip_prefix(&text, SLICE("[")))
		is_cpu = slice_strip_suffix(&text, SLICE("]"));
	if (!is_cpu || !number_parse_signed(text, &cpu))
		return;
	candidate->header.cpu = cpu < 0 ? UNKNOWN : cpu;
	accept_word(candidate, COLUMN_CPU, FOR_COLUMN);
}

static void take_misc(struct candidate *candidate)
{
	struct slice text = candidate->next.text;

	for (size_t i = 0; i < text.len; i++)
		if (is_digit(text.ptr[i]) || !slice_find(SLICE("KUHGgMESp"), text.ptr[i]))
			return;
	if (text.len && text.len + word_after(candidate).gap >= MISC_WIDTH)
		accept_word(candidate, 0, FOR_GUESS);
}

static void take_time_of_day(struct candidate *candidate)
{
	struct slice date = candidate->next.text;

	if (date.len != strlen("2025-03-03") || date.ptr[4] != '-' || date.ptr[7] != '-' ||
	    !is_digit(date.ptr[0]) || !slice_find(word_after(candidate).text, ':'))
		return;
	accept_word(candidate, 0, FOR_GUESS);
	accept_word(candidate, 0, FOR_GUESS);
}

static void take_time(struct candidate *candidate)
{
	int64_t ns;
	size_t decimals = parse_time(candidate->next.text, &ns);

	if (!decimals)
		return;
	candidate->header.time = candidate->next.text;
	candidate->header.time_ns = ns;
	if (ns == UNKNOWN)
		candidate->header.cpu = UNKNOWN; /* perf fills in 0 */
	candidate->has_exact_time = decimals >= 6;
	accept_word(candidate, COLUMN_TIME, candidate->has_exact_time ? FOR_TIME : FOR_COLUMN);
}

static bool is_event(struct slice text)
{
	return text.len > 1 && text.ptr[text.len - 1] == ':' &&
	       !slice_starts_with(text, SLICE("PERF_RECORD_"));
}

static void take_period(struct candidate *candidate)
{
	size_t digits = candidate->next.text.len;
	size_t width = width_of(candidate, digits);
	bool is_padded =
		width == PERIOD_WIDTH || (digits >= PERIOD_WIDTH - 1 && width == digits + 1);
	uint64_t period;

	if (!number_parse(candidate->next.text, &period))
		return;
	/* Only its width or the event after it tells a period from an address of decimal digits. */
	if (is_event(word_after(candidate).text))
		is_padded |= width > PERIOD_WIDTH;
	else if (!is_padded || digits >= ADDRESS_DIGITS)
		return;

	int weak = candidate->header.columns & COLUMN_TIME ? 0 : -FOR_GUESS;

	candidate->header.period = period;
	candidate->has_padded_number |= is_padded;
	accept_word(candidate, COLUMN_PERIOD, is_padded ? FOR_COLUMN : weak);
}

static void take_event(struct candidate *candidate)
{
	if (!is_event(candidate->next.text))
		return;
	candidate->header.event = slice_head(candidate->next.text, candidate->next.text.len - 1);
	accept_word(candidate, COLUMN_EVENT, FOR_COLUMN);
}

/* Reads @line as if COMM were @comm. */
static void read_columns(struct slice line, struct slice comm, unsigned last_columns,
			 struct candidate *candidate)
{
	const char *at = comm.len ? slice_end(comm) : line.ptr;
	size_t comm_width = (size_t)(at - line.ptr);

	*candidate = (struct candidate){
		.header = { .columns = comm.len ? COLUMN_COMM : 0,
			    .comm = comm,
			    .pid = UNKNOWN,
			    .tid = UNKNOWN,
			    .cpu = UNKNOWN,
			    .time_ns = UNKNOWN,
			    .is_padded = comm_width == PADDED_COMM_WIDTH && line.ptr[0] == ' ' },
		.next = word_at(at, slice_end(line)),
		.at = at,
		.end = slice_end(line),
	};
	candidate->score = candidate->header.is_padded ? FOR_COLUMN : 0;
	take_ids(candidate, last_columns);
	take_cpu(candidate, comm_width == LATENCY_COMM_WIDTH && candidate->has_padded_number);
	take_misc(candidate);
	take_time_of_day(candidate);
	take_time(candidate);
	take_period(candidate);
	take_event(candidate);
	candidate->header.payload = slice_between(
		candidate->next.text.len ? candidate->at : candidate->end, candidate->end);
	if (candidate->score > 0 && !candidate->header.payload.len)
		candidate->score += FOR_NO_PAYLOAD;
}

/* An id and a time do not fit in a name together, so no other candidate can be right. */
static bool is_beyond_doubt(const struct candidate *candidate)
{
	return candidate->has_exact_time && (candidate->header.columns & COLUMN_ID) &&
	       candidate->has_padded_number && candidate->header.comm.len;
}

/* The kernel's limit is lower, but other tools imitate this format. Padding means a cut line. */
static bool may_be_long_comm(struct slice comm)
{
	return comm.len <= LONG_COMM_LEN && !slice_find(comm, '\t') &&
	       !slice_search(comm, SLICE("  ")) && !slice_search(comm, SLICE("+0x"));
}

static void find_best_split(struct slice line, unsigned last_columns, struct candidate *best)
{
	const char *end = slice_end(line);
	const char *start = line.ptr;
	struct candidate candidate;

	while (start < end && *start == ' ')
		start++;
	read_columns(line, slice_between(start, start), last_columns, best);
	for (const char *stop = start; stop < end && !is_beyond_doubt(best);) {
		stop = slice_end(word_at(stop, end).text);

		struct slice comm = slice_between(start, stop);
		bool is_long = comm.len > COMM_MAX_LEN;

		if (stop == end || (is_long && !may_be_long_comm(comm)) ||
		    (is_long && best->score >= FOR_ID))
			break;
		read_columns(line, comm, last_columns, &candidate);
		if (is_long &&
		    !(candidate.has_exact_time && (candidate.header.columns & COLUMN_ID)))
			continue;
		/* With nothing for or against it, a word is a name. */
		if (candidate.score > best->score || (!candidate.score && !best->score))
			*best = candidate;
	}
}

static enum header_match judge(const struct candidate *candidate, struct slice line)
{
	const struct header *header = &candidate->header;
	bool has_event = header->columns & COLUMN_EVENT;
	/* perf ends each column with a space, which prose does not do. */
	bool ends_as_column = !header->payload.len && slice_ends_with(line, SLICE(" "));

	if (candidate->has_exact_time ||
	    ((header->columns & COLUMN_TIME) && (header->columns & (COLUMN_ID | COLUMN_EVENT))))
		return HEADER_CERTAIN;
	if ((candidate->has_padded_number || header->is_padded || (header->columns & COLUMN_CPU)) &&
	    (has_event || ends_as_column || (header->is_padded && candidate->has_padded_number)))
		return HEADER_CERTAIN;
	if (has_event && !header->comm.len && slice_find(header->event, ':') &&
	    !slice_find(header->event, '/'))
		return HEADER_CERTAIN; /* a tracepoint */
	if (candidate->has_padded_number || header->is_padded || ends_as_column || has_event ||
	    (header->columns & COLUMN_PERIOD))
		return HEADER_POSSIBLE;
	return HEADER_NONE;
}

/* "VM:  812 VCPU:000 " comes before COMM in a guest's samples. */
static struct slice without_guest(struct slice line)
{
	if (!slice_starts_with(line, SLICE("VM:")))
		return line;

	const char *vcpu = slice_search(slice_head(line, 2 * ID_MAX_WIDTH + 2), SLICE(" VCPU:"));
	const char *stop = vcpu ? slice_end(word_at(vcpu, slice_end(line)).text) : NULL;

	return stop && stop < slice_end(line) ? slice_between(stop + 1, slice_end(line)) : line;
}

enum header_match header_parse(struct slice line, unsigned last_columns, struct header *header)
{
	struct candidate best;

	line = without_guest(line);
	find_best_split(line, last_columns, &best);
	*header = best.header;
	return judge(&best, line);
}

bool header_is_within(struct slice text)
{
	const char *colon;
	int64_t ns;

	for (struct slice rest = text; (colon = slice_find(rest, ':'));
	     rest = slice_between(colon + 1, slice_end(text))) {
		if (colon + 1 == slice_end(text) || colon[1] != ' ')
			continue;

		const char *space = slice_find_last(slice_between(rest.ptr, colon), ' ');

		if (space && parse_time(slice_between(space + 1, colon + 1), &ns) >= 6)
			return true;
	}
	return false;
}

void last_header_fini(struct last_header *last)
{
	buf_fini(&last->line);
}

void last_header_set(struct last_header *last, struct slice line, const struct header *header)
{
	const unsigned needed = COLUMN_TIME | COLUMN_PERIOD | COLUMN_EVENT;

	last->line.len = 0;
	if ((header->columns & needed) != needed || header->payload.len || header->is_padded ||
	    header->time_ns == UNKNOWN || slice_find(header->comm, '\n'))
		return;

	struct slice before_event = slice_trim(slice_between(header->time.ptr, header->event.ptr));

	buf_add(&last->line, line);
	last->time_start = (size_t)(header->time.ptr - line.ptr);
	last->period_end = last->time_start + before_event.len;
}

bool last_header_match(const struct last_header *last, struct slice line, int64_t *time_ns,
		       uint64_t *period)
{
	const char *text = last->line.ptr;

	if (line.len != last->line.len || !line.len || memcmp(line.ptr, text, last->time_start) ||
	    memcmp(line.ptr + last->period_end, text + last->period_end,
		   line.len - last->period_end))
		return false;

	/* The event's text after them stops both scans inside the line. */
	const char *at = number_scan_seconds(line.ptr + last->time_start, time_ns);

	if (!at || at[0] != ':' || at[1] != ' ' || at >= line.ptr + last->period_end)
		return false;
	for (at++; *at == ' '; at++)
		;
	return number_scan(at, period) == line.ptr + last->period_end;
}
