/* prefetch.c - threads that load binaries before they are asked for. */
#include <sched.h>

#include "symbols/private.h"

void prefetcher_init(struct prefetcher *prefetcher)
{
	pthread_mutex_init(&prefetcher->lock, NULL);
	pthread_cond_init(&prefetcher->has_work, NULL);
}

void prefetcher_fini(struct prefetcher *prefetcher)
{
	pthread_mutex_lock(&prefetcher->lock);
	prefetcher->is_stopping = true;
	pthread_cond_broadcast(&prefetcher->has_work);
	pthread_mutex_unlock(&prefetcher->lock);
	for (size_t i = 0; i < prefetcher->thread_count; i++)
		pthread_join(prefetcher->threads[i], NULL);
	vec_fini(&prefetcher->queue);
	pthread_cond_destroy(&prefetcher->has_work);
	pthread_mutex_destroy(&prefetcher->lock);
}

static struct binary *take(struct prefetcher *prefetcher)
{
	struct binary *binary = NULL;

	pthread_mutex_lock(&prefetcher->lock);
	while (!prefetcher->is_stopping && prefetcher->taken == prefetcher->queue.len)
		pthread_cond_wait(&prefetcher->has_work, &prefetcher->lock);
	if (!prefetcher->is_stopping)
		binary = prefetcher->queue.items[prefetcher->taken++];
	pthread_mutex_unlock(&prefetcher->lock);
	return binary;
}

static void *work(void *prefetcher)
{
	for (struct binary *binary; (binary = take(prefetcher));) {
		binary_lock(binary);
		binary_unlock(binary);
	}
	return NULL;
}

static size_t thread_limit(void)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		return PREFETCH_MAX_THREADS;
	return (size_t)MIN(CPU_COUNT(&cpus), PREFETCH_MAX_THREADS);
}

/* If no thread can be started, the first lookup does the loading. */
void binary_prefetch(struct binary *binary)
{
	struct prefetcher *prefetcher = &binary->set->prefetcher;

	if (binary->is_queued || atomic_exchange(&binary->is_queued, true))
		return;
	pthread_mutex_lock(&prefetcher->lock);
	vec_push(&prefetcher->queue, binary);
	if (prefetcher->thread_count < thread_limit() &&
	    !pthread_create(&prefetcher->threads[prefetcher->thread_count], NULL, work, prefetcher))
		prefetcher->thread_count++;
	pthread_cond_signal(&prefetcher->has_work);
	pthread_mutex_unlock(&prefetcher->lock);
}
