/*
 * frames.h - the id of each kind of frame, which is defined in the journal if need be.
 *
 * Everything here needs the journal's lock.
 */
#pragma once

#include "guest/cpython.h"

uint32_t frames_native(uintptr_t return_address);
uint32_t frames_python(const struct python_site *site);
uint32_t frames_range(const char *name);
uint32_t frames_truncated(void);
