/*
 * buffers.h - the fixed pool of buffers that CUPTI fills with activity records.
 *
 * Changing buffers costs the launching thread some 30 us, so a busy thread needs large ones. But
 * each flush makes every thread start another, and those stay out until their work has run, which
 * behind slow kernels is minutes. So a thread's first buffer after a flush is a small one.
 */
#pragma once

#include <stdatomic.h>

#include "guest/guest.h"

#define SMALL_BUFFER_COUNT 1536
#define LARGE_BUFFER_COUNT 80
#define BUFFER_COUNT (SMALL_BUFFER_COUNT + LARGE_BUFFER_COUNT)

struct buffer {
	atomic_bool is_lent;
	/* Of the records at its start: how many have been seen finished, and how many recorded. */
	uint32_t seen, taken;
};

extern struct buffer buffers[BUFFER_COUNT];

/* A zeroed buffer, or NULL when all are lent. CUPTI then drops records, and counts them. */
struct buffer *buffers_lend(void);

/* Call at each flush. */
void buffers_start_small(void);

/* The buffer that starts at @bytes, or NULL if it is not from the pool. */
struct buffer *buffers_find(const uint8_t *bytes);

uint8_t *buffer_bytes(const struct buffer *buffer);
size_t buffer_size(const struct buffer *buffer);

/* Only the first @used bytes have been written. */
void buffer_give_back(struct buffer *buffer, size_t used);
