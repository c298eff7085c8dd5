/*
 * journal.h - what perfrec notes about one run of a runtime profiler on one process.
 *
 * DIR/runtime/NAME.pp is a stream, and the profiler's own output is NAME.out beside it.
 * docs/runtimes.md describes the records.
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

/* In its place, if the thread has not slept since then. */
#define JOURNAL_AWAKE_EVENT "thread-cpu-awake"

/* How often that is read, in a process with few threads. */
#define JOURNAL_POLL_NS (50 * NS_PER_MS)
