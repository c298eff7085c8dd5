#include "collect/runtime/runtime_journal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/compress.h"
#include "base/file.h"
#include "base/map.h"
#include "base/number.h"
#include "import/stacks/folder.h"
#include "import/stacks/journal.h"
#include "import/stacks/source.h"

/* Reading a thread's time takes about a hundredth of this. */
#define POLL_NS_PER_THREAD NS_PER_MS

struct runtime_journal {
	pid_t pid;
	char *path, *profile_path;
	struct catalog *cat;
	struct output *output;
	struct writer *writer;
	name_id origin;
	struct map cpu_ns, comms, sleeps; /* by tid */
	int64_t last_poll_ns, next_poll_ns;
	struct pid_list threads; /* at the last poll */
	bool logs_sleep;
};

static void put(struct runtime_journal *journal, struct record rec)
{
	rec.origin = journal->origin;
	sink_put(writer_sink(journal->writer), &rec);
}

/* @sample has its time and weight, and any thread. */
static void put_sample(struct runtime_journal *journal, const char *event, struct sample sample)
{
	sample.pid = journal->pid;
	sample.event = catalog_add_event(journal->cat, slice_of(event), SLICE(UNIT_NS));
	put(journal, (struct record){ .kind = RECORD_SAMPLE, .sample = sample });
}

struct runtime_journal *runtime_journal_open(const struct session *session, pid_t pid,
					     unsigned serial, struct error *err)
{
	AUTO_FREE char *path = session_path(session, "runtime/%d-%u" JOURNAL_SUFFIX, pid, serial);

	if (!session_make_folder(session, "runtime", err))
		return NULL;

	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0) {
		error_errno(err, "%s", path);
		return NULL;
	}

	struct runtime_journal *journal = xcalloc(1, sizeof(*journal));

	journal->pid = pid;
	journal->profile_path =
		session_path(session, "runtime/%d-%u" JOURNAL_PROFILE_SUFFIX, pid, serial);
	journal->cat = catalog_new();
	journal->output = output_from_fd(fd, path);
	journal->writer = writer_new(journal->cat, journal->output, WRITER_COMPACT);
	journal->origin =
		catalog_add_name(journal->cat, catalog_name(session->log->cat, session->origin));
	journal->path = TAKE(path);
	return journal;
}

void runtime_journal_free(struct runtime_journal *journal)
{
	struct error unused; /* The stream then has no end, which its reader reports. */

	if (!journal)
		return;
	writer_finish(journal->writer, &unused);
	writer_free(journal->writer);
	output_free(journal->output);
	catalog_free(journal->cat);
	map_fini(&journal->cpu_ns);
	map_fini(&journal->comms);
	map_fini(&journal->sleeps);
	pid_list_fini(&journal->threads);
	free(journal->path);
	free(journal->profile_path);
	free(journal);
}

const char *runtime_journal_path(const struct runtime_journal *journal)
{
	return journal->path;
}

const char *runtime_journal_profile_path(const struct runtime_journal *journal)
{
	return journal->profile_path;
}

static void put_label(struct runtime_journal *journal, pid_t id, const char *key,
		      struct slice value)
{
	struct label label = { id, catalog_add_string(journal->cat, key),
			       catalog_add_name(journal->cat, value) };

	put(journal, (struct record){ .kind = RECORD_LABEL, .label = label });
}

static void put_time(struct runtime_journal *journal, pid_t id, const char *key, int64_t time_ns)
{
	char text[NUMBER_MAX_LEN];

	put_label(journal, id, key, slice_between(text, number_put_seconds(text, time_ns)));
}

void runtime_journal_start(struct runtime_journal *journal, enum runtime_kind kind,
			   unsigned rate_hz)
{
	char text[NUMBER_MAX_LEN];

	journal->logs_sleep = kind == RUNTIME_RUBY; /* py-spy skips a thread that sleeps */
	put_label(journal, journal->pid, JOURNAL_RATE,
		  slice_between(text, number_put(text, rate_hz)));
	put_time(journal, journal->pid, JOURNAL_START, clock_now_ns());
	writer_flush(journal->writer);
}

static int64_t monotonic_of(int64_t unix_ns)
{
	return unix_ns - (clock_read_ns(CLOCK_REALTIME) - clock_now_ns());
}

void runtime_journal_end(struct runtime_journal *journal)
{
	AUTO_CLOSE int fd = open(journal->profile_path, O_RDONLY | O_CLOEXEC);
	int64_t unix_ns = fd < 0 ? UNKNOWN : folder_written_at(fd);

	if (unix_ns == UNKNOWN)
		return;
	fchmod(fd, 0600);
	put_time(journal, journal->pid, JOURNAL_END, monotonic_of(unix_ns));
	writer_flush(journal->writer);
}

