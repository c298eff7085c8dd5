/* The library's life: CUDA starts it, a thread of its own keeps the file fresh, exit() ends it. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cupti_inject/activity.h"
#include "cupti_inject/launch.h"
#include "cupti_inject/libcupti.h"
#include "guest/cpython.h"
#include "guest/journal.h"

#define FLUSH_PERIOD_NS (NS_PER_SECOND / 10)
#define EXIT_WAIT_NS (3ull * NS_PER_SECOND)

/* Well above the driver's last callback id, which is 807 in CUDA 13.0. */
#define CALLBACK_ID_LIMIT 2048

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

static void *keep_flushing(void *unused)
{
	pthread_setname_np(pthread_self(), "perfpipe-gpu");
	while (!wait_for_exit()) {
		activity_collect();
		journal_flush(0);
	}
	activity_finish();
	journal_close();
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
	if (pthread_timedjoin_np(flusher, NULL, &deadline) != 0)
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
	cupti.cuptiEnableCallback(1, cupti.subscriber, CUPTI_CB_DOMAIN_STATE,
				  CUPTI_CBID_STATE_FATAL_ERROR);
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

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
				 const void *data)
{
	const CUpti_CallbackData *call = data;
	bool is_call = domain == CUPTI_CB_DOMAIN_DRIVER_API;

	(void)unused;
	if ((is_call && call->callbackSite != CUPTI_API_ENTER) || !journal_is_open())
		return;

	KEEP_ERRNO;
	if (is_call)
		launch_record(call->correlationId, id, call->functionName);
	else
		report_failure(data);
}

/*
 * The driver's calls are enough: a runtime call shares its id with the driver call inside it, and
 * libraries such as cuBLAS and Triton make no runtime call at all.
 */
static void watch_launches(void)
{
	for (CUpti_CallbackId id = 1; id < CALLBACK_ID_LIMIT; id++) {
		const char *api = NULL;
		CUptiResult result;

		cupti.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &api);
		if (!api || !launch_is_api(api))
			continue;
		result = cupti.cuptiEnableCallback(1, cupti.subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
						   id);
		if (result != CUPTI_SUCCESS)
			journal_lose(0, "launches", "CUPTI would not report calls of %s (%s)", api,
				     libcupti_error(result));
	}
}

static bool start_recording(void)
{
	if (!libcupti_subscribe(on_callback))
		return false;
	if (!activity_start() || !start_flusher()) {
		cupti.cuptiUnsubscribe(cupti.subscriber);
		return false;
	}
	cpython_init();
	watch_for_failure();
	watch_launches();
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
