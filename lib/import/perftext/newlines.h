/* newlines.h - finds the ends of many lines in one pass, which beats a memchr() for each. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

/* The search goes a block at a time, so it may find this many more than were wanted. */
#define NEWLINES_BLOCK 64

/*
 * Puts the offsets of the first newlines of @text in @offsets, and counts them. @offsets needs room
 * for @wanted + NEWLINES_BLOCK, and a block of zeros must follow @text, as it does buffered input.
 */
size_t newlines_find(struct slice text, uint32_t *offsets, size_t wanted);
