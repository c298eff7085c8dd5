/* Spins for a moment under each thread name given, in a function inlined into another. */
#include <sys/prctl.h>
#include <time.h>

#define SPIN_CLOCKS (CLOCKS_PER_SEC / 50)

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void inlined_loop(void)
{
	for (unsigned long i = 0; i < 200000; i++)
		sink = i;
}

__attribute__((noinline)) void spin(void)
{
	for (clock_t end = clock() + SPIN_CLOCKS; clock() < end;)
		inlined_loop();
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		prctl(PR_SET_NAME, argv[i]);
		spin();
	}
	return 0;
}
