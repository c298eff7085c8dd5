/* source.h - what is known of a runtime profiler's file beyond what the file itself says. */
#pragma once

#include "base/number.h"
#include "stream/sink.h"

/* py-spy and async-profiler sample this often by default, and rbspy within 1% of it. */
#define DEFAULT_PERIOD_NS (10 * NS_PER_MS)

/* An attribute of the origin that says what the samples' weights measure, where that is known. */
#define ORIGIN_MEASURES "measures"
#define MEASURES_CPU "cpu"
#define MEASURES_RUNNABLE "runnable" /* also while a thread waits for a CPU */
#define MEASURES_WALL "wall"	     /* a thread is sampled while it sleeps, too */
#define MEASURES_CHANGES "changes"   /* a stack counts until the next is seen, asleep or not */

#define FOLDED_FORMATS "auto|plain|perf|py-spy|rbspy|async-profiler"
enum folded_format {
	FOLDED_AUTO,
	FOLDED_PLAIN,
	FOLDED_PERF,
	FOLDED_PYSPY,
	FOLDED_RBSPY,
	FOLDED_ASPROF,
};

#define FOLDED_UNITS "auto|samples|ns|us|ms|s|bytes"
enum folded_unit {
	FOLDED_UNIT_AUTO, /* what the file states, or else none */
	FOLDED_UNIT_SAMPLES,
	FOLDED_UNIT_NS,
	FOLDED_UNIT_US,
	FOLDED_UNIT_MS,
	FOLDED_UNIT_SECONDS,
	FOLDED_UNIT_BYTES,
};

struct source {
	name_id origin;
	int64_t pid;	   /* of the samples for which the file gives none */
	int64_t period_ns; /* or 0 */

	enum folded_format format;
	enum folded_unit unit;
	const char *event; /* what the numbers of folded stacks measure, or NULL */

	/* py-spy's trace began no earlier than the first, and ended no earlier than the second. */
	int64_t start_ns, end_ns;
	int64_t realtime_offset_ns;	  /* if known, Unix times are moved to the origin's clock */
	const struct thread_log *threads; /* or NULL */
};

#define SOURCE_INIT                            \
	((struct source){ .pid = UNKNOWN,      \
			  .start_ns = UNKNOWN, \
			  .end_ns = UNKNOWN,   \
			  .realtime_offset_ns = UNKNOWN })

/* The time between samples at @rate_hz, or 0 if that is no rate. */
static inline int64_t period_of_rate(double rate_hz)
{
	return rate_hz >= 1e-3 && rate_hz <= 1e9 ? (int64_t)(1e9 / rate_hz) : 0;
}

/* Until the year 2116 as a Unix time. The sum or the difference of two such times cannot wrap. */
#define MAX_TIME_NS (INT64_MAX / 2)

static inline bool time_is_sane(int64_t ns)
{
	return ns > -MAX_TIME_NS && ns < MAX_TIME_NS;
}
