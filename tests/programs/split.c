/* Spends 75% of its CPU time in one function and 25% in another. usage: split [SECONDS] */
#include <stdlib.h>
#include <time.h>

#define ROUNDS 10

static volatile unsigned long sink;

static double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* A macro, since even an inlined function would be a frame of its own. */
#define SPIN_UNTIL(end)                                    \
	while (cpu_seconds() < (end))                      \
		for (unsigned long i = 0; i < 100000; i++) \
	sink = i

__attribute__((noinline)) void hot_three_quarters(double end)
{
	SPIN_UNTIL(end);
}

__attribute__((noinline)) void hot_quarter(double end)
{
	SPIN_UNTIL(end);
	sink = 0; /* keeps the compiler from merging the two */
}

int main(int argc, char **argv)
{
	double round = (argc > 1 ? strtod(argv[1], NULL) : 0.3) / ROUNDS;
	double start = cpu_seconds();

	for (int i = 0; i < ROUNDS; i++) {
		hot_three_quarters(start + (i + 0.75) * round);
		hot_quarter(start + (i + 1) * round);
	}
	return 0;
}
