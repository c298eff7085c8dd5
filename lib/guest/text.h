/* text.h - building a string in a fixed buffer, where snprintf() is not async-signal-safe. */
#pragma once

#include <string.h>

#include "guest/guest.h"

/* Each appends as much as fits to the string in the @size bytes at @text. */

static inline void text_append(char *text, size_t size, const char *more)
{
	size_t length = strlen(text), count = strnlen(more, size - 1 - length);

	memcpy(text + length, more, count);
	text[length + count] = '\0';
}

static inline void text_append_number(char *text, size_t size, uint64_t number)
{
	char digits[21] = "", *first = digits + sizeof(digits) - 1;

	do
		*--first = (char)('0' + number % 10);
	while (number /= 10);
	text_append(text, size, first);
}
