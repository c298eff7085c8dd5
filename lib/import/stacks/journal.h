/*
 * journal.h - what perfrec notes about one run of a runtime profiler on one process.
 *
 * DIR/runtime/NAME.pp is a stream, and the profiler's own output is NAME.out beside it.
 * docs/commands/unfold.md describes the records.
 */
#pragma once

#define JOURNAL_SUFFIX ".pp"
#define JOURNAL_PROFILE_SUFFIX ".out"

/* Labels of the profiled process. */
#define JOURNAL_RATE "rate"	/* in Hz */
#define JOURNAL_START "started" /* a time just before the profiler began */
#define JOURNAL_END "wrote"	/* a time just before it began to write its output */

/* A label of a thread: an address in its control block, in hexadecimal. */
#define JOURNAL_ANCHOR "thread-anchor"

/* A label of a thread that has ended: the last time that it was found alive. */
#define JOURNAL_LAST_ALIVE "last-alive"

/* The event of samples that give the CPU time a thread has used since its last one. */
#define JOURNAL_CPU_EVENT "thread-cpu"

/* How often that is read, in a process with few threads. */
#define JOURNAL_POLL_NS (50 * NS_PER_MS)

/* The event of a sample at the end of each of the profiler's looks, weighed by its length. */
#define JOURNAL_LOOK_EVENT "look"

/* The event of a sample at which the profiler said that its look had failed. */
#define JOURNAL_FAILURE_EVENT "look-failed"

/* By enum view: the events that say how a thread was caught, from that look on. */
#define JOURNAL_VIEW_EVENTS                                                               \
	{                                                                                 \
		"thread-unwatched", "thread-absent", "thread-switching", "thread-running" \
	}
