/*
 * The observer makes rounds at random gaps, so that it cannot fall into step with the program. The
 * gaps are under a millisecond, which shows every wait of that length, unless that would cost too
 * much: they grow until the observer's own CPU time is a small share, and smallest when the program
 * keeps every CPU busy or switches often. They also grow while no thread begins a wait.
 */
#include "collect/wait/observer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/file.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/punctual.h"
#include "stream/writer.h"

/* A gap is from half of the period to one and a half. */
#define SHORTEST_PERIOD_NS (600 * NS_PER_US)
#define LONGEST_PERIOD_NS NS_PER_SECOND
#define LONGEST_QUIET_PERIOD_NS (10 * NS_PER_MS)
#define PERIODS_PER_QUIET 128

/*
 * The share of one CPU that rounds may take: at most, when the program has every CPU busy, and when
 * it switches so often that the log already costs it something.
 */
#define IDLE_SHARE 0.10
#define BUSY_SHARE 0.01
#define SWITCHING_SHARE 0.005
#define MANY_SWITCHES 50000 /* a second */

#define COST_MEMORY_ROUNDS 4
#define MOST_COST_JUMP 4 /* one dear round, as when a pool starts, says little of the next */
#define SAVINGS_NS (500 * NS_PER_MS) /* the time whose share it may save for a burst */

/* After a stall, one snapshot would otherwise stand for all of it. */
#define MOST_PERIODS_IN_GAP 4

#define SWEEP_GAP_NS (100 * NS_PER_MS)
#define DEFAULT_ROTATE_BYTES ((uint64_t)64 << 20)

/* The numbered streams. Each is whole by itself, and locked while it may still be written. */
struct wait_files {
	struct sink sink;
	char *folder;
	unsigned count;
	uint64_t rotate_bytes;
	struct output *out;
	struct writer *writer;
	bool has_failed;
	struct error failure;
};

struct observer {
	struct wait_files files;
	struct threads threads;
	struct tracker *tracker;

	pthread_t thread;
	bool is_running;
	sem_t stop;
	pthread_mutex_t notes_lock;
	struct buf notes;

	int cpus;
	double round_cost_ns, share, saved_ns;
	int64_t reading_ns; /* CPU time spent on the log, which fewer rounds would not save */
	unsigned short random_state[3];
};

static void put_record(struct sink *sink, const struct record *rec)
{
	struct wait_files *files = CONTAINER_OF(sink, struct wait_files, sink);

	if (files->writer)
		sink_put(writer_sink(files->writer), rec);
}

static void close_file(struct wait_files *files)
{
	if (files->writer && !writer_finish(files->writer, &files->failure))
		files->has_failed = true;
	writer_free(TAKE(files->writer));
	output_free(TAKE(files->out));
}

static bool open_next_file(struct wait_files *files)
{
	AUTO_FREE char *path = xasprintf("%s/%06u.pp", files->folder, ++files->count);
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0) {
		files->has_failed = true;
		return error_errno(&files->failure, "cannot write %s", path);
	}
	flock(fd, LOCK_EX);
	files->out = output_from_fd(fd, path);
	files->writer = writer_new(files->sink.cat, files->out, WRITER_COMPACT);
	return true;
}

static void flush_files(struct wait_files *files)
{
	if (!files->writer)
		return;
	writer_flush(files->writer);
	if ((uint64_t)lseek(files->out->fd, 0, SEEK_CUR) < files->rotate_bytes)
		return;
	close_file(files);
	open_next_file(files);
}

static void pass_notes_on(struct observer *observer)
{
	pthread_mutex_lock(&observer->notes_lock);
	buf_add(&observer->notes, buf_slice(&observer->threads.notes));
	pthread_mutex_unlock(&observer->notes_lock);
	observer->threads.notes.len = 0;
}

void observer_take_notes(struct observer *observer, struct buf *to)
{
	pthread_mutex_lock(&observer->notes_lock);
	buf_add(to, buf_slice(&observer->notes));
	observer->notes.len = 0;
	pthread_mutex_unlock(&observer->notes_lock);
}

/* It falls from IDLE_SHARE to @least as @pressure rises to 1. */
static double share_at(double pressure, double least)
{
	return least / MIN(MAX(pressure, least / IDLE_SHARE), 1);
}

static void sweep(struct observer *observer, int64_t now_ns, int64_t elapsed_ns)
{
	struct threads *threads = &observer->threads;
	double load = (double)threads->demand_ns / (double)elapsed_ns / observer->cpus;
	double switching =
		(double)threads->switches * NS_PER_SECOND / (double)elapsed_ns / MANY_SWITCHES;

	observer->share = MIN(share_at(load, BUSY_SHARE), share_at(switching, SWITCHING_SHARE));
	threads->demand_ns = threads->switches = 0;
	threads_sweep(threads, now_ns);
	flush_files(&observer->files);
	pass_notes_on(observer);
}

/* The observer saves up what it does not use of its share, and slows down as its savings run out.
 */
static int64_t affordable_period_ns(struct observer *observer, int64_t elapsed_ns, int64_t cost_ns)
{
	double most_ns = observer->share * SAVINGS_NS;
	double saved_ns =
		observer->saved_ns + observer->share * (double)elapsed_ns - (double)cost_ns;

	observer->saved_ns = MAX(-most_ns, MIN(saved_ns, most_ns));
	observer->round_cost_ns += (MIN((double)cost_ns, MOST_COST_JUMP * observer->round_cost_ns) -
				    observer->round_cost_ns) /
				   COST_MEMORY_ROUNDS;
	return (int64_t)(observer->round_cost_ns / observer->share *
			 (1 - observer->saved_ns / most_ns));
}

