#include "import/perftext/feed.h"

#include <pthread.h>

#define RING_BATCHES 32

/* Only very long lines come near these. */
#define MAX_BYTES_AHEAD ((size_t)32 << 20)
#define MAX_BYTES_KEPT ((size_t)1 << 20) /* by a batch that is done with */

/* A short input is done before a thread would have started. */
#define BATCHES_BEFORE_THREAD 4

struct feed {
	struct lexer *lexer;
	struct batch ring[RING_BATCHES];
	pthread_t thread;
	bool has_thread;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	uint64_t filled, taken; /* the last one taken is still in use */
	size_t bytes_ahead;
	bool has_ended, is_stopped;
};

struct feed *feed_new(struct input *in)
{
	struct feed *feed = xcalloc(1, sizeof(*feed));

	feed->lexer = lexer_new(in);
	pthread_mutex_init(&feed->lock, NULL);
	pthread_cond_init(&feed->changed, NULL);
	return feed;
}

void feed_free(struct feed *feed)
{
	if (!feed)
		return;
	if (feed->has_thread) {
		pthread_mutex_lock(&feed->lock);
		feed->is_stopped = true;
		pthread_cond_signal(&feed->changed);
		pthread_mutex_unlock(&feed->lock);
		pthread_join(feed->thread, NULL);
	}
	for (size_t i = 0; i < RING_BATCHES; i++)
		batch_fini(&feed->ring[i]);
	lexer_free(feed->lexer);
	pthread_cond_destroy(&feed->changed);
	pthread_mutex_destroy(&feed->lock);
	free(feed);
}

static size_t size_of(const struct batch *batch)
{
	return batch->text.len + batch->names.size;
}

/* Called with the lock held, which it lets go of meanwhile. */
static void fill_one(struct feed *feed)
{
	struct batch *batch = &feed->ring[feed->filled % RING_BATCHES];

	pthread_mutex_unlock(&feed->lock);

	bool has_tokens = lexer_fill(feed->lexer, batch);

	pthread_mutex_lock(&feed->lock);
	feed->filled += has_tokens;
	feed->bytes_ahead += size_of(batch);
	feed->has_ended = !has_tokens;
	pthread_cond_signal(&feed->changed);
}

static void *fill_all(void *argument)
{
	struct feed *feed = argument;

	pthread_mutex_lock(&feed->lock);
	while (!feed->has_ended && !feed->is_stopped) {
		if (feed->filled - feed->taken < RING_BATCHES - 1 &&
		    feed->bytes_ahead < MAX_BYTES_AHEAD)
			fill_one(feed);
		else
			pthread_cond_wait(&feed->changed, &feed->lock);
	}
	pthread_mutex_unlock(&feed->lock);
	return NULL;
}

static void release_last(struct feed *feed)
{
	struct batch *batch = &feed->ring[(feed->taken - 1) % RING_BATCHES];

	feed->bytes_ahead -= size_of(batch);
	if (size_of(batch) > MAX_BYTES_KEPT)
		batch_fini(batch);
	/* Waking the lexer for every batch would cost more switches than it saves. */
	if (feed->filled - feed->taken <= RING_BATCHES / 2)
		pthread_cond_signal(&feed->changed);
}

const struct batch *feed_next(struct feed *feed)
{
	const struct batch *batch = NULL;

	pthread_mutex_lock(&feed->lock);
	if (feed->taken)
		release_last(feed);
	if (feed->taken == BATCHES_BEFORE_THREAD && !feed->has_thread)
		feed->has_thread = !pthread_create(&feed->thread, NULL, fill_all, feed);
	while (feed->taken == feed->filled && !feed->has_ended) {
		if (feed->has_thread)
			pthread_cond_wait(&feed->changed, &feed->lock);
		else
			fill_one(feed);
	}
	if (feed->taken < feed->filled)
		batch = &feed->ring[feed->taken++ % RING_BATCHES];
	pthread_mutex_unlock(&feed->lock);
	return batch;
}
