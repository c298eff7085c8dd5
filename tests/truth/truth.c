/*
 * Programs that know their own time. Each prints "NAME NS" for the functions that it timed, by the
 * kernel's clock, and "total NS". MS is roughly the CPU time to use.
 *
 *   truth shares MS      two callers of one leaf, 70 to 30
 *   truth library MS     the same through qsort(), which has no frame pointers
 *   truth deep MS        the first is 200 frames and 100 KiB above the leaf
 *   truth altstack MS    the first does its work in a handler on an alternate stack
 *   truth threads MS     the second half goes to threads of 300 us
 *   truth processes MS   the second half goes to processes of 300 us
 *   truth kernel MS      the second half is spent in the kernel
 *   truth daemon MS      all is done by a grandchild, after the command has ended
 *   truth loop MS HZ     they take turns, HZ times a second of CPU time
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline))
#define BRIEF_NS 300000

static volatile long sink;
static long first_ns, second_ns, budget_ns;

static long clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static long cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* Compilers give it no frame, so a walk by frame pointers skips its caller. */
FUNCTION static void leaf(long turns)
{
	while (turns--)
		sink += turns;
}

static inline __attribute__((always_inline)) void spend(long ns)
{
	for (long end_ns = cpu_ns() + ns; cpu_ns() < end_ns;)
		leaf(30000);
}

static void spend_plainly(long ns)
{
	spend(ns);
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static void spend_sorting(long ns)
{
	static int numbers[4096];

	for (long end_ns = cpu_ns() + ns; cpu_ns() < end_ns;) {
		for (unsigned i = 0; i < 4096; i++)
			numbers[i] = (int)(i * 2654435761U >> 8);
		qsort(numbers, 4096, sizeof(int), compare);
	}
}

/* NOLINTNEXTLINE(misc-no-recursion) */
FUNCTION static void descend(int depth, long ns)
{
	volatile char room[512];

	room[0] = 0;
	if (depth)
		descend(depth - 1, ns);
	else
		spend(ns);
	sink += room[0];
}

static void spend_deep(long ns)
{
	descend(200, ns);
}

static void handler(int signal)
{
	(void)signal;
	spend(budget_ns * 7 / 10);
}

static void spend_in_handler(long ns)
{
	static char stack[1 << 18];

	(void)ns;
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
}

/* It reads the wall clock, which takes no system call, so that it stops within a microsecond. */
static void spend_exactly(long ns)
{
	for (long end_ns = clock_ns(CLOCK_MONOTONIC) + ns; clock_ns(CLOCK_MONOTONIC) < end_ns;)
		leaf(200);
}

FUNCTION static void first(void (*work)(long), long ns)
{
	long start_ns = cpu_ns();

	work(ns);
	first_ns += cpu_ns() - start_ns;
}

FUNCTION static void second(void (*work)(long), long ns)
{
	long start_ns = cpu_ns();

	work(ns);
	second_ns += cpu_ns() - start_ns;
}

static void *brief(void *unused)
{
	spend(BRIEF_NS);
	return unused;
}

static void start_threads(void)
{
	pthread_t thread;

	for (long spent_ns = 0; spent_ns < budget_ns / 2; spent_ns += BRIEF_NS)
		if (!pthread_create(&thread, NULL, brief, NULL))
			pthread_join(thread, NULL);
}

static void start_processes(void)
{
	for (long spent_ns = 0; spent_ns < budget_ns / 3; spent_ns += BRIEF_NS) {
		if (!fork())
			_exit(brief(NULL) != NULL);
		wait(NULL);
	}
}

static void read_zeros(void)
{
	static char bytes[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	for (long end_ns = cpu_ns() + budget_ns / 2; cpu_ns() < end_ns;)
		sink += read(fd, bytes, sizeof(bytes));
}

/* Each turn ends at a multiple of the period, so the loop never drifts from a sampler's. */
static void take_turns(long period_ns)
{
	for (long start_ns = cpu_ns(), at_ns = 0; at_ns < budget_ns; at_ns += period_ns) {
		first(spend_exactly, start_ns + at_ns + period_ns * 7 / 10 - cpu_ns());
		second(spend_exactly, start_ns + at_ns + period_ns - cpu_ns());
	}
}

static long used_ns(int who)
{
	struct rusage usage;

	getrusage(who, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000L +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000L;
}

static const struct kind {
	const char *name;
	void (*first_work)(long), (*second_work)(long);
	void (*rest)(void); /* in place of the second */
} kinds[] = {
	{ "shares", spend_plainly, spend_plainly, NULL },
	{ "daemon", spend_plainly, spend_plainly, NULL },
	{ "library", spend_sorting, spend_sorting, NULL },
	{ "deep", spend_deep, spend_plainly, NULL },
	{ "altstack", spend_in_handler, spend_plainly, NULL },
	{ "threads", spend_plainly, NULL, start_threads },
	{ "processes", spend_plainly, NULL, start_processes },
	{ "kernel", spend_plainly, NULL, read_zeros },
};

static void detach(void)
{
	if (fork())
		_exit(0);
	setsid();
	if (fork())
		_exit(0);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	budget_ns = strtol(argv[2], NULL, 10) * 1000000;
	if (!strcmp(argv[1], "daemon"))
		detach();
	if (!strcmp(argv[1], "loop") && argc == 4)
		take_turns(1000000000L / strtol(argv[3], NULL, 10));
	for (const struct kind *kind = kinds; kind < kinds + sizeof(kinds) / sizeof(*kinds);
	     kind++) {
		if (strcmp(argv[1], kind->name) != 0)
			continue;
		first(kind->first_work, budget_ns * (kind->rest ? 5 : 7) / 10);
		if (kind->rest)
			kind->rest();
		else
			second(kind->second_work, budget_ns * 3 / 10);
	}
	printf("first %ld\nsecond %ld\ntotal %ld\n", first_ns, second_ns,
	       used_ns(RUSAGE_SELF) + used_ns(RUSAGE_CHILDREN));
	return !first_ns;
}
