/*
 * sink.h - where a producer puts its records: a writer, or the next step in the same process.
 *
 * Embed a sink in the consumer and recover that with CONTAINER_OF().
 */
#pragma once

#include "stream/record.h"

struct sink {
	struct catalog *cat; /* the ids in the records belong to it */
	void (*put)(struct sink *sink, const struct record *rec);
	name_id origin; /* of the last record; losses and notes join its segment */
};

static inline void sink_put(struct sink *sink, const struct record *rec)
{
	sink->origin = rec->origin;
	sink->put(sink, rec);
}

/* A sink that drops its records. Losses and notes put to it are still printed. */
struct sink null_sink(struct catalog *cat);

/*
 * The one way to report a loss: it prints "TOOL: lost 3 samples: REASON", puts a lost record, and
 * makes --strict exit 3. @what is a plural noun. @count may be UNKNOWN.
 */
PRINTF_LIKE(4, 5)
void sink_lose(struct sink *sink, int64_t count, const char *what, const char *reason, ...);

/* The same for a loss whose time, pid or source is known. An empty source is this tool. */
void sink_put_lost(struct sink *sink, const struct lost *lost);

/* Something that the user should know and that is no loss: printed, and put as a note record. */
PRINTF_LIKE(2, 3) void sink_note(struct sink *sink, const char *text, ...);

/* A note that is not printed: it is for the summary, and no reason to interrupt a pipeline. */
PRINTF_LIKE(2, 3) void sink_advise(struct sink *sink, const char *text, ...);

/*
 * Whether records of @kind, "lost" or "note", are not to be printed as they are made. Whoever will
 * show them at the end of the pipeline names them in this variable, so that each is said once.
 */
#define QUIET_VARIABLE "PERFPIPE_QUIET"
bool sink_is_quiet(const char *kind);

/* Appends "lost 3 samples: REASON". */
struct buf;
void lost_describe(const struct catalog *cat, const struct lost *lost, struct buf *to);