void runtime_journal_compress_profile(const struct runtime_journal *journal)
{
	struct error ignored;
	AUTO_CLOSE int fd = open(journal->profile_path, O_RDONLY | O_CLOEXEC);
	AUTO(output) *out = fd < 0 ? NULL : output_open(journal->profile_path, &ignored);

	if (!out)
		return;

	AUTO(compressor) *zstd = compressor_new(COMPRESSION_ZSTD, out);
	AUTO_FREE char *block = xmalloc(OUTPUT_BUFFER_SIZE);
	ssize_t got;

	while ((got = file_read_some(fd, block, OUTPUT_BUFFER_SIZE)) > 0)
		compressor_add(zstd, (struct slice){ block, (size_t)got });
	if (!got)
		compressor_finish(zstd, &ignored);
}

/* glibc registers a list in each thread's control block, so its address is near the pthread_t. */
static void put_anchor(struct runtime_journal *journal, pid_t tid)
{
	char text[NUMBER_MAX_LEN];
	void *head = NULL;
	size_t size;

	if (!syscall(SYS_get_robust_list, tid, &head, &size) && head)
		put_label(journal, tid, JOURNAL_ANCHOR,
			  slice_between(text, number_put_hex(text, (uintptr_t)head)));
}

/* How much a thread's counter has grown. A new thread may have an old one's tid. */
static int64_t advance(struct map *counters, pid_t tid, uint64_t value)
{
	uint64_t *before = map_put(counters, (uint64_t)tid);
	uint64_t growth = value < *before ? 0 : value - *before;

	*before = value;
	return (int64_t)growth;
}

/* Whether it was runnable when last asked, and has not given up the CPU of its own accord since. */
static bool has_stayed_awake(struct runtime_journal *journal, pid_t tid, struct buf *status)
{
	uint64_t *known = map_put(&journal->sleeps, (uint64_t)tid); /* + 1; 0 if it was asleep */
	uint64_t before = *known, sleeps;

	*known = 0;
	if (!number_parse(process_status(tid, SLICE("voluntary_ctxt_switches:"), status), &sleeps))
		return false;
	if (slice_search(buf_slice(status), SLICE("\nState:\tR")))
		*known = sleeps + 1;
	return before == sleeps + 1;
}

static void poll_thread(struct runtime_journal *journal, pid_t tid, struct buf *scratch)
{
	struct sample sample = SAMPLE_INIT;
	uint64_t cpu_ns, wait_ns;

	if (!process_thread_times(tid, &cpu_ns, &wait_ns))
		return;

	int64_t ran_ns = advance(&journal->cpu_ns, tid, cpu_ns);

	if (!ran_ns)
		return;

	uint64_t *comm = map_put(&journal->comms, (uint64_t)tid);

	if (!*comm && process_read(tid, "comm", scratch)) {
		*comm = catalog_add_name(journal->cat, slice_trim(buf_slice(scratch)));
		put_anchor(journal, tid);
	}
	sample.time_ns = clock_now_ns();
	sample.tid = tid;
	sample.weight = journal->last_poll_ns ? (uint64_t)ran_ns : 0;
	sample.comm = (name_id)*comm;
	put_sample(journal,
		   journal->logs_sleep && has_stayed_awake(journal, tid, scratch)
			   ? JOURNAL_AWAKE_EVENT
			   : JOURNAL_CPU_EVENT,
		   sample);
}

/* Takes over @threads. */
static void put_ends(struct runtime_journal *journal, struct pid_list *threads)
{
	SCOPED(pid_list) before = journal->threads;
	SCOPED(map) alive = { 0 };

	vec_for_each(threads, tid)
		map_put(&alive, (uint64_t)*tid);
	vec_for_each(&before, tid)
		if (*tid != journal->pid && !map_get(&alive, (uint64_t)*tid))
			put_time(journal, *tid, JOURNAL_LAST_ALIVE, journal->last_poll_ns);
	journal->threads = *threads;
}

void runtime_journal_poll(struct runtime_journal *journal)
{
	struct pid_list threads = { 0 };
	SCOPED(buf) scratch = { 0 };
	int64_t now_ns = clock_now_ns();

	if (now_ns < journal->next_poll_ns)
		return;
	process_list_threads(journal->pid, &threads);
	vec_for_each(&threads, tid)
		poll_thread(journal, *tid, &scratch);
	put_ends(journal, &threads);
	journal->last_poll_ns = now_ns;
	journal->next_poll_ns = now_ns + (int64_t)threads.len * POLL_NS_PER_THREAD;
	writer_flush(journal->writer);
}

void runtime_journal_fail(struct runtime_journal *journal, struct slice comm, struct slice reason)
{
	AUTO_FREE char *text = xasprintf("[Profiling error: %.*s]", SLICE_ARGS(reason));
	frame_id frame = catalog_add_symbol(journal->cat, slice_of(text), FRAME_ERROR);
	struct sample sample = SAMPLE_INIT;

	sample.pid = journal->pid;
	sample.event = catalog_add_perf_event(journal->cat, SLICE(EVENT_SAMPLES));
	sample.weight = 1;
	sample.stack = catalog_add_stack(journal->cat, &frame, 1);
	sample.comm = catalog_add_name(journal->cat, comm);
	put(journal, (struct record){ .kind = RECORD_SAMPLE, .sample = sample });
}
