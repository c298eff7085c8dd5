#include "import/perfdata/deferred.h"

/* A thread that stays in the kernel for this many bytes of samples is not waited for. */
#define MAX_WAITING_BYTES ((size_t)16 << 20)

struct waiting_thread {
	uint64_t cookie;
	struct buf records;
};

void deferred_fini(struct deferred *deferred)
{
	vec_for_each(&deferred->threads, thread)
		buf_fini(&thread->records);
	vec_fini(&deferred->threads);
	map_fini(&deferred->place_by_tid);
}

/* @answer may be NULL. */
static void release(struct deferred *deferred, const struct perf_events *events,
		    struct waiting_thread *thread, const struct perf_deferred *answer)
{
	bool is_answered = answer && answer->cookie == thread->cookie;

	for (struct slice rest = buf_slice(&thread->records); rest.len;) {
		struct slice bytes = slice_head(rest, perf_record_header(rest).size);
		struct perf_record sample;

		if (perf_record_decode(events, bytes, &sample) != FIT_NONE)
			deferred->release(deferred, &sample,
					  is_answered ? answer->callchain : SLICE(""));
		deferred->unanswered += !is_answered;
		rest = slice_skip(rest, bytes.len);
	}
	buf_fini(&thread->records);
}

bool deferred_hold(struct deferred *deferred, const struct perf_events *events,
		   const struct perf_record *rec)
{
	struct slice chain = rec->sample.callchain;
	size_t words = word_count(chain);

	if (likely(words < 2 || word_at(chain, words - 2) != CONTEXT_USER_DEFERRED))
		return false;

	uint64_t *place = map_put(&deferred->place_by_tid, rec->tid);

	if (!*place)
		*place = deferred->threads.len + 1;

	struct waiting_thread *thread = vec_at(&deferred->threads, *place - 1);
	uint64_t cookie = word_at(chain, words - 1);

	if (thread->cookie != cookie || thread->records.len > MAX_WAITING_BYTES)
		release(deferred, events, thread, NULL);
	thread->cookie = cookie;
	buf_add(&thread->records, perf_record_bytes(rec));
	return true;
}

void deferred_answer(struct deferred *deferred, const struct perf_events *events,
		     const struct perf_record *rec)
{
	const uint64_t *place = map_get(&deferred->place_by_tid, rec->tid);

	if (place)
		release(deferred, events, &deferred->threads.items[*place - 1],
			rec->type == TYPE_CALLCHAIN_DEFERRED ? &rec->deferred : NULL);
}

void deferred_release_all(struct deferred *deferred, const struct perf_events *events)
{
	vec_for_each(&deferred->threads, thread)
		release(deferred, events, thread, NULL);
}
