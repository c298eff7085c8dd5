/* event_words.h - what the views call an event, and what its samples count. */
#pragma once

#include "view/profile.h"

/* Whether its samples are statistical, as perf's are, so that its shares have sampling error. */
bool event_is_sampled(const struct catalog *cat, event_id event);

/* Whether each of its samples is one call, so that they have a mean. */
bool event_counts_calls(const struct catalog *cat, event_id event);

/* "CPU", "GPU", "GPU idle" or "Energy"; any other event goes by its name. */
struct slice profile_event_title(const struct profile *profile, event_id event);

/* What its samples' counts count: "sample" or "call". NULL if they say nothing of their own. */
const char *profile_count_noun(const struct profile *profile, event_id event);

/* Appends its title and total: "CPU: 1.20 s in 1,200 samples". */
void profile_describe_event(const struct profile *profile, event_id event, struct buf *to);
