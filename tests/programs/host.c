/*
 * host SCENARIO: a program with habits that an in-process sampler could disturb or misread. Each
 * scenario exits 0 if the program saw what it would see alone.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define FRAME static __attribute__((noinline))
#define MS 1000000L
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CHECK(condition) \
	((condition) ? (void)0 : (void)(fprintf(stderr, "failed: %s\n", #condition), exit(1)))

static volatile long sink;
static volatile sig_atomic_t signals_seen;
static char **operands;

static long read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

FRAME void spend(long ns)
{
	for (long end = read_ns(CLOCK_THREAD_CPUTIME_ID) + ns;
	     read_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (int i = 0; i < 10000; i++)
			sink += i;
}

FRAME void before(void)
{
	spend(100 * MS);
}

FRAME void after(void)
{
	spend(100 * MS);
}

static void in_thread(void *(*function)(void *), size_t stack_bytes)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	if (stack_bytes)
		pthread_attr_setstacksize(&attributes, stack_bytes);
	CHECK(pthread_create(&thread, &attributes, function, NULL) == 0);
	pthread_join(thread, NULL);
}

FRAME void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		spend(300 * MS);
	sink++;
}

static void deep(void)
{
	recurse(5000);
}

static void in_handler(int signal)
{
	(void)signal;
	spend(200 * MS);
}

static void handle_on_stack(size_t bytes)
{
	stack_t stack = { .ss_sp = malloc(bytes), .ss_size = bytes }, earlier;

	CHECK(sigaltstack(&stack, &earlier) == 0 && earlier.ss_flags == SS_DISABLE);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = in_handler, .sa_flags = SA_ONSTACK },
		  NULL);
	before();
	raise(SIGUSR1);
	after();
}

static void signal_stack(void)
{
	handle_on_stack(1 << 16);
}

static void small_signal_stack(void)
{
	spend(MS);
	handle_on_stack(5000);
}

FRAME void spin_until(long end_ns)
{
	while (read_ns(CLOCK_MONOTONIC) < end_ns)
		continue;
}

FRAME void in_three_tenths(long end_ns)
{
	spin_until(end_ns);
	sink++;
}

FRAME void in_seven_tenths(long end_ns)
{
	spin_until(end_ns);
	sink++;
}

/* Its loop has the period that the operand gives in nanoseconds. */
static void periodic(void)
{
	long period_ns = strtol(operands[0], NULL, 10);

	while (read_ns(CLOCK_THREAD_CPUTIME_ID) < 1000 * MS) {
		long start_ns = read_ns(CLOCK_MONOTONIC);

		in_three_tenths(start_ns + period_ns * 3 / 10);
		in_seven_tenths(start_ns + period_ns);
	}
}

static void *in_brief_thread(void *unused)
{
	spend(300000);
	return unused;
}

static void brief_threads(void)
{
	for (int i = 0; i < 1000; i++)
		in_thread(in_brief_thread, 0);
	spend(300 * MS);
}

/* It is in the kernel, and about to block, for most of its time. */
static void blocking_calls(void)
{
	static struct pollfd fds[500];
	static char bytes[1 << 20];
	int pipe_fds[2], zero = open("/dev/zero", O_RDONLY);

	CHECK(pipe(pipe_fds) == 0);
	for (size_t i = 0; i < COUNT_OF(fds); i++)
		fds[i] = (struct pollfd){ pipe_fds[0], POLLIN, 0 };
	prctl(PR_SET_TIMERSLACK, 1);
	while (read_ns(CLOCK_THREAD_CPUTIME_ID) < 400 * MS) {
		CHECK(ppoll(fds, COUNT_OF(fds), &(struct timespec){ .tv_nsec = 1000 }, NULL) == 0);
		CHECK(nanosleep(&(struct timespec){ .tv_nsec = 1000 }, NULL) == 0);
		CHECK(read(zero, bytes, sizeof(bytes)) == sizeof(bytes));
		spend(1000);
	}
}

static int there[2], back[2];

static void *echo(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1;)
		CHECK(write(back[1], &byte, 1) == 1);
	return unused;
}

FRAME void converse(void)
{
	char byte = 0;

	for (long end = read_ns(CLOCK_PROCESS_CPUTIME_ID) + 400 * MS;
	     read_ns(CLOCK_PROCESS_CPUTIME_ID) < end;)
		CHECK(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
}

static void ping_pong(void)
{
	pthread_t thread;

	CHECK(pipe(there) == 0 && pipe(back) == 0);
	pthread_create(&thread, NULL, echo, NULL);
	before();
	converse();
	after();
}

static void count_signal(int signal)
{
	(void)signal;
	signals_seen++;
}

static void *keep_spending(void *unused)
{
	spend(200 * MS);
	return unused;
}

static void own_handler(void)
{
	struct sigaction earlier;
	pthread_t thread;

	pthread_create(&thread, NULL, keep_spending, NULL);
	before();
	CHECK(sigaction(SIGURG, &(struct sigaction){ .sa_handler = count_signal }, &earlier) == 0);
	CHECK(earlier.sa_handler == SIG_DFL);
	after();
	pthread_join(thread, NULL);
	raise(SIGURG);
	CHECK(signals_seen == 1);
}

static void own_profiler(void)
{
	signal(SIGPROF, count_signal);
	setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 20000 }, { 0, 20000 } }, NULL);
	while (signals_seen < 10)
		spend(MS);
}

static void reset_handlers(void)
{
	before();
	for (int number = 1; number < SIGRTMIN; number++)
		signal(number, SIG_DFL);
	after();
}

static void block_all(void)
{
	sigset_t all, now;

	before();
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	after();
	in_thread(keep_spending, 0);
	CHECK(sigprocmask(SIG_BLOCK, NULL, &now) == 0 && sigismember(&now, SIGURG));
	CHECK(sigtimedwait(&all, NULL, &(struct timespec){ 0 }) < 0 && errno == EAGAIN);
}

