/* ready.h - --ready-file and --ready-fd: the word that every collector is recording. */
#pragma once

#include "supervise/options.h"

/* Removes a file that an earlier run left, which would give the word too soon. */
bool ready_prepare(const struct record_options *options, struct error *err);

bool ready_announce(const struct record_options *options, struct error *err);
