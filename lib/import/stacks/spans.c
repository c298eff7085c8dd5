#include "import/stacks/spans.h"

#include "import/stacks/fairness.h"

/* How many samples a thread may be ahead of its time before the excess is forgiven. */
#define MAX_DEBT_SAMPLES 8

struct meter {
	struct sink *sink;
	struct record rec;
	int64_t period_ns;
	int64_t *unspent_ns; /* the thread's time that no sample stands for yet */
	bool owes_sighting;
};

static void meter_put(struct meter *meter, int64_t time_ns, int64_t count, int64_t weight_ns)
{
	meter->rec.sample.time_ns = time_ns;
	meter->rec.sample.count = (uint64_t)count;
	meter->rec.sample.weight = (uint64_t)weight_ns;
	sink_put(meter->sink, &meter->rec);
}

/* Carrying the remainder over keeps a thread's total true however short its spans are. */
static void meter_add(struct meter *meter, int64_t time_ns, int64_t used_ns)
{
	int64_t available_ns = *meter->unspent_ns + used_ns;
	int64_t count = MAX(available_ns / meter->period_ns, (int64_t)meter->owes_sighting);

	*meter->unspent_ns =
		MAX(available_ns - count * meter->period_ns, -MAX_DEBT_SAMPLES * meter->period_ns);
	meter->owes_sighting = false;
	if (count)
		meter_put(meter, time_ns, count, count * meter->period_ns);
}

static void meter_add_bursts(struct meter *meter, const struct logged_thread *thread,
			     int64_t start_ns, int64_t end_ns)
{
	for (size_t i = logged_thread_seek(thread, start_ns); i < thread->bursts.len; i++) {
		const struct cpu_burst *burst = &thread->bursts.items[i];
		int64_t from_ns = MAX(start_ns, burst->start_ns);
		int64_t overlap_ns = MIN(end_ns, burst->end_ns) - from_ns;

		if (overlap_ns <= 0)
			break;

		double share = (double)overlap_ns / (double)(burst->end_ns - burst->start_ns);

		meter_add(meter, meter->owes_sighting ? start_ns : from_ns,
			  (int64_t)(share * (double)burst->cpu_ns));
	}
}

static void meter_add_stay(struct meter *meter, const struct span *span, bool has_log)
{
	meter->owes_sighting = true;
	if (span->thread)
		meter_add_bursts(meter, span->thread, span->start_ns, span->end_ns);
	/* A thread that the log missed did not live long. */
	if (meter->owes_sighting)
		meter_add(meter, span->start_ns, has_log ? 0 : span->end_ns - span->start_ns);
}

static int64_t weight_of_moment(const struct span *span, int64_t period_ns)
{
	const struct logged_thread *thread = span->thread;

	/* Nothing says what came after the last sighting, or after the thread's last poll. */
	if (span->end_ns == span->start_ns ||
	    logged_thread_seek(thread, span->start_ns) == thread->bursts.len)
		return period_ns;
	return MAX(1, logged_thread_cpu_ns(thread, span->end_ns) -
			      logged_thread_cpu_ns(thread, span->start_ns));
}

/* It is code that makes many calls that cannot be read, so the deeper neighbour is the likelier. */
static void guess_failed_stacks(struct span_list *spans, const struct catalog *cat)
{
	SCOPED(map) next_stacks = { 0 };

	for (size_t i = spans->len; i--;) {
		struct span *span = &spans->items[i];
		uint64_t *next = map_put(&next_stacks, span->pthread);
		bool is_deeper = catalog_stack(cat, (stack_id)*next).depth >
				 catalog_stack(cat, span->stack).depth;

		span->if_failed = is_deeper ? (stack_id)*next : span->stack;
		*next = span->stack;
	}
}

void spans_put(struct span_list *spans, const struct source *source, name_id origin,
	       struct sink *sink)
{
	const struct thread_log *log = source->threads;
	SCOPED(map) unspent = { 0 };
	struct meter meter = {
		.sink = sink,
		.rec = { .kind = RECORD_SAMPLE, .origin = origin, .sample = SAMPLE_INIT },
		.period_ns = source->period_ns ?: DEFAULT_PERIOD_NS,
	};
	struct sample *sample = &meter.rec.sample;

	vec_for_each(spans, span)
		span->thread = thread_log_find(log, span->pthread, span->tid, span->start_ns,
					       span->end_ns);
	if (log && log->looks.len) {
		guess_failed_stacks(spans, sink->cat);
		fairness_judge(spans, &log->looks);
	}
	sample->event = catalog_add_perf_event(sink->cat, SLICE(EVENT_CPU_CLOCK));
	vec_for_each(spans, span) {
		sample->pid = span->pid == UNKNOWN ? source->pid : span->pid;
		sample->tid = span->thread ? span->thread->tid : span->tid;
		sample->comm = span->thread ? span->thread->comm : span->comm;
		sample->stack = span->stack;
		meter.unspent_ns =
			(int64_t *)map_put(&unspent, span->pthread ^ (uint64_t)span->pid);
		if (span->kind == SPAN_STAY || !span->thread)
			meter_add_stay(&meter, span, log);
		else if (span->kind == SPAN_MOMENT)
			meter_put(&meter, span->start_ns, 1,
				  weight_of_moment(span, meter.period_ns));
		else
			meter_put(&meter, span->start_ns, 1, 0);
	}
}
