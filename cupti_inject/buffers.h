/* buffers.h - the fixed pool of buffers that CUPTI fills with activity records. */
#pragma once

#include "cupti_inject/guest.h"

#ifndef BUFFER_BYTES
#define BUFFER_BYTES ((size_t)64 << 10)
#endif

/* NULL when all are in use. CUPTI then drops records, and counts them. */
uint8_t *buffers_take(void);

/* Ignores a buffer that is not from the pool. */
void buffers_give_back(const uint8_t *buffer);
