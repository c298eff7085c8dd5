#include "view/noise.h"

#include <math.h>

#define FALSE_ALARM_RATE 0.01

double noise_grain(const struct profile *profile, event_id event)
{
	struct event_total total = profile_total(profile, event);

	if (!total.weight || event_role(profile->sink.cat, event) == ROLE_GPU)
		return 0;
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
