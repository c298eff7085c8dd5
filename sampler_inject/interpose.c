/* The other calls that the sampler must know of: new threads, locked memory and sandboxes. */
#include "sampler_inject/interpose.h"

#include <linux/seccomp.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler_inject/process.h"
#include "sampler_inject/recorder.h"
#include "sampler_inject/thread.h"
#include "sampler_inject/x86_64.h"

#define MAX_STARTING_THREADS 4096

INTERPOSES(pthread_create)
INTERPOSES(mlockall)
INTERPOSES(syscall)

struct thread_body {
	void *(*function)(void *);
	void *argument;
};

/* For the threads that are starting. A first free() would give each its own arena of 64 MiB. */
static struct handover {
	struct thread_body body;
	atomic_bool is_in_use;
} handovers[MAX_STARTING_THREADS];

static struct thread_body begin_thread(struct handover *handover)
{
	KEEP_ERRNO;
	struct thread_body body = handover->body;

	atomic_store(&handover->is_in_use, false);
	if (process_is_sampled())
		thread_start(true);
	return body;
}

/* The last call is a jump, so the thread's stack is as it would have been. */
static void *run_thread(void *handover)
{
	struct thread_body body = begin_thread(handover);

	return body.function(body.argument);
}

static struct handover *prepare_thread(struct thread_body body)
{
	KEEP_ERRNO;

	process_start();
	if (!process_is_sampled_here() || !process_may_map())
		return NULL;
	thread_start(true);
	for (size_t i = 0; i < MAX_STARTING_THREADS; i++) {
		if (!atomic_exchange(&handovers[i].is_in_use, true)) {
			handovers[i].body = body;
			return &handovers[i];
		}
	}
	recorder_note(OBSTACLE_NO_RESOURCES);
	return NULL;
}

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			    void *(*function)(void *), void *argument)
{
	struct handover *handover = prepare_thread((struct thread_body){ function, argument });
	int error;

	if (!handover)
		return NEXT(pthread_create)(thread, attributes, function, argument);
	error = NEXT(pthread_create)(thread, attributes, run_thread, handover);
	if (error)
		atomic_store(&handover->is_in_use, false);
	return error;
}

/* All that the sampler has mapped would become resident, and count toward `ulimit -l`. */
EXPORTED int mlockall(int flags)
{
	if (process_is_sampled_here()) {
		process_yield(OBSTACLE_LOCKED_MEMORY);
		recorder_release();
	}
	return NEXT(mlockall)(flags);
}

static long call_kernel(long number, const long arguments[6])
{
	long result = raw_system_call(number, arguments);

	if (result >= 0 || result < -4095)
		return result;
	errno = (int)-result;
	return -1;
}

/* A filter may kill the process for a system call of ours. libseccomp probes with none. */
static void before_system_call(long number, const long arguments[6])
{
	KEEP_ERRNO;
	bool is_filter = number == SYS_prctl ? (int)arguments[0] == PR_SET_SECCOMP ||
						       (int)arguments[0] == PR_SET_NO_NEW_PRIVS
					     : (unsigned)arguments[0] <= SECCOMP_SET_MODE_FILTER &&
						       (arguments[2] || !arguments[1]);

	if (is_filter && process_is_sampled_here())
		process_yield(OBSTACLE_SECCOMP);
}

EXPORTED int prctl(int option, ...)
{
	long arguments[6] = { option };
	va_list rest;

	va_start(rest, option);
	for (size_t i = 1; i < 5; i++)
		arguments[i] = va_arg(rest, long);
	va_end(rest);
	before_system_call(SYS_prctl, arguments);
	return (int)call_kernel(SYS_prctl, arguments);
}

/* glibc has no other way to call seccomp(). Allocators call this before dlsym() is safe. */
EXPORTED long syscall(long number, ...)
{
	long arguments[6];
	va_list rest;

	va_start(rest, number);
	for (size_t i = 0; i < COUNT_OF(arguments); i++)
		arguments[i] = va_arg(rest, long);
	va_end(rest);
	if (number == SYS_seccomp || number == SYS_prctl)
		before_system_call(number, arguments);
	if (number == SYS_rt_sigaction && (int)arguments[0] == SAMPLE_SIGNAL && arguments[1] &&
	    process_is_sampled_here())
		process_yield(OBSTACLE_SIGNAL_TAKEN);
	if (!next_syscall)
		return call_kernel(number, arguments);
	return next_syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
			    arguments[4], arguments[5]);
}
