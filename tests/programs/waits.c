/*
 * A program that times its own waits. Its first argument is one of:
 *
 *   mix SECONDS STEP...     sleeps in turn. The step b=100x30 is 30 times 100 us in wait_b()
 *   reasons                 waits for 100 ms in each way, in for_REASON()
 *   disk                    writes to the current directory, and syncs
 *   frames                  sleeps below frames that are hard to unwind
 *   threads                 threads of several lives and habits
 *   calm                    fails if a blocking call returns early
 *   hidden                  sleeps after making itself unreadable
 *   parked THREADS SECONDS  a busy main thread, beside threads that never wake
 *   idle THREADS SECONDS    the same with a main thread that sleeps
 *   server SECONDS WORK     two threads that take turns, for WORK steps each
 *
 * mix prints "FUNCTION NANOSECONDS", threads "TID LIFE-NS CPU-NS", parked its rounds, and server
 * its rounds and context switches.
 */
#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define MS 1000L
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static volatile uint64_t sink;

static void check(int ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(1);
	}
}

static int64_t read_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static int64_t now_ns(void)
{
	return read_clock_ns(CLOCK_MONOTONIC);
}

static NOINLINE void compute(long rounds)
{
	for (long i = 0; i < rounds; i++)
		sink = sink * 6364136223846793005u + 1;
}

static void compute_for(long us)
{
	for (int64_t end = now_ns() + us * 1000; now_ns() < end;)
		compute(100);
}

static pthread_t start(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, run, argument);
	check(!errno, "pthread_create");
	return thread;
}

/* Each returns its time off the CPU. */
#define DEFINE_WAIT(name)                                                          \
	static NOINLINE int64_t wait_##name(long us, long times)                   \
	{                                                                          \
		int64_t began = now_ns() - read_clock_ns(CLOCK_THREAD_CPUTIME_ID); \
		while (times--)                                                    \
			check(!usleep(us), #name);                                 \
		return now_ns() - read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began;  \
	}
DEFINE_WAIT(a)
DEFINE_WAIT(b)
DEFINE_WAIT(c)
DEFINE_WAIT(d)

static NOINLINE void mix(double seconds, char **steps)
{
	static int64_t (*const waits[])(long, long) = { wait_a, wait_b, wait_c, wait_d };
	int64_t totals[COUNT_OF(waits)] = { 0 }, end = now_ns() + (int64_t)(seconds * 1e9);

	do {
		for (char **step = steps; *step; step++) {
			size_t which = (size_t)(**step - 'a') % COUNT_OF(waits);
			char *rest;
			long us = strtol(*step + 2, &rest, 10);

			totals[which] += waits[which](us, *rest ? strtol(rest + 1, NULL, 10) : 1);
		}
	} while (now_ns() < end);
	for (size_t i = 0; i < COUNT_OF(waits); i++)
		if (totals[i])
			printf("wait_%c %ld\n", (int)('a' + i), totals[i]);
}

static void *write_later(void *fd)
{
	usleep(100 * MS);
	check(write(*(int *)fd, "", 1) == 1, "write");
	return NULL;
}

static NOINLINE void read_late_byte(int ends[2], int how)
{
	pthread_t writer = start(write_later, &ends[1]);
	struct epoll_event event = { .events = EPOLLIN };
	int set = epoll_create1(0);
	char byte;

	epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event);
	if (how == 'p')
		poll(&(struct pollfd){ ends[0], POLLIN, 0 }, 1, -1);
	if (how == 'e')
		epoll_wait(set, &event, 1, -1);
	check(read(ends[0], &byte, 1) == 1, "read");
	pthread_join(writer, NULL);
}

static NOINLINE void for_pipe(void)
{
	int ends[2];

	check(!pipe(ends), "pipe");
	for (const char *how = "rpe"; *how; how++)
		read_late_byte(ends, *how);
}

