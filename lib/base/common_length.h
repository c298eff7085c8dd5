/* common_length.h - where two runs of bytes first differ, which memcmp() does not tell. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

/* The bytes that may be read past the limit. */
#define COMMON_LENGTH_PADDING 32

/* How many of the first @limit bytes at @a and @b are the same. */
static inline size_t common_length(const char *a, const char *b, size_t limit)
{
	typedef uint64_t words __attribute__((vector_size(16)));
	size_t len = 0;

	for (; len < limit; len += COMMON_LENGTH_PADDING) {
		words a_first, a_second, b_first, b_second;

		memcpy(&a_first, a + len, sizeof(words));
		memcpy(&b_first, b + len, sizeof(words));
		memcpy(&a_second, a + len + sizeof(words), sizeof(words));
		memcpy(&b_second, b + len + sizeof(words), sizeof(words));

		words first = a_first ^ b_first, second = a_second ^ b_second, any = first | second;

		if (!(any[0] | any[1]))
			continue;

		uint64_t differences[] = { first[0], first[1], second[0], second[1] };
		size_t word = (size_t)!first[0] + !(first[0] | first[1]) +
			      !(first[0] | first[1] | second[0]);

		len += word * sizeof(uint64_t) +
		       (size_t)__builtin_ctzll(le64toh(differences[word])) / 8;
		break;
	}
	return len < limit ? len : limit;
}
