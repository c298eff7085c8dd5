/*
 * runtime_spy.h - one run of py-spy, rbspy or async-profiler on one process.
 *
 * None of them is allowed to stop the process, so one that hangs or dies cannot take it along.
 */
#pragma once

#include "collect/runtime/runtime_journal.h"
#include "collect/runtime/runtime_kind.h"
#include "supervise/child.h"

struct runtime_spy {
	enum runtime_kind kind;
	pid_t pid;
	unsigned serial;		 /* among the recording's profilers */
	const char *program;		 /* borrowed */
	struct runtime_journal *journal; /* borrowed */
	bool skips_idle; /* rbspy's --on-cpu, which also skips code without the GVL */

	struct child *child;
	int64_t started_ns;
	int64_t stop_asked_ns; /* or 0 */
	bool is_ready, was_signalled, was_killed;
};

enum spy_state {
	SPY_RUNNING,
	SPY_DONE, /* it wrote its output, or the process ended before it could start */
	SPY_FAILED,
	SPY_GAVE_UP, /* rbspy wrote its output and gave up, and would do better with @skips_idle */
};

/* For child_spec.prepare: keeps the in-process sampler, which is meant for the command, out. */
void runtime_spy_prepare(void);

/* Fill in the first six fields, and zero the others. */
bool runtime_spy_start(struct runtime_spy *spy, struct session *session, struct error *err);

/* Kills the profiler if it still runs. */
void runtime_spy_fini(struct runtime_spy *spy);

/* Has it write its output and end. Call it once, and go on with runtime_spy_step(). */
void runtime_spy_stop(struct runtime_spy *spy);

/* Never blocks. With SPY_FAILED it appends the reason to @why. */
enum spy_state runtime_spy_step(struct runtime_spy *spy, struct buf *why);
