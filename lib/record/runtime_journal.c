#include "record/runtime_journal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/compress.h"
#include "base/file.h"
#include "base/map.h"
#include "base/number.h"
#include "runtime/folder.h"
#include "runtime/journal.h"
#include "runtime/source.h"

/* Reading a thread's time takes about a hundredth of this. */
#define POLL_NS_PER_THREAD NS_PER_MS

struct runtime_journal {
	pid_t pid;
	char *path, *profile_path;
	struct catalog *cat;
	struct output *output;
	struct writer *writer;
	name_id origin;
	struct map cpu_ns, comms; /* by tid */
	int64_t next_poll_ns;
};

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

static void put(struct runtime_journal *journal, struct record rec)
{
	rec.origin = journal->origin;
	sink_put(writer_sink(journal->writer), &rec);
}

/* The value runs from @text up to @end. */
static void put_label(struct runtime_journal *journal, pid_t id, const char *key, const char *text,
		      const char *end)
{
	struct label label = { id, catalog_add_string(journal->cat, key),
			       catalog_add_name(journal->cat, slice_between(text, end)) };

	put(journal, (struct record){ .kind = RECORD_LABEL, .label = label });
}

void runtime_journal_start(struct runtime_journal *journal, unsigned rate_hz)
{
	char text[NUMBER_MAX_LEN];

	put_label(journal, journal->pid, JOURNAL_RATE, text, number_put(text, rate_hz));
	put_label(journal, journal->pid, JOURNAL_START, text,
		  number_put_seconds(text, clock_now_ns()));
	writer_flush(journal->writer);
}

void runtime_journal_end(struct runtime_journal *journal)
{
	AUTO_CLOSE int fd = open(journal->profile_path, O_RDONLY | O_CLOEXEC);
	int64_t unix_ns = fd < 0 ? UNKNOWN : folder_written_at(fd);
	int64_t offset_ns = clock_read_ns(CLOCK_REALTIME) - clock_now_ns();
	char text[NUMBER_MAX_LEN];

	if (unix_ns == UNKNOWN)
		return;
	fchmod(fd, 0600);
	put_label(journal, journal->pid, JOURNAL_END, text,
		  number_put_seconds(text, unix_ns - offset_ns));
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
		put_label(journal, tid, JOURNAL_ANCHOR, text,
			  number_put_hex(text, (uintptr_t)head));
}

static void poll_thread(struct runtime_journal *journal, pid_t tid, bool is_first_poll,
			struct buf *scratch)
{
	struct sample sample = SAMPLE_INIT;
	struct slice rest, field;
	uint64_t cpu_ns;

	if (!process_read(tid, "schedstat", scratch))
		return;
	rest = buf_slice(scratch);
	if (!slice_split(&rest, ' ', &field) || !number_parse(field, &cpu_ns))
		return;

	uint64_t *before_ns = map_put(&journal->cpu_ns, (uint64_t)tid);
	uint64_t *comm = map_put(&journal->comms, (uint64_t)tid);

	if (cpu_ns == *before_ns)
		return;
	if (!*comm && process_read(tid, "comm", scratch)) {
		*comm = catalog_add_name(journal->cat, slice_trim(buf_slice(scratch)));
		put_anchor(journal, tid);
	}
	sample.time_ns = clock_now_ns();
	sample.pid = journal->pid;
	sample.tid = tid;
	sample.event = catalog_add_event(journal->cat, SLICE(JOURNAL_CPU_EVENT), SLICE(UNIT_NS));
	sample.weight = is_first_poll || cpu_ns < *before_ns ? 0 : cpu_ns - *before_ns;
	sample.comm = (name_id)*comm;
	*before_ns = cpu_ns;
	put(journal, (struct record){ .kind = RECORD_SAMPLE, .sample = sample });
}

void runtime_journal_poll(struct runtime_journal *journal)
{
	SCOPED(pid_list) threads = { 0 };
	SCOPED(buf) scratch = { 0 };
	int64_t now_ns = clock_now_ns();

	if (now_ns < journal->next_poll_ns)
		return;
	process_list_threads(journal->pid, &threads);
	vec_for_each(&threads, tid)
		poll_thread(journal, *tid, !journal->next_poll_ns, &scratch);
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
