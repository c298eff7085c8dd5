/* launcher SCENARIO [ARGUMENT...]: uses the stand-in driver in a way that is listed at the end. */
#include <cupti_activity.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/standin/driver.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define SITE static __attribute__((noinline))
#define MILLISECOND 1000000ull
#define THREADS 8

static char **arguments;

static void require(bool condition, const char *what)
{
	if (!condition) {
		fprintf(stderr, "launcher: failed: %s\n", what);
		_exit(1);
	}
}

static long number(int index)
{
	require(arguments[index], "a number is given");
	return strtol(arguments[index], NULL, 0);
}

SITE void launch(long count)
{
	while (count--)
		standin_launch("_Z4tickv", 10);
}

SITE void launch_one(void)
{
	launch(1);
}

/* These two have frames of one size, so only a return address tells their stacks apart. */
SITE void first_caller(void)
{
	launch(3);
}

SITE void second_caller(void)
{
	launch(1);
}

SITE void two_callers(void)
{
	for (int i = 0; i < 50; i++) {
		first_caller();
		second_caller();
	}
}

SITE void every_kind(void)
{
	static const char *const apis[] = { "cuLaunchKernel_ptsz", "cuLaunchKernelEx",
					    "cuLaunchCooperativeKernel", "cuLaunchGridAsync" };

	for (size_t i = 0; i < COUNT_OF(apis); i++)
		standin_submit((struct standin_call){ .api = apis[i],
						      .count = 1,
						      .name = "plain",
						      .duration_ns = 5,
						      .device = i % 2 });
	standin_submit((struct standin_call){ .api = "cuLaunchHostFunc" });
	standin_submit((struct standin_call){ .api = "cuGraphAddMemcpyNode",
					      .parameters = &(void *){ &(void *){ NULL } } });
	standin_graph("node", 1000);
	standin_memcpy(1ull << 33, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD);
	standin_memcpy(200, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH);
	standin_memcpy(300, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP);
	standin_memset(400);
}

SITE void *in_thread(void *index)
{
	char name[16];

	snprintf(name, sizeof(name), "worker-%d", (int)(intptr_t)index);
	pthread_setname_np(pthread_self(), name);
	for (long i = number(0); i > 0; i--) {
		nvtxRangeId_t started = nvtxRangeStartA("started");

		nvtxRangePushA("pushed");
		launch(1);
		nvtxRangePop();
		nvtxRangeEnd(started);
	}
	return NULL;
}

static void threads(void)
{
	pthread_t ids[THREADS];

	/* NVTX starts itself at the first call, in a way that TSan takes for a race. */
	nvtxInitialize(NULL);
	for (intptr_t i = 0; i < THREADS; i++)
		pthread_create(&ids[i], NULL, in_thread, (void *)i);
	for (int i = 0; i < THREADS; i++)
		pthread_join(ids[i], NULL);
}

SITE void wrapping_ids(void)
{
	standin_set_next_correlation(UINT32_MAX - 1);
	first_caller();
	standin_synchronize();
	standin_set_next_correlation(5);
	second_caller();
}

SITE void ranges(void)
{
	nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
	nvtxEventAttributes_t event = { .version = NVTX_VERSION,
					.size = sizeof(event),
					.messageType = NVTX_MESSAGE_TYPE_REGISTERED };

	nvtxRangePushA("before CUDA");
	standin_init();
	launch(1);
	for (int i = 0; i < 20000; i++)
		nvtxDomainRegisterStringA(domain, "again and again");
	event.message.registered = nvtxDomainRegisterStringA(domain, "registered");
	nvtxDomainRangePushEx(domain, &event);
	nvtxRangePushW(L"wide \u00e9\u4e16");
	launch(2);
	nvtxDomainRangePop(nvtxDomainCreateA("library"));
	launch(3);
	nvtxRangePop();
	nvtxRangePop();
	require(nvtxRangePop() < 0, "a pop too many is refused");
	nvtxRangePushA("aten::mm, seq = 1, op_id = 2");
	launch(4);
	nvtxRangePop();
	for (int i = 0; i < 200; i++)
		nvtxRangePushA("deep");
	for (int i = 0; i < 199; i++)
		nvtxRangePop();
	launch(5);
}

/* Calls through each library named, and prints where it was loaded. */
SITE void plugins(void)
{
	for (char **path = arguments; *path; path++) {
		void *library = dlopen(*path, RTLD_NOW);
		void (*function)(void (*)(void)) =
			library ? dlsym(library, strstr(*path, "small") ? "in_small" : "in_large")
				: NULL;

		require(function, "the plugin loads");
		printf("%p\n", (void *)function);
		function(launch_one);
		dlclose(library);
	}
}

SITE void recurse(long depth)
{
	if (depth)
		recurse(depth - 1);
	else
		launch(1);
}

static void deep(void)
{
	recurse(number(0));
}

static void wait_for(pid_t child)
{
	int status;

	require(waitpid(child, &status, 0) == child && status == 0, "the child succeeds");
}

static atomic_bool stopping;

static void *launch_until_stopped(void *count)
{
	for (; !stopping; ++*(long *)count)
		launch(1);
	return NULL;
}

