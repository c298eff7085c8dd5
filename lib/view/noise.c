#include "view/noise.h"
#include "view/event_words.h"

#include <math.h>

#define FALSE_ALARM_RATE 0.01

/* Fourteen hours of CPU time at 1,000 Hz, but only 50 ms if they are nanoseconds. */
#define MOST_LIKELY_SAMPLES 50000000

bool noise_is_guessed(const struct profile *profile, event_id event)
{
	struct event_total total = profile_total(profile, event);

	return event_is_sampled(profile->sink.cat, event) && total.count == total.weight &&
	       total.count > MOST_LIKELY_SAMPLES;
}

/* Other profilers sample memory, but the GPU's allocations are all seen. */
static bool is_measured_whole(const struct catalog *cat, event_id event)
{
	struct slice name = catalog_event_name(cat, event);

	return event_counts_calls(cat, event) ||
	       catalog_event_kind(cat, event) == EVENT_KIND_WAIT ||
	       slice_equal(name, SLICE(EVENT_GPU_MEMORY)) ||
	       slice_equal(name, SLICE(EVENT_GPU_ALLOC));
}

double noise_grain(const struct profile *profile, event_id event)
{
	struct event_total total = profile_total(profile, event);

	if (!total.weight || is_measured_whole(profile->sink.cat, event))
		return 0;
	if (noise_is_guessed(profile, event))
		return GUESSED_GRAIN;
	return total.squares / (double)total.weight;
}

double noise_sigmas(size_t tests)
{
	int hundredths = 200;

	/* Bonferroni's correction: the tests share the false alarms between them. */
	while (erfc(hundredths / 100.0 / M_SQRT2) / 2 * (double)tests > FALSE_ALARM_RATE)
		hundredths++;
	return hundredths / 100.0;
}
