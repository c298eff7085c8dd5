/*
 * scratch.h - a private directory that goes away however this process ends.
 *
 * An unpacked recording can be gigabytes, and `read PACK | head` ends in SIGPIPE. So a child
 * process waits for our end and then removes it.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Zeroed is none. */
struct scratch {
	char *path;
	pid_t cleaner;
	int lifeline; /* the cleaner waits for this pipe to close */
};

/* Call it while this process has one thread. */
bool scratch_init(struct scratch *scratch, struct error *err);
void scratch_fini(struct scratch *scratch);
