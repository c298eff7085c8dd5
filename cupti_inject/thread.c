#include "cupti_inject/thread.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Reading the name is a system call, too slow for every launch. */
#define NAME_CHECK_NS (NS_PER_SECOND / 100)

static pthread_key_t key;
static bool has_key;

static void free_thread(void *thread)
{
	munmap(thread, sizeof(struct thread));
}

static void renumber_in_child(void)
{
	struct thread *thread = pthread_getspecific(key);

	if (thread)
		thread->tid = (uint32_t)gettid();
}

__attribute__((constructor)) static void create_key(void)
{
	has_key = pthread_key_create(&key, free_thread) == 0;
	if (has_key)
		pthread_atfork(NULL, NULL, renumber_in_child);
}

struct thread *thread_current(void)
{
	struct thread *thread = has_key ? pthread_getspecific(key) : NULL;

	if (thread || !has_key)
		return thread;
	/* Mapped, because only a few of its pages are ever touched. */
	thread = mmap(NULL, sizeof(*thread), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		      -1, 0);
	if (thread == MAP_FAILED)
		return NULL;
	if (pthread_setspecific(key, thread) != 0) {
		free_thread(thread);
		return NULL;
	}
	thread->tid = (uint32_t)gettid();
	prctl(PR_GET_NAME, thread->comm);
	return thread;
}

void thread_check_name(struct thread *thread, uint64_t time_ns)
{
	if (time_ns < thread->next_name_check_ns)
		return;
	thread->next_name_check_ns = time_ns + NAME_CHECK_NS;
	prctl(PR_GET_NAME, thread->comm);
}
