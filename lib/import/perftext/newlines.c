#include "import/perftext/newlines.h"

#ifdef __SSE2__
#include <emmintrin.h>

/* A bit for each byte of @block, set for a newline. */
static uint64_t newline_bits(const char *block)
{
	uint64_t bits = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < NEWLINES_BLOCK; i += sizeof(__m128i)) {
		__m128i bytes = _mm_loadu_si128((const void *)(block + i));

		bits |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n')))
			<< i;
	}
	return bits;
}

size_t newlines_find(struct slice text, uint32_t *offsets, size_t wanted)
{
	const uint64_t last_bit = UINT64_C(1) << 63;
	size_t count = 0;

	for (uint32_t at = 0; at < text.len && count < wanted; at += NEWLINES_BLOCK) {
		uint64_t bits = newline_bits(text.ptr + at);

		/* Whether a block has none, one or two cannot be predicted, so it is no branch. */
		do {
#pragma GCC unroll 2
			for (int i = 0; i < 2; i++) {
				offsets[count] = at + (uint32_t)__builtin_ctzll(bits | last_bit);
				count += bits != 0;
				bits &= bits - 1;
			}
		} while (bits);
	}
	return count;
}
#else
size_t newlines_find(struct slice text, uint32_t *offsets, size_t wanted)
{
	const char *newline;
	size_t count = 0;

	for (struct slice rest = text; count < wanted && (newline = slice_find(rest, '\n'));
	     rest = slice_between(newline + 1, slice_end(text)))
		offsets[count++] = (uint32_t)(newline - text.ptr);
	return count;
}
#endif
