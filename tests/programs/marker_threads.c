/*
 * Calls the injection library's launch marker 200 times, by turns from a new thread and from the
 * main one. On one CPU the kernel swaps their perf events, so a thread exits with the main one's.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

static void (*marker)(uint32_t correlation);

static void *launch(void *correlation)
{
	marker(*(uint32_t *)correlation);
	return NULL;
}

int main(void)
{
	void *library = dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
	cpu_set_t one;

	marker = dlsym(library, "perfpipe_launch_marker");
	if (!library || !marker)
		return 1;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	for (uint32_t correlation = 1; correlation <= 200; correlation++) {
		pthread_t thread;

		if (!pthread_create(&thread, NULL, launch, &correlation))
			pthread_join(thread, NULL);
		usleep(100); /* until it has quite gone */
		marker(++correlation);
	}
	return 0;
}
