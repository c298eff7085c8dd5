/* utf8.h - names are bytes; this finds the characters in them, for formats that want text. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

/* The length of the well-formed character that @text starts with, or 0. */
size_t utf8_decode(struct slice text, uint32_t *code);
