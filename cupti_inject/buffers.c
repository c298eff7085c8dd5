#include "cupti_inject/buffers.h"

#include <pthread.h>

#define BUFFER_COUNT (32 * MIB / BUFFER_BYTES)

static _Alignas(64) uint8_t memory[BUFFER_COUNT][BUFFER_BYTES];

static struct {
	pthread_mutex_t lock;
	bool in_use[BUFFER_COUNT];
} pool = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* Always the first that is free, so that no more pages are touched than are needed at once. */
uint8_t *buffers_take(void)
{
	size_t index = 0;

	pthread_mutex_lock(&pool.lock);
	while (index < BUFFER_COUNT && pool.in_use[index])
		index++;
	if (index < BUFFER_COUNT)
		pool.in_use[index] = true;
	pthread_mutex_unlock(&pool.lock);
	return index < BUFFER_COUNT ? memory[index] : NULL;
}

void buffers_give_back(const uint8_t *buffer)
{
	size_t index = ((uintptr_t)buffer - (uintptr_t)memory) / BUFFER_BYTES;

	pthread_mutex_lock(&pool.lock);
	if (index < BUFFER_COUNT)
		pool.in_use[index] = false;
	pthread_mutex_unlock(&pool.lock);
}
