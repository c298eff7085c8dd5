/*
 * A command for perfrec's tests, which can be steered without sleeps.
 *
 *   subject until FILE          computes until FILE exists
 *   subject phases              computes for 0.1 s alone, in each of 4 threads, and in a child
 *   subject signals FILE        creates FILE, and on SIGTERM prints its SIGINTs and SIGUSR1s
 *   subject sandbox COMMAND...  runs COMMAND without perf_event_open, as Docker does
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

__attribute__((noinline)) void compute_until(const char *path)
{
	while (access(path, F_OK))
		for (unsigned long i = 0; i < 100000; i++)
			sink = i;
}

#define PHASE_NS 100000000
#define THREADS 4

/* Until the calling thread has used PHASE_NS in all. */
static inline __attribute__((always_inline)) void compute_phase(void)
{
	struct timespec used = { 0 };

	while (!used.tv_sec && used.tv_nsec < PHASE_NS) {
		for (unsigned long i = 0; i < 500000; i++)
			sink = i;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	}
}

/* The results differ so that the compiler does not make one function of the two. */
__attribute__((noinline)) int before_threads(void)
{
	compute_phase();
	return 1;
}

__attribute__((noinline)) int in_child(void)
{
	compute_phase();
	return 0;
}

static void *in_thread(void *argument)
{
	compute_phase();
	return argument;
}

static void run_phases(void)
{
	pthread_t threads[THREADS];

	before_threads();
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, in_thread, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	if (!fork())
		_exit(in_child());
	wait(NULL);
}

static void count_signals(const char *path)
{
	int counts[NSIG] = { 0 }, signal;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGUSR1);
	sigaddset(&set, SIGTERM);
	sigprocmask(SIG_BLOCK, &set, NULL);
	close(creat(path, 0600));
	while (!sigwait(&set, &signal) && signal != SIGTERM) {
		counts[signal]++;
		unlink(path);
	}
	printf("INT %d USR1 %d\n", counts[SIGINT], counts[SIGUSR1]);
}

static int run_sandboxed(char **command)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(rules[0]), rules };

	if (!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	    !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		execvp(command[0], command);
	perror(command[0]);
	return 125;
}

int main(int argc, char **argv)
{
	if (argc > 2 && !strcmp(argv[1], "sandbox"))
		return run_sandboxed(argv + 2);
	if (argc == 3 && !strcmp(argv[1], "until"))
		compute_until(argv[2]);
	else if (argc == 3 && !strcmp(argv[1], "signals"))
		count_signals(argv[2]);
	else if (argc == 2 && !strcmp(argv[1], "phases"))
		run_phases();
	else
		return 2;
	return 0;
}
