/* runtime_journal.h - writes the journal of one profiler's run: see stacks/journal.h. */
#pragma once

#include "collect/runtime/runtime_kind.h"
#include "supervise/session.h"

struct runtime_journal;

/* Creates DIR/runtime/PID-@serial.pp. Returns NULL and fills @err on failure. */
struct runtime_journal *runtime_journal_open(const struct session *session, pid_t pid,
					     unsigned serial, struct error *err);

/* Ends the stream. Accepts NULL. */
void runtime_journal_free(struct runtime_journal *journal);
DEFINE_AUTO(runtime_journal)

/* Its own path, and the one that the profiler is to write to. Borrowed. */
const char *runtime_journal_path(const struct runtime_journal *journal);
const char *runtime_journal_profile_path(const struct runtime_journal *journal);

/* The profiler is about to start. */
void runtime_journal_start(struct runtime_journal *journal, enum runtime_kind kind,
			   unsigned rate_hz);

/* The profiler has written its output. */
void runtime_journal_end(struct runtime_journal *journal);

/* Replaces that output with a zstd copy. If that fails, it stays as it is. */
void runtime_journal_compress_profile(const struct runtime_journal *journal);

/* Logs the CPU time of each thread, unless they are so many that it is too soon. */
void runtime_journal_poll(struct runtime_journal *journal);

/* Logs the error stack "[Profiling error: @reason]" for the thread name @comm. */
void runtime_journal_fail(struct runtime_journal *journal, struct slice comm, struct slice reason);
