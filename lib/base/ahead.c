#include "base/ahead.h"

#include <pthread.h>
#include <stdint.h>

#define BATCHES_BEFORE_THREAD 2

struct ahead {
	size_t places, max_bytes;
	ahead_filler *fill;
	void *context;
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	uint64_t filled, taken, used; /* counts of batches */
	size_t bytes;		      /* of those that are filled and not yet used */
	bool has_thread, has_ended, is_stopped;
	size_t sizes[];
};

struct ahead *ahead_new(size_t places, size_t max_bytes, ahead_filler *fill, void *context)
{
	struct ahead *ahead = xcalloc(1, sizeof(*ahead) + places * sizeof(ahead->sizes[0]));

	ahead->places = places;
	ahead->max_bytes = max_bytes;
	ahead->fill = fill;
	ahead->context = context;
	pthread_mutex_init(&ahead->lock, NULL);
	pthread_cond_init(&ahead->changed, NULL);
	return ahead;
}

void ahead_free(struct ahead *ahead)
{
	if (!ahead)
		return;
	if (ahead->has_thread) {
		pthread_mutex_lock(&ahead->lock);
		ahead->is_stopped = true;
		pthread_cond_signal(&ahead->changed);
		pthread_mutex_unlock(&ahead->lock);
		pthread_join(ahead->thread, NULL);
	}
	pthread_cond_destroy(&ahead->changed);
	pthread_mutex_destroy(&ahead->lock);
	free(ahead);
}

/* Called with the lock held, which it lets go of meanwhile. */
static void fill_one(struct ahead *ahead)
{
	size_t place = ahead->filled % ahead->places;

	pthread_mutex_unlock(&ahead->lock);

	size_t size = ahead->fill(ahead->context, place);

	pthread_mutex_lock(&ahead->lock);
	ahead->sizes[place] = size;
	ahead->bytes += size;
	ahead->filled += size != 0;
	ahead->has_ended = !size;
	pthread_cond_signal(&ahead->changed);
}

static void *fill_all(void *argument)
{
	struct ahead *ahead = argument;

	pthread_mutex_lock(&ahead->lock);
	while (!ahead->has_ended && !ahead->is_stopped) {
		if (ahead->filled - ahead->used < ahead->places && ahead->bytes < ahead->max_bytes)
			fill_one(ahead);
		else
			pthread_cond_wait(&ahead->changed, &ahead->lock);
	}
	pthread_mutex_unlock(&ahead->lock);
	return NULL;
}

void ahead_catch_up(struct ahead *ahead)
{
	pthread_mutex_lock(&ahead->lock);
	while (ahead->used < ahead->filled && !ahead->is_stopped)
		pthread_cond_wait(&ahead->changed, &ahead->lock);
	pthread_mutex_unlock(&ahead->lock);
}

bool ahead_next(struct ahead *ahead, size_t *place)
{
	pthread_mutex_lock(&ahead->lock);
	if (ahead->used < ahead->taken)
		ahead->bytes -= ahead->sizes[ahead->used++ % ahead->places];
	/* Waking the thread for every batch would cost more switches than it saves. */
	if (ahead->filled - ahead->used <= ahead->places / 2)
		pthread_cond_signal(&ahead->changed);
	if (ahead->taken == BATCHES_BEFORE_THREAD && !ahead->has_thread)
		ahead->has_thread = !pthread_create(&ahead->thread, NULL, fill_all, ahead);
	while (ahead->taken == ahead->filled && !ahead->has_ended) {
		if (ahead->has_thread)
			pthread_cond_wait(&ahead->changed, &ahead->lock);
		else
			fill_one(ahead);
	}

	bool has_batch = ahead->taken < ahead->filled;

	*place = ahead->taken % ahead->places;
	ahead->taken += has_batch;
	pthread_mutex_unlock(&ahead->lock);
	return has_batch;
}