static int64_t choose_period_ns(struct observer *observer, int64_t now_ns, int64_t elapsed_ns,
				int64_t cost_ns)
{
	int64_t quiet_ns = (now_ns - observer->threads.active_ns) / PERIODS_PER_QUIET;
	int64_t affordable_ns = affordable_period_ns(observer, elapsed_ns, cost_ns);

	quiet_ns = MIN(quiet_ns, LONGEST_QUIET_PERIOD_NS);
	return MAX(SHORTEST_PERIOD_NS, MAX(MIN(affordable_ns, LONGEST_PERIOD_NS), quiet_ns));
}

static void read_log(struct observer *observer)
{
	if (!observer->tracker->read_log)
		return;
	observer->reading_ns -= clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	observer->tracker->read_log(observer->tracker);
	observer->reading_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* Returns false once it is told to stop. */
static bool sleep_until(struct observer *observer, int64_t deadline_ns)
{
	for (;;) {
		int64_t now_ns = clock_now_ns();
		int64_t wake_ns =
			now_ns + MIN(deadline_ns - now_ns, observer->tracker->patience_ns);

		if (!sem_clockwait(
			    &observer->stop, CLOCK_MONOTONIC,
			    &(struct timespec){ wake_ns / NS_PER_SECOND, wake_ns % NS_PER_SECOND }))
			return false;
		read_log(observer);
		if (wake_ns == deadline_ns)
			return true;
	}
}

static void *observe(void *argument)
{
	struct observer *observer = argument;
	struct threads *threads = &observer->threads;
	int64_t last_round_ns = clock_now_ns(), swept_ns = last_round_ns, used_ns = 0, next_ns;

	/* With slack, the kernel would wake this thread together with the program's own timers. */
	prctl(PR_SET_TIMERSLACK, 1);
	ask_for_prompt_wakeups();
	do {
		int64_t round_ns = clock_now_ns(), used_before_ns = used_ns;
		int64_t gap_ns = round_ns - last_round_ns;

		threads->gap_ns = (uint64_t)MIN(gap_ns, MOST_PERIODS_IN_GAP * threads->period_ns);
		last_round_ns = round_ns;

		int64_t known_ns = observer->tracker->make_round(observer->tracker, false);

		if (known_ns - swept_ns >= SWEEP_GAP_NS) {
			sweep(observer, known_ns, known_ns - swept_ns);
			swept_ns = known_ns;
		}
		used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - observer->reading_ns;
		threads->period_ns =
			choose_period_ns(observer, known_ns, gap_ns, used_ns - used_before_ns);
		next_ns = round_ns + (int64_t)((0.5 + erand48(observer->random_state)) *
					       (double)threads->period_ns);
	} while (sleep_until(observer, next_ns));
	return NULL;
}

static uint64_t rotate_bytes(void)
{
	const char *text = getenv("PERFPIPE_ROTATE_BYTES");
	uint64_t bytes;

	return text && number_parse(slice_of(text), &bytes) && bytes ? bytes : DEFAULT_ROTATE_BYTES;
}

static int count_cpus(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof(allowed), &allowed) ? CPU_SETSIZE : CPU_COUNT(&allowed);
}

struct observer *observer_start(const char *folder, const struct tracked *tracked,
				struct error *err)
{
	AUTO(observer) *observer = xcalloc(1, sizeof(*observer));
	struct threads *threads = &observer->threads;
	int64_t now_ns = clock_now_ns();

	observer->files = (struct wait_files){ .sink = { .cat = catalog_new(), .put = put_record },
					       .folder = xstrdup(folder),
					       .rotate_bytes = rotate_bytes() };
	observer->cpus = count_cpus();
	observer->share = IDLE_SHARE;
	observer->round_cost_ns = IDLE_SHARE * SHORTEST_PERIOD_NS;
	observer->saved_ns = IDLE_SHARE * SAVINGS_NS;
	memcpy(observer->random_state, &now_ns, sizeof(observer->random_state));
	sem_init(&observer->stop, 0, 0);
	pthread_mutex_init(&observer->notes_lock, NULL);
	threads_init(threads, &observer->files.sink);
	threads->period_ns = SHORTEST_PERIOD_NS;
	threads->active_ns = now_ns;
	if (!open_next_file(&observer->files)) {
		*err = observer->files.failure;
		return NULL;
	}
	observer->tracker =
		tracker_by_switches(threads, tracked) ?: tracker_by_polling(threads, tracked);
	if (!observer->tracker) {
		error_set(err, "the kernel gives neither perf events nor /proc/PID/schedstat");
		return NULL;
	}
	errno = pthread_create(&observer->thread, NULL, observe, observer);
	observer->is_running = !errno;
	if (!observer->is_running) {
		error_errno(err, "cannot start a thread");
		return NULL;
	}
	return TAKE(observer);
}

static void end_recording(struct observer *observer)
{
	if (observer->is_running) {
		sem_post(&observer->stop);
		pthread_join(observer->thread, NULL);
		observer->is_running = false;
	}
	if (observer->tracker) {
		int64_t end_ns = observer->tracker->make_round(observer->tracker, true);

		vec_for_each(&observer->threads.list, thread)
			if ((*thread)->state != THREAD_ENDED)
				thread_end(&observer->threads, *thread, end_ns);
		observer->tracker->free(observer->tracker);
		observer->tracker = NULL;
	}
	close_file(&observer->files);
	pass_notes_on(observer);
}

bool observer_stop(struct observer *observer, struct error *err)
{
	end_recording(observer);
	*err = observer->files.failure;
	return !observer->files.has_failed;
}

void observer_free(struct observer *observer)
{
	if (!observer)
		return;
	end_recording(observer);
	threads_fini(&observer->threads);
	catalog_free(observer->files.sink.cat);
	free(observer->files.folder);
	buf_fini(&observer->notes);
	free(observer);
}
