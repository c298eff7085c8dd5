#include "import/stacks/thread_log.h"

#include "base/bisect.h"
#include "base/number.h"
#include "import/stacks/journal.h"
#include "import/stacks/source.h"

/* A pthread_t points to the thread's control block, which in glibc is smaller than this. */
#define CONTROL_BLOCK_SIZE 4096

void thread_log_fini(struct thread_log *log)
{
	vec_for_each(&log->threads, thread)
		vec_fini(&thread->bursts);
	vec_fini(&log->threads);
	map_fini(&log->by_tid);
}

static struct logged_thread *thread_of(struct thread_log *log, int64_t tid)
{
	uint64_t *place = map_put(&log->by_tid, (uint64_t)tid);

	if (!*place) {
		vec_push(&log->threads, (struct logged_thread){ .tid = tid,
								.born_by_ns = INT64_MIN,
								.alive_until_ns = INT64_MAX });
		*place = log->threads.len;
	}
	return &log->threads.items[*place - 1];
}

void thread_log_set_anchor(struct thread_log *log, int64_t tid, uint64_t anchor)
{
	thread_of(log, tid)->anchor = anchor;
}

void thread_log_set_end(struct thread_log *log, int64_t tid, int64_t last_alive_ns)
{
	thread_of(log, tid)->alive_until_ns = last_alive_ns;
}

void thread_log_add_cpu(struct thread_log *log, const struct sample *sample, bool is_awake)
{
	if (!time_is_sane(sample->time_ns) || sample->weight > MAX_TIME_NS)
		return;

	struct logged_thread *thread = thread_of(log, sample->tid);
	struct cpu_burst burst = { .end_ns = sample->time_ns,
				   .cpu_ns = (int64_t)sample->weight,
				   .is_awake = is_awake };

	/* A poll that finds nothing new is not logged, so the last one may be long ago. */
	burst.start_ns = burst.end_ns - MAX(burst.cpu_ns, JOURNAL_POLL_NS);
	if (thread->bursts.len) {
		const struct cpu_burst *last = &thread->bursts.items[thread->bursts.len - 1];

		burst.start_ns = MAX(burst.start_ns, last->end_ns);
	} else if (burst.cpu_ns && sample->tid != sample->pid) {
		/* Those that the first poll finds have no weight. */
		thread->born_by_ns = burst.end_ns - burst.cpu_ns;
	}
	thread->comm = sample->comm;
	if (burst.start_ns < burst.end_ns)
		vec_push(&thread->bursts, burst);
}

static bool has_pthread(const struct logged_thread *thread, uint64_t pthread)
{
	return pthread && thread->anchor - pthread < CONTROL_BLOCK_SIZE;
}

/* A thread that waited for a CPU is older than its CPU time says, but not than the poll before. */
static bool lived_in(const struct logged_thread *thread, int64_t start_ns, int64_t end_ns)
{
	const struct cpu_burst *first = thread->bursts.len ? thread->bursts.items : NULL;

	if (start_ns > thread->alive_until_ns)
		return false;
	return thread->born_by_ns <= start_ns ||
	       (first && first->start_ns - JOURNAL_POLL_NS <= start_ns && first->end_ns <= end_ns);
}

const struct logged_thread *thread_log_find(const struct thread_log *log, uint64_t pthread,
					    int64_t tid, int64_t start_ns, int64_t end_ns)
{
	if (!log)
		return NULL;

	const uint64_t *place = map_get(&log->by_tid, (uint64_t)tid);
	const struct logged_thread *by_tid = place ? &log->threads.items[*place - 1] : NULL;

	/* In a container the profiler's tid is not perf's, and may even be another thread's. */
	if (by_tid && has_pthread(by_tid, pthread))
		return by_tid;
	/* glibc gives an ended thread's block to a later one, which a poll may miss. */
	vec_for_each(&log->threads, thread)
		if (has_pthread(thread, pthread) && lived_in(thread, start_ns, end_ns))
			return thread;
	return by_tid;
}

size_t logged_thread_seek(const struct logged_thread *thread, int64_t time_ns)
{
	return vec_bisect(&thread->bursts, burst, burst->end_ns <= time_ns);
}

const struct cpu_burst *logged_thread_burst(const struct logged_thread *thread, int64_t time_ns)
{
	size_t index = logged_thread_seek(thread, time_ns);
	const struct cpu_burst *burst =
		index < thread->bursts.len ? &thread->bursts.items[index] : NULL;

	return burst && burst->start_ns <= time_ns ? burst : NULL;
}
