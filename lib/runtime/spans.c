#include "runtime/spans.h"

#include "runtime/thread_log.h"

/* How many samples a thread may be ahead of its time before the excess is forgiven. */
#define MAX_DEBT_SAMPLES 8

struct meter {
	struct sink *sink;
	struct record rec;
	int64_t period_ns;
	int64_t *unspent_ns; /* the thread's time that no sample stands for yet */
	bool owes_sighting;
};

/* Carrying the remainder over keeps a thread's total true however short its spans are. */
static void meter_add(struct meter *meter, int64_t time_ns, int64_t used_ns)
{
	struct sample *sample = &meter->rec.sample;
	int64_t available_ns = *meter->unspent_ns + used_ns;
	int64_t count = MAX(available_ns / meter->period_ns, (int64_t)meter->owes_sighting);

	*meter->unspent_ns =
		MAX(available_ns - count * meter->period_ns, -MAX_DEBT_SAMPLES * meter->period_ns);
	meter->owes_sighting = false;
	if (!count)
		return;
	sample->time_ns = time_ns;
	sample->count = (uint64_t)count;
	sample->weight = (uint64_t)(count * meter->period_ns);
	sink_put(meter->sink, &meter->rec);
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

void spans_put(const struct span_list *spans, int64_t zero_ns, const struct source *source,
	       name_id origin, struct sink *sink)
{
	SCOPED(map) unspent = { 0 };
	struct meter meter = {
		.sink = sink,
		.rec = { .kind = RECORD_SAMPLE, .origin = origin, .sample = SAMPLE_INIT },
		.period_ns = source->period_ns ?: DEFAULT_PERIOD_NS,
	};
	struct sample *sample = &meter.rec.sample;

	sample->event = catalog_add_perf_event(sink->cat, SLICE(EVENT_CPU_CLOCK));
	vec_for_each(spans, span) {
		int64_t start_ns = zero_ns + span->start_ns;
		const struct logged_thread *thread =
			thread_log_find(source->threads, span->pthread, span->tid, start_ns);

		sample->pid = span->pid == UNKNOWN ? source->pid : span->pid;
		sample->tid = thread ? thread->tid : span->tid;
		sample->comm = thread ? thread->comm : span->comm;
		sample->stack = span->stack;
		meter.unspent_ns =
			(int64_t *)map_put(&unspent, span->pthread ^ (uint64_t)span->pid);
		meter.owes_sighting = true;
		if (thread)
			meter_add_bursts(&meter, thread, start_ns, zero_ns + span->end_ns);
		/* A thread that the log missed did not live long. */
		if (meter.owes_sighting)
			meter_add(&meter, start_ns,
				  source->threads ? 0 : span->end_ns - span->start_ns);
	}
}
