/* utf8.h - wide text as UTF-8. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* @length characters, each @width (1, 2 or 4) bytes wide. */
struct wide_text {
	const void *characters;
	size_t length;
	size_t width;
};

/* Writes as many whole characters as fit in @size bytes with a terminator. */
void utf8_encode(struct wide_text text, char *out, size_t size);
