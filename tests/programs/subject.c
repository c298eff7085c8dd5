/*
 * A command for perfrec's tests, which can be steered without sleeps.
 *
 *	subject until FILE	computes until FILE exists
 *	subject signals FILE	creates FILE, counts SIGINTs and SIGUSR1s, and prints both on SIGTERM
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static volatile unsigned long sink;

__attribute__((noinline)) void compute_until(const char *path)
{
	while (access(path, F_OK))
		for (unsigned long i = 0; i < 100000; i++)
			sink = i;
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

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "until"))
		compute_until(argv[2]);
	else if (argc == 3 && !strcmp(argv[1], "signals"))
		count_signals(argv[2]);
	else
		return 2;
	return 0;
}
