#include "import/stacks/fairness.h"

/* The CPU time that two sightings can share between them, with none of it far from both. */
#define LONGEST_GAP_NS (100 * NS_PER_MS)

/*
 * A sighting is dated at the end of its look. If it is dated later, the profiler was preempted, or
 * it was behind and looked again without a sleep. Either is then in doubt.
 */
#define PROMPT_NOTE_NS (200 * NS_PER_US)

static void add_sightings(struct span_list *to, struct span span, const struct look_list *looks)
{
	const struct look *first = looks_find(looks, span.start_ns, PROMPT_NOTE_NS);
	const struct look *ending = looks_find(looks, span.end_ns, LOOK_LATE_NOTE_NS);
	stack_id seen = span.stack;
	size_t end = ending ? (size_t)(ending - looks->items) : looks_started(looks, span.end_ns);

	/* On a full machine a look can be missed, or be noted together with the next. */
	if (!first || (span.start_ns < span.end_ns &&
		       first == looks_find(looks, span.end_ns, PROMPT_NOTE_NS)))
		span.view = VIEW_ABSENT;
	else
		span.view = logged_thread_view(span.thread, first);
	vec_push(to, span);

	/* py-spy skips a thread that it finds idle, which can then seem to have its last stack. */
	bool runs_in_bursts = span.view == VIEW_SWITCHING || span.view == VIEW_ABSENT;

	for (size_t i = looks_started(looks, span.start_ns); i < end; i++) {
		span.start_ns = looks->items[i].end_ns;
		span.view = logged_thread_view(span.thread, &looks->items[i]);
		/* After its last poll it may have ended or called exec, and seem to run. */
		if (logged_thread_seek(span.thread, span.start_ns) == span.thread->bursts.len)
			break;
		span.stack = looks->items[i].has_failed ? span.if_failed : seen;
		if (span.view == VIEW_RUNNING || (span.view == VIEW_SWITCHING && runs_in_bursts)) {
			runs_in_bursts = span.view == VIEW_SWITCHING;
			to->items[to->len - 1].end_ns = span.start_ns;
			vec_push(to, span);
		}
	}
}

static int64_t cpu_between(const struct span *span, int64_t end_ns)
{
	return logged_thread_cpu_ns(span->thread, end_ns) -
	       logged_thread_cpu_ns(span->thread, span->start_ns);
}

static size_t next_counted(const struct span_list *thread, size_t index)
{
	while (index < thread->len && thread->items[index].kind == SPAN_PASSED_OVER)
		index++;
	return index;
}

/* Where the gap ends that comes before item @next. */
static int64_t gap_end_ns(const struct span_list *thread, size_t next)
{
	return next < thread->len ? thread->items[next].start_ns : thread->items[next - 1].end_ns;
}

static bool is_bridged(const struct span_list *thread, size_t first, size_t next)
{
	int64_t ends = (first > 0) + (next < thread->len);
	int64_t gap_ns =
		cpu_between(&thread->items[first ? first - 1 : 0], gap_end_ns(thread, next));

	return ends && gap_ns <= ends * LONGEST_GAP_NS / 2;
}

/* For a sighting at which the switches do not show the thread running. */
static enum span_kind kind_in_doubt(const struct span *span)
{
	return span->may_be_asleep && !logged_thread_was_busy(span->thread, span->start_ns)
		       ? SPAN_PASSED_OVER
		       : SPAN_STAY;
}

static void fill_gaps(struct span_list *thread)
{
	for (size_t first = 0, next; first < thread->len; first = next + 1) {
		next = next_counted(thread, first);
		if (first == next || is_bridged(thread, first, next))
			continue;
		for (size_t i = first; i < next; i++)
			thread->items[i].kind = kind_in_doubt(&thread->items[i]);
	}
}

static void judge_thread(struct span_list *thread)
{
	vec_for_each(thread, span) {
		if (span->view == VIEW_UNKNOWN)
			span->kind = kind_in_doubt(span);
		else
			span->kind = span->view == VIEW_ABSENT ? SPAN_PASSED_OVER : SPAN_MOMENT;
	}
	fill_gaps(thread);
	for (size_t i = next_counted(thread, 0), next; i < thread->len; i = next) {
		struct span *span = &thread->items[i];

		next = next_counted(thread, i + 1);
		if (cpu_between(span, gap_end_ns(thread, next)) <= LONGEST_GAP_NS)
			span->end_ns = gap_end_ns(thread, next);
		else
			span->kind = SPAN_STAY;
	}
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return COMPARE((uintptr_t)a->thread, (uintptr_t)b->thread) ?:
	       COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->stack, b->stack);
}

void fairness_judge(struct span_list *spans, const struct look_list *looks)
{
	struct span_list all = { 0 };

	vec_for_each(spans, span) {
		if (span->thread)
			add_sightings(&all, *span, looks);
		else
			vec_push(&all, *span);
	}
	vec_fini(spans);
	*spans = all;
	vec_sort(spans, compare_spans);
	for (size_t done = 0; done < spans->len;) {
		struct span_list thread = { .items = &spans->items[done] };

		for (; done < spans->len && spans->items[done].thread == thread.items->thread;
		     done++)
			thread.len++;
		if (thread.items->thread)
			judge_thread(&thread);
	}
}