static NOINLINE void for_network(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	int server = socket(AF_INET, SOCK_STREAM, 0),
	    ends[] = { socket(AF_INET, SOCK_STREAM, 0), 0 };

	check(!bind(server, (struct sockaddr *)&address, size) && !listen(server, 1) &&
		      !getsockname(server, (struct sockaddr *)&address, &size) &&
		      !connect(ends[0], (struct sockaddr *)&address, size),
	      "socket");
	ends[1] = accept(server, NULL, NULL);
	for (const char *how = "rpe"; *how; how++)
		read_late_byte(ends, *how);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t held;

static void *hold_mutex(void *unused)
{
	pthread_mutex_lock(&mutex);
	pthread_barrier_wait(&held);
	usleep(100 * MS);
	pthread_mutex_unlock(&mutex);
	return unused;
}

static NOINLINE void for_lock(void)
{
	pthread_barrier_init(&held, NULL, 2);
	start(hold_mutex, NULL);
	pthread_barrier_wait(&held);
	pthread_mutex_lock(&mutex);
}

static NOINLINE void for_child(void)
{
	pid_t child = fork();

	if (!child)
		_exit(usleep(100 * MS));
	waitpid(child, NULL, 0);
}

static NOINLINE void for_sleep(void)
{
	usleep(100 * MS);
	poll(NULL, 0, 100);
	select(0, NULL, NULL, NULL, &(struct timeval){ .tv_usec = 100 * MS });
}

static NOINLINE void for_signal(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigtimedwait(&set, NULL, &(struct timespec){ .tv_nsec = 100 * MS * 1000 });
}

static NOINLINE void for_disk(void)
{
	static char block[1 << 16];
	int fd = open("waits.tmp", O_WRONLY | O_CREAT, 0600);

	for (int64_t end = now_ns() + 200 * MS * 1000; now_ns() < end;)
		check(pwrite(fd, block, sizeof(block), 0) > 0 && !fsync(fd), "fsync");
	unlink("waits.tmp");
}

static NOINLINE void reasons(void)
{
	for_sleep();
	for_lock();
	for_pipe();
	for_network();
	for_child();
	for_signal();
}

/* syscall() does not save the frame pointer, which these functions' unwind rules need. */
#define NAP() syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = 50 * MS * 1000 }, 0, 0, 0, 0, 0)

/* Leaves return addresses and frame pointers where later functions have their variables. */
static NOINLINE void litter(int depth)
{
	if (depth)
		litter(depth - 1);
	sink++;
}

static NOINLINE void small_frame(void)
{
	NAP();
	sink++;
}

static NOINLINE void large_frame(void)
{
	volatile char unset[5000];

	NAP();
	sink += (uintptr_t)unset;
}

static NOINLINE void growing_frame(size_t size)
{
	volatile char *unset = alloca(size);

	NAP();
	sink += (uintptr_t)unset;
}

static NOINLINE void deep(int depth)
{
	volatile char padding[1000];

	if (depth)
		deep(depth - 1);
	else
		NAP();
	sink += (uintptr_t)padding;
}

static NOINLINE void in_handler(int signal)
{
	NAP();
	sink += signal;
}

static NOINLINE void frames(void)
{
	litter(400);
	small_frame();
	litter(400);
	large_frame();
	litter(400);
	growing_frame(3000 + sink % 2);
	deep(299);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = in_handler }, NULL);
	raise(SIGUSR1);
	sink++;
}

struct habit {
	long life_ms, compute_us, sleep_us;
	int64_t began;
};

static void print_life(int64_t began)
{
	printf("%d %ld %ld\n", gettid(), now_ns() - began, read_clock_ns(CLOCK_THREAD_CPUTIME_ID));
}

static void *live(void *argument)
{
	const struct habit *habit = argument;
	int64_t began = habit->began;

	while (now_ns() - began < habit->life_ms * MS * 1000) {
		compute_for(habit->compute_us);
		if (habit->sleep_us)
			usleep(habit->sleep_us);
	}
	print_life(began);
	return NULL;
}

