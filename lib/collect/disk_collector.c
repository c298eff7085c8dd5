#include "collect/disk_collector.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>

#include "base/clock.h"
#include "base/install.h"
#include "join/totals/compact.h"
#include "recording/directory.h"
#include "supervise/child.h"

#define SOURCE "perfrec"

/* A report takes several times the space of its recording, and the job needs its own. */
#define DEFAULT_SHARE_OF_FREE 8
#define SMALLEST_DEFAULT_BYTES ((uint64_t)64 << 20)

#define FILES_IN_LIMIT 16
#define USUAL_FILE_BYTES ((uint64_t)64 << 20)

#define SHORTEST_GAP_NS (200 * NS_PER_MS)
#define GAP_PER_MEASUREMENT 100 /* so that a folder of many files costs 1% of a core */
#define GAP_PER_FUTILE_FOLD 4	/* where the limit is too small to be kept */
#define GAP_AFTER_FAILURE_NS (10 * NS_PER_SECOND)
#define LAST_COMPACTION_TIMEOUT_NS (3600 * NS_PER_SECOND)

struct disk_collector {
	struct collector base;
	uint64_t max_bytes;
	struct child *compactor;
	int64_t next_check_ns, started_ns;
	bool has_told_of_totals, has_told_of_failure;
};

static void tell_of_failure(struct disk_collector *self, const char *why)
{
	self->next_check_ns = clock_now_ns() + GAP_AFTER_FAILURE_NS;
	if (!self->has_told_of_failure)
		session_note(self->base.session, SOURCE,
			     "the recording may outgrow its limit on disk: compact %s", why);
	self->has_told_of_failure = true;
}

static void start_compactor(struct disk_collector *self, bool has_ended)
{
	AUTO_FREE char *program = install_path("libexec/perfpipe/compact");
	AUTO_FREE char *limit = xasprintf("--max-disk=%" PRIu64, self->max_bytes);
	const char *argv[] = { program, limit, self->base.session->dir,
			       has_ended ? "--ended" : NULL, NULL };
	struct error err;

	self->started_ns = clock_now_ns();
	self->compactor =
		child_start(self->base.session,
			    &(struct child_spec){ .argv = argv, .orphan_signal = SIGTERM }, &err);
	if (!self->compactor)
		tell_of_failure(self, err.message);
}

static void collect_compactor(struct disk_collector *self)
{
	AUTO(child) *compactor = TAKE(self->compactor);
	struct session *session = self->base.session;
	SCOPED(buf) why = { 0 };

	if (recording_size(session->dir) > compact_threshold(self->max_bytes))
		self->next_check_ns = clock_now_ns() +
				      MIN(GAP_PER_FUTILE_FOLD * (clock_now_ns() - self->started_ns),
					  GAP_AFTER_FAILURE_NS);
	if (!child_succeeded(compactor)) {
		child_describe_end(compactor, &why);
		tell_of_failure(self, buf_string(&why));
	}
	if (self->has_told_of_totals || !recording_has(session->dir, RECORDING_TOTALS))
		return;
	self->has_told_of_totals = session->has_other_samples = true;
	session_note(
		session, SOURCE,
		"to stay within %.1f MiB on disk (--max-disk), the older part is kept as totals "
		"by stack and minute",
		(double)self->max_bytes / (1 << 20));
}

static void disk_step(struct collector *base)
{
	struct disk_collector *self = CONTAINER_OF(base, struct disk_collector, base);
	int64_t now_ns = clock_now_ns();

	if (self->compactor && self->compactor->ended)
		collect_compactor(self);
	if (self->compactor || now_ns < self->next_check_ns)
		return;

	bool is_due = recording_size(base->session->dir) > compact_threshold(self->max_bytes);

	self->next_check_ns =
		now_ns + MAX(SHORTEST_GAP_NS, GAP_PER_MEASUREMENT * (clock_now_ns() - now_ns));
	if (is_due)
		start_compactor(self, false);
}

static void finish_compactor(struct disk_collector *self)
{
	if (self->compactor && child_wait(self->compactor, LAST_COMPACTION_TIMEOUT_NS))
		collect_compactor(self);
	child_free(TAKE(self->compactor));
}

/* Only now are the others' files all closed, and can the holes be taken out of the perf maps. */
static void disk_free(struct collector *base)
{
	struct disk_collector *self = CONTAINER_OF(base, struct disk_collector, base);

	finish_compactor(self);
	if (base->state == COLLECTOR_DONE &&
	    (self->has_told_of_totals || recording_size(base->session->dir) > self->max_bytes)) {
		start_compactor(self, true);
		finish_compactor(self);
	}

	AUTO_FREE char *lock = session_path(base->session, RECORDING_LOCK);

	unlink(lock);
	free(self);
}

static const struct collector_ops disk_ops = {
	.name = "disk",
	.is_auxiliary = true,
	.step = disk_step,
	.free = disk_free,
};

static uint64_t default_limit(const char *dir)
{
	uint64_t bytes = directory_free_bytes(dir) / DEFAULT_SHARE_OF_FREE;

	return bytes < SMALLEST_DEFAULT_BYTES ? 0 : bytes;
}

struct collector *disk_collector_new(struct session *session)
{
	uint64_t max_bytes = session->options->max_disk_bytes ?: default_limit(session->dir);

	if (!max_bytes)
		return NULL;

	struct disk_collector *self = xmalloc(sizeof(*self));
	AUTO_FREE char *lock = session_path(session, RECORDING_LOCK);

	*self = (struct disk_collector){ .base = { .ops = &disk_ops, .session = session },
					 .max_bytes = max_bytes };
	close(open(lock, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
	session->max_file_bytes = MAX(max_bytes / FILES_IN_LIMIT, 1);
	if (session->max_file_bytes < USUAL_FILE_BYTES) {
		AUTO_FREE char *size = xasprintf("%" PRIu64, session->max_file_bytes);

		setenv("PERFPIPE_ROTATE_BYTES", size, true);
	}
	return &self->base;
}
