/* perfrec.h - one whole recording, from the empty directory to the exit status. */
#pragma once

#include "supervise/options.h"

/* Says on stderr what goes wrong, and returns main()'s status. */
int perfrec_run(const struct record_options *options);
