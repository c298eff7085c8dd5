/* event_name.h - names for events whose recorded names are lost, as when perf was killed. */
#pragma once

#include <linux/perf_event.h>

/* Such as "cpu-clock:u". The caller frees it. */
char *event_name_from_attr(const struct perf_event_attr *attr);