static void wait_for_signal(void)
{
	sigset_t set;

	before();
	sigemptyset(&set);
	sigaddset(&set, SIGURG);
	sigprocmask(SIG_BLOCK, &set, NULL);
	after();
	CHECK(sigtimedwait(&set, NULL, &(struct timespec){ 0 }) < 0);
	raise(SIGURG);
	CHECK(sigtimedwait(&set, NULL, &(struct timespec){ 0 }) == SIGURG);
}

static void block_directly(void)
{
	unsigned long all = ~0ul;

	before();
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof(all));
	after();
	syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &all, NULL, sizeof(all));
}

static void wait_with_mask(void)
{
	static const struct timespec moment = { 0, 100000 };
	unsigned long all = ~0ul;
	sigset_t none;

	sigemptyset(&none);
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof(all));
	for (int i = 0; i < 30; i++) {
		spend(5 * MS);
		CHECK(ppoll(NULL, 0, &moment, &none) == 0);
		spend(5 * MS);
		CHECK(pselect(0, NULL, NULL, NULL, &moment, &none) == 0);
	}
}

static void *stay(void *unused)
{
	pause();
	return unused;
}

/* Each takes 8 MiB for its stack, and would take 64 more if it used malloc(). */
static void idle_threads(void)
{
	unsigned long pages = 0;
	pthread_attr_t attributes;
	pthread_t thread;
	char sizes[64] = "";

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 8 << 20);
	for (int i = 0; i < 8; i++)
		CHECK(pthread_create(&thread, &attributes, stay, NULL) == 0);
	usleep(100000);
	CHECK(read(open("/proc/self/statm", O_RDONLY), sizes, sizeof(sizes) - 1) > 0);
	pages = strtoul(sizes, NULL, 10);
	CHECK(pages * 4096 < 256 << 20);
}

static void lock_memory(void)
{
	before();
	CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
	after();
}

static void close_descriptors(void)
{
	int fd = open("/dev/null", O_RDONLY);

	before();
	CHECK(open("/dev/null", O_RDONLY) == fd + 1);
	for (fd = 0; fd < 4096; fd++)
		close(fd);
	after();
	CHECK(open("/dev/null", O_RDONLY) == 0);
}

static void no_descriptors(void)
{
	before();
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 });
	after();
	in_thread(keep_spending, 0);
}

static void no_file_growth(void)
{
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0, 0 });
	before();
	after();
}

static void on_coroutine(void)
{
	spend(100 * MS);
}

/* A signal frame alone would not fit. */
static void tiny_stack(void)
{
	char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ucontext_t caller, coroutine;

	before();
	mprotect(pages, 4096, PROT_NONE);
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = pages + 4096, .ss_size = 640 };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, on_coroutine, 0);
	swapcontext(&caller, &coroutine);
}

static void filter_system_call(int number, unsigned action)
{
	struct sock_filter program[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	if (geteuid())
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
		      &(struct sock_fprog){ COUNT_OF(program), program }) == 0);
}

/* Then runs the operands, if there are any. */
static void sandbox(void)
{
	before();
	filter_system_call(SYS_perf_event_open, SECCOMP_RET_KILL_PROCESS);
	filter_system_call(SYS_timer_create, SECCOMP_RET_KILL_PROCESS);
	after();
	if (operands[0])
		CHECK(execvp(operands[0], operands) == 0);
}

/* Runs the operands as Docker's default profile would. */
static void refuse_perf(void)
{
	filter_system_call(SYS_perf_event_open, SECCOMP_RET_ERRNO | EPERM);
	CHECK(execvp(operands[0], operands) == 0);
}

static void forks(void)
{
	int status;

	before();
	if (!fork()) {
		after();
		_exit(0);
	}
	CHECK(wait(&status) > 0 && status == 0);
}

static void *spin_for_ever(void *unused)
{
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	for (;;)
		sink++;
	return unused;
}

static void cancel_threads(void)
{
	for (int i = 0; i < 100; i++) {
		pthread_t thread;
		void *result;

		pthread_create(&thread, NULL, spin_for_ever, NULL);
		spend(MS);
		pthread_cancel(thread);
		CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
	}
	after();
}

static void killed(void)
{
	before();
	after();
	raise(SIGKILL);
}

static void plain(void)
{
	before();
	after();
}

#define SCENARIO(name)      \
	{                   \
#name, name \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		SCENARIO(plain),	  SCENARIO(deep),
		SCENARIO(signal_stack),	  SCENARIO(small_signal_stack),
		SCENARIO(periodic),	  SCENARIO(brief_threads),
		SCENARIO(blocking_calls), SCENARIO(own_handler),
		SCENARIO(own_profiler),	  SCENARIO(reset_handlers),
		SCENARIO(block_all),	  SCENARIO(wait_for_signal),
		SCENARIO(block_directly), SCENARIO(close_descriptors),
		SCENARIO(no_descriptors), SCENARIO(no_file_growth),
		SCENARIO(tiny_stack),	  SCENARIO(sandbox),
		SCENARIO(refuse_perf),	  SCENARIO(forks),
		SCENARIO(cancel_threads), SCENARIO(killed),
		SCENARIO(ping_pong),	  SCENARIO(wait_with_mask),
		SCENARIO(lock_memory),	  SCENARIO(idle_threads),
	};

	operands = argv + 2;
	for (size_t i = 0; argc > 1 && i < COUNT_OF(scenarios); i++) {
		if (strcmp(argv[1], scenarios[i].name) == 0) {
			scenarios[i].run();
			return 0;
		}
	}
	return 2;
}
