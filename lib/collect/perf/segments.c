#include "collect/perf/segments.h"

#include <sys/stat.h>

#include "import/perfdata/file.h"

void segments_init(struct segments *segments, struct session *session, const char *stem)
{
	*segments = (struct segments){ .session = session, .stem = stem };
	for (unsigned number = 0;; number++) {
		AUTO_FREE char *path = segments_path(segments, number);

		if (unlink(path))
			return;
	}
}

/* The zeros make a shell's glob list them in order. */
char *segments_path(const struct segments *segments, unsigned number)
{
	return number ? session_path(segments->session, "%s.%06u.data", segments->stem, number)
		      : session_path(segments->session, "%s.data", segments->stem);
}

uint64_t segments_size(const struct segments *segments, unsigned number)
{
	AUTO_FREE char *path = segments_path(segments, number);
	struct stat file;

	return stat(path, &file) ? 0 : (uint64_t)file.st_size;
}

static bool has_samples(const char *path, uint32_t launcher)
{
	struct error err;
	AUTO(perf_file) *file = perf_file_open(path, path, &err);
	struct perf_record rec;
	uint32_t starting = 0; /* a run that has yet to call exec() */

	while (file && perf_file_next(file, &rec)) {
		if (rec.type == PERF_RECORD_FORK && rec.task.parent_pid == launcher)
			starting = rec.pid;
		else if (rec.type == PERF_RECORD_COMM && rec.pid == starting)
			starting = 0;
		else if (rec.type == PERF_RECORD_SAMPLE && rec.pid && rec.pid != launcher &&
			 rec.pid != starting)
			return true;
	}
	return false;
}

bool segments_have_samples(const struct segments *segments)
{
	for (unsigned number = 0; number < segments->next; number++) {
		AUTO_FREE char *path = segments_path(segments, number);

		if (has_samples(path, (uint32_t)segments->session->launcher ?: PERF_NO_ID))
			return true;
	}
	return false;
}
