/* Spends a moment in each kind of frame that is hard to name or to unwind. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define INLINED static inline __attribute__((always_inline))
#define APART __attribute__((noinline))

#define PHASE_CLOCKS (CLOCKS_PER_SEC / 25)
#define FOR_A_PHASE for (clock_t end = clock() + PHASE_CLOCKS; clock() < end;)

static volatile unsigned long total;

INLINED void inner(void)
{
	for (int i = 0; i < 100000; i++)
		total += i;
}

INLINED void middle(void)
{
	FOR_A_PHASE
	{
		inner();
	}
}

APART static void private_work(void)
{
	middle();
}

APART void calls_library(void)
{
	unsigned seed = 1;

	FOR_A_PHASE
	{
		for (int i = 0; i < 100000; i++)
			rand_r(&seed);
	}
}

APART void asks_time(void)
{
	struct timespec now;

	FOR_A_PHASE
	{
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	}
}

APART void reads_zeros(void)
{
	static char zeros[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	FOR_A_PHASE
	{
		total += read(fd, zeros, sizeof(zeros));
	}
	close(fd);
}

APART static void on_signal(int number)
{
	middle();
	total += number;
}

APART void raises_signal(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	total += raise(SIGUSR1);
}

APART _Noreturn void works_and_exits(void)
{
	middle();
	exit(0);
}

/* Its return address is the first byte of whatever follows it. */
APART void never_returns(void)
{
	works_and_exits();
}

int main(void)
{
	private_work();
	calls_library();
	asks_time();
	reads_zeros();
	raises_signal();
	never_returns();
}