static NOINLINE void *wait_forever(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void *announce_and_wait(void *tid)
{
	*(volatile pid_t *)tid = gettid();
	return wait_forever(NULL);
}

static NOINLINE void threads(void)
{
	static struct habit habits[] = { { 1500, 0, 20, 0 },	{ 1500, 2000, 2000, 0 },
					 { 1500, 1000, 0, 0 },	{ 1500, 1000, 0, 0 },
					 { 500, 0, 500000, 0 }, { 1000, 300, 100, 0 } };
	pthread_t started[COUNT_OF(habits)];
	static pid_t stuck;
	int64_t began = now_ns();

	start(announce_and_wait, &stuck);
	for (size_t i = 0; i < COUNT_OF(habits); i++) {
		habits[i].began = now_ns();
		started[i] = start(live, &habits[i]);
	}
	for (size_t i = 0; i < COUNT_OF(habits); i++)
		pthread_join(started[i], NULL);
	printf("%d %ld 0\n", stuck, now_ns() - began);
	print_life(began);
}

/* These are the calls that a signal or a ptrace stop would end with EINTR. */
static NOINLINE void calm(void)
{
	struct epoll_event event;
	int set = epoll_create1(0);
	sigset_t none;

	sigemptyset(&none);
	for (int round = 0; round < 150; round++) {
		int64_t began = now_ns();

		check(!usleep(MS), "usleep");
		check(!poll(NULL, 0, 1), "poll");
		check(!epoll_wait(set, &event, 1, 1), "epoll_wait");
		check(sigtimedwait(&none, NULL, &(struct timespec){ .tv_nsec = 1000000 }) < 0 &&
			      errno == EAGAIN,
		      "sigtimedwait");
		check(now_ns() - began >= 4 * MS * 1000, "a sleep was cut short");
		compute_for(500);
	}
}

static NOINLINE void *park(void *unused)
{
	static pthread_cond_t work = PTHREAD_COND_INITIALIZER;

	pthread_mutex_lock(&mutex);
	for (;;)
		pthread_cond_wait(&work, &mutex);
	return unused;
}

static NOINLINE void parked(long count, double seconds, int is_busy)
{
	long rounds = 0;

	while (count--)
		start(park, NULL);
	for (int64_t end = now_ns() + (int64_t)(seconds * 1e9); now_ns() < end; rounds++) {
		compute(is_busy ? 500000 : 0);
		wait_a(is_busy ? MS : (long)(seconds * 1e6), 1);
	}
	printf("%ld\n", rounds);
}

static int requests[2], replies[2];
static long request_work;

static void *serve(void *unused)
{
	for (char byte; read(requests[0], &byte, 1) == 1;) {
		compute(request_work);
		check(write(replies[1], &byte, 1) == 1, "write");
	}
	return unused;
}

static NOINLINE void server(double seconds, long work)
{
	long rounds = 0;
	struct rusage usage;
	char byte = 0;

	check(!pipe(requests) && !pipe(replies), "pipe");
	request_work = work;
	start(serve, NULL);
	for (int64_t end = now_ns() + (int64_t)(seconds * 1e9); now_ns() < end; rounds++) {
		compute(work);
		check(write(requests[1], &byte, 1) == 1 && read(replies[0], &byte, 1) == 1,
		      "request");
	}
	getrusage(RUSAGE_SELF, &usage);
	printf("%ld %ld\n", rounds, usage.ru_nvcsw + usage.ru_nivcsw);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	if (!strcmp(mode, "mix") && argc > 3)
		mix(strtod(argv[2], NULL), argv + 3);
	else if (!strcmp(mode, "reasons"))
		reasons();
	else if (!strcmp(mode, "disk"))
		for_disk();
	else if (!strcmp(mode, "frames"))
		frames();
	else if (!strcmp(mode, "threads"))
		threads();
	else if (!strcmp(mode, "calm"))
		calm();
	else if ((!strcmp(mode, "parked") || !strcmp(mode, "idle")) && argc == 4)
		parked(strtol(argv[2], NULL, 10), strtod(argv[3], NULL), *mode == 'p');
	else if (!strcmp(mode, "server") && argc == 4)
		server(strtod(argv[2], NULL), strtol(argv[3], NULL, 10));
	else if (!strcmp(mode, "hidden"))
		return prctl(PR_SET_DUMPABLE, 0) || usleep(200 * MS);
	else
		return 2;
	return 0;
}
