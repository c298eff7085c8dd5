/* monitor.h - reads this machine's power sensors at a steady pace. */
#pragma once

#include "collect/power/power_file.h"

struct monitor_options {
	int64_t interval_ns;
	int64_t duration_ns; /* 0: until a signal */
	int ready_fd;	     /* gets a line after the first readings, and is closed; or -1 */
};

/*
 * Reads at once, at each interval, and one last time when the duration is over or SIGINT, SIGTERM
 * or SIGHUP comes, which it blocks. With no sensor it reports that as a loss and returns at once.
 */
void monitor_run(const struct monitor_options *options, struct power_file *file);
