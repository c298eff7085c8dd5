#include "view/noise.h"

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

double noise_grain(const struct profile *profile, event_id event)
{
	struct event_total total = profile_total(profile, event);

	if (!total.weight || catalog_event_kind(profile->sink.cat, event) == EVENT_KIND_GPU)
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
