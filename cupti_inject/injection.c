/* The library's life: CUDA starts it, a thread of its own keeps the file fresh, exit() ends it. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cupti_inject/activity.h"
#include "cupti_inject/allocations.h"
#include "cupti_inject/autograd.h"
#include "cupti_inject/calls.h"
#include "cupti_inject/definitions.h"
#include "cupti_inject/device_launches.h"
#include "cupti_inject/graphs.h"
#include "cupti_inject/libcupti.h"
#include "cupti_inject/memory.h"
#include "cupti_inject/sharing.h"
#include "cupti_inject/stacks.h"
#include "cupti_inject/work.h"

#define FLUSH_PERIOD_NS (NS_PER_SECOND / 10)
#define REPORT_PERIOD_NS NS_PER_SECOND
#define EXIT_WAIT_NS (3ull * NS_PER_SECOND)

/* A launch is written without its work after this long. The work can still follow. */
#define LAUNCH_HELD_NS (30ull * NS_PER_SECOND)

static pthread_t flusher;
static sem_t exiting;

static struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND) };
}

static bool wait_for_exit(void)
{
	struct timespec deadline = timespec_of(now_ns() + FLUSH_PERIOD_NS);

	return sem_clockwait(&exiting, CLOCK_MONOTONIC, &deadline) == 0;
}

static void attach_to_pytorch(void)
{
	stacks_hold_libraries();
	autograd_attach();
	allocations_attach();
}

/* Adds what is kept in memory: once a second, and at once to a new file, which must stand alone. */
static void report(bool is_last)
{
	static uint64_t due_ns;
	static uint32_t reported_epoch;
	uint64_t time_ns = now_ns();
	uint64_t held_since_ns = time_ns > LAUNCH_HELD_NS ? time_ns - LAUNCH_HELD_NS : 0;

	journal_lock();
	work_write_devices();
	if (is_last || time_ns >= due_ns || reported_epoch != journal_epoch()) {
		due_ns = time_ns + REPORT_PERIOD_NS;
		reported_epoch = journal_epoch();
		memory_report();
		device_launches_report();
		graphs_forget_before(work_write_launches(is_last ? UINT64_MAX : held_since_ns));
	}
	journal_unlock();
}

static void *keep_flushing(void *unused)
{
	pthread_setname_np(pthread_self(), "perfpipe-gpu");
	while (!wait_for_exit()) {
		activity_collect();
		report(false);
		journal_flush(0);
		/* Something else may have started CUDA before PyTorch was imported. */
		if (stacks_met_pytorch())
			attach_to_pytorch();
	}
	activity_finish();
	report(true);
	journal_end();
	return unused;
}

/*
 * The last flush is the flusher's too, so that the wait for it can end: a signal handler may call
 * exit() on a thread that holds our lock or one of CUPTI's.
 */
static void finish(void)
{
	KEEP_ERRNO;
	struct timespec deadline = timespec_of(clock_ns(CLOCK_REALTIME) + EXIT_WAIT_NS);

	if (!journal_is_open())
		return;
	sem_post(&exiting);
	if (pthread_timedjoin_np(flusher, NULL, &deadline) == 0)
		calls_expect_late_ones();
	else
		journal_abandon();
}

/* The thread blocks every signal, so that the program's go to the program. */
static bool start_flusher(void)
{
	sigset_t all, before;
	int error;

	sem_init(&exiting, 0, 0);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&flusher, NULL, keep_flushing, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error)
		journal_lose(0, "kernels", "cannot start a thread: %s", strerror(error));
	else
		atexit(finish);
	return !error;
}

/* CUPTI tells of its own failures from CUDA 12.4 on. */
#if CUPTI_API_VERSION >= 22
static void watch_for_failure(void)
{
	libcupti_watch(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
}

static void report_failure(const CUpti_StateData *state)
{
	journal_lose(0, "kernels", "CUPTI stopped (%s): %s",
		     libcupti_error(state->notification.result),
		     state->notification.message ?: "it gave no reason");
}
#else
#define watch_for_failure() ((void)0)
#define report_failure(state) ((void)0)
#endif

static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource)
{
	struct thread *thread = thread_current();

	if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
		allocations_on_context_destroyed(resource->context);
	else if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED)
		device_launches_check_module(resource->resourceDescriptor);
	else if (thread)
		graphs_on_resource(thread, id, resource->resourceDescriptor);
}

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
				 const void *data)
{
	(void)unused;
	if (domain >= CALLBACK_DOMAIN_LIMIT || id >= CALLBACK_ID_LIMIT)
		return;
	sharing_on_callback(domain, id, data);
	if (!cupti.is_watched[domain][id] || !journal_is_open())
		return;

	KEEP_ERRNO;
	if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
		calls_on_callback(id, data);
	else if (domain == CUPTI_CB_DOMAIN_RESOURCE)
		on_resource(id, data);
	else
		report_failure(data);
}

static bool start_recording(void)
{
	const char *why_no_python;

	if (!libcupti_subscribe(on_callback))
		return false;
	definitions_add_holder(stack_cache_clear);
	definitions_add_holder(graphs_keep_stacks);
	definitions_add_holder(memory_keep_stacks);
	definitions_add_holder(work_keep_stacks);
	definitions_add_holder(autograd_keep_stacks);
	if (!activity_start() || !start_flusher()) {
		cupti.cuptiUnsubscribe(cupti.subscriber);
		return false;
	}
	why_no_python = cpython_init();
	if (why_no_python)
		journal_note("launch stacks have native frames only: %s", why_no_python);
	stacks_start();
	attach_to_pytorch();
	sharing_start();
	watch_for_failure();
	libcupti_watch(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
	libcupti_watch(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED);
	graphs_start();
	calls_start();
	return true;
}

static void start(void)
{
	const char *directory = getenv(RAW_DIRECTORY_VARIABLE);

	if (!directory || !*directory || !journal_open(directory))
		return;
	if (!start_recording())
		journal_close();
	/* The program must not find the error of a search that was not its own. */
	dlerror();
}

EXPORTED int InitializeInjection(void);

/* The driver calls this from cuInit(). It always succeeds, so that the program runs on. */
int InitializeInjection(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	KEEP_ERRNO;

	pthread_once(&once, start);
	return 1;
}
