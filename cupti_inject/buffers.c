#include "cupti_inject/buffers.h"

#include <string.h>

#define SMALL_BYTES ((size_t)8 << 10)
#define LARGE_BYTES ((size_t)256 << 10)

static _Alignas(64) uint8_t small[SMALL_BUFFER_COUNT][SMALL_BYTES];
static _Alignas(64) uint8_t large[LARGE_BUFFER_COUNT][LARGE_BYTES];
static atomic_uint flush_count = 1;

/* The small ones, then the large. */
struct buffer buffers[BUFFER_COUNT];

/* Always the first that is free, so that no more pages are touched than are needed at once. */
static struct buffer *lend_from(size_t first)
{
	for (size_t i = 0; i < BUFFER_COUNT; i++) {
		struct buffer *buffer = &buffers[(first + i) % BUFFER_COUNT];

		if (!buffer->is_lent && !atomic_exchange(&buffer->is_lent, true))
			return buffer;
	}
	return NULL;
}

struct buffer *buffers_lend(void)
{
	static _Thread_local unsigned flush_count_at_last_loan;
	unsigned now = flush_count;
	bool is_busy = flush_count_at_last_loan == now;

	flush_count_at_last_loan = now;
	return lend_from(is_busy ? SMALL_BUFFER_COUNT : 0);
}

void buffers_start_small(void)
{
	flush_count++;
}

struct buffer *buffers_find(const uint8_t *bytes)
{
	size_t small_index = ((uintptr_t)bytes - (uintptr_t)small) / SMALL_BYTES;
	size_t large_index = ((uintptr_t)bytes - (uintptr_t)large) / LARGE_BYTES;

	if (small_index < SMALL_BUFFER_COUNT)
		return &buffers[small_index];
	return large_index < LARGE_BUFFER_COUNT ? &buffers[SMALL_BUFFER_COUNT + large_index] : NULL;
}

uint8_t *buffer_bytes(const struct buffer *buffer)
{
	ptrdiff_t index = buffer - buffers;

	return index < SMALL_BUFFER_COUNT ? small[index] : large[index - SMALL_BUFFER_COUNT];
}

size_t buffer_size(const struct buffer *buffer)
{
	return buffer - buffers < SMALL_BUFFER_COUNT ? SMALL_BYTES : LARGE_BYTES;
}

void buffer_give_back(struct buffer *buffer, size_t used)
{
	memset(buffer_bytes(buffer), 0, used);
	buffer->seen = buffer->taken = 0;
	buffer->is_lent = false;
}