/* Forks while a thread launches. Each child needs the loader's lock and ours, and calls exit(). */
static void forks(void)
{
	pthread_t thread;
	long count = 0;

	pthread_create(&thread, NULL, launch_until_stopped, &count);
	for (int i = 0; i < 40; i++) {
		pid_t child = fork();

		if (child == 0) {
			require(dlopen(arguments[0], RTLD_NOW), "the child loads a library");
			nvtxRangePushA("in the child");
			nvtxRangePop();
			exit(0);
		}
		wait_for(child);
	}
	stopping = true;
	pthread_join(thread, NULL);
	printf("%ld\n", count);
}

SITE void fork_then_start(void)
{
	pid_t child;

	nvtxRangePushA("inherited");
	child = fork();
	standin_init();
	if (child == 0) {
		second_caller();
		return;
	}
	first_caller();
	wait_for(child);
}

static void exec_again(void)
{
	execl("/proc/self/exe", "launcher", "many", "2", NULL);
}

/* Leaves the GPU busy until its input ends. Then: exit() (-1), _exit() (0), or a signal. */
SITE void sudden_death(void)
{
	launch(5000);
	for (int i = 0; i < 10; i++)
		standin_launch("finished", MILLISECOND);
	standin_synchronize();
	standin_launch("running", 60000 * MILLISECOND);
	getchar();
	if (number(0) < 0)
		exit(0);
	if (number(0))
		kill(getpid(), (int)number(0));
	_exit(0);
}

static void exit_now(int signal)
{
	exit(0); /* NOLINT(bugprone-signal-handler): programs do, and must not hang for it */
}

/* The library reads a new call's name with its lock held, so the fault is sure to come there. */
static void exit_holding_lock(void)
{
	atexit(launch_one); /* runs after the library's handler */
	standin_init();
	signal(SIGSEGV, exit_now);
	standin_submit(
		(struct standin_call){ .api = "cuLaunchKernel", .has_unreadable_name = true });
	require(false, "the name is read");
}

static void losses(void)
{
	struct standin_call call = { .api = "cuGraphLaunch", .name = "lost" };

	launch(1);
	call.count = 3;
	call.fate = STANDIN_UNTIMED;
	standin_submit(call);
	call.count = 5;
	call.fate = STANDIN_DROPPED;
	standin_submit(call);
}

/* As a daemon does. The file named then gets the descriptor that was the library's. */
SITE void close_everything(void)
{
	closefrom(STDERR_FILENO + 1);
	for (int i = 0; i < 10; i++)
		require(open(arguments[0], O_WRONLY | O_CREAT, 0600) >= 0, "the file opens");
	launch(7);
}

static void ignore_callback(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
			    const void *call)
{
}

static void subscribe_first(void)
{
	void *library = dlopen(arguments[0], RTLD_NOW);
	__typeof__(cuptiSubscribe) *subscribe = library ? dlsym(library, "cuptiSubscribe") : NULL;
	CUpti_SubscriberHandle handle;

	require(subscribe && subscribe(&handle, ignore_callback, NULL) == CUPTI_SUCCESS,
		"the other tool subscribes");
	standin_init();
	launch(1);
}

SITE void many(void)
{
	launch(number(0));
}

/* Launches over several flushes, and then waits for its input to end. */
SITE void paced(void)
{
	for (int i = 0; i < 30; i++) {
		launch(number(0) / 30);
		standin_launch("slow", 15 * MILLISECOND);
		usleep(10000);
	}
	getchar();
}

static void print_peak_kib(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	printf("%ld\n", usage.ru_maxrss);
}

/* Prints the peak memory after each of ten rounds of launches. */
static void steady_memory(void)
{
	for (int round = 0; round < 10; round++) {
		launch(number(0) / 10);
		print_peak_kib();
	}
}

/* Every launch has a stack that was never seen before. */
SITE void distinct_stacks(void)
{
	for (long i = 0; i < number(0); i++) {
		char name[32];

		snprintf(name, sizeof(name), "step %ld", i);
		nvtxRangePushA(name);
		launch(1);
		nvtxRangePop();
	}
	print_peak_kib();
}

static const struct scenario {
	const char *name;
	void (*run)(void);
	bool starts_cuda_itself;
} scenarios[] = {
	{ "two-callers", two_callers, false },
	{ "every-kind", every_kind, false },
	{ "threads", threads, false },
	{ "wrapping-ids", wrapping_ids, false },
	{ "ranges", ranges, true },
	{ "plugins", plugins, false },
	{ "deep", deep, false },
	{ "forks", forks, false },
	{ "fork-then-start", fork_then_start, true },
	{ "exec-again", exec_again, false },
	{ "sudden-death", sudden_death, false },
	{ "exit-holding-lock", exit_holding_lock, true },
	{ "losses", losses, false },
	{ "close-everything", close_everything, false },
	{ "subscribe-first", subscribe_first, true },
	{ "many", many, false },
	{ "paced", paced, false },
	{ "steady-memory", steady_memory, false },
	{ "distinct-stacks", distinct_stacks, false },
};

int main(int argc, char **argv)
{
	const struct scenario *scenario = scenarios;

	require(argc > 1, "a scenario is named");
	while (strcmp(scenario->name, argv[1]) != 0)
		require(++scenario < scenarios + COUNT_OF(scenarios), "the scenario exists");
	arguments = argv + 2;
	if (!scenario->starts_cuda_itself)
		standin_init();
	scenario->run();
	standin_synchronize();
	return 0;
}
