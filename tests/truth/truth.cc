// As `truth shares MS`, in the containers and strings of the C++ library.
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <string>

static long cpu_ns()
{
	timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

__attribute__((noinline)) static long spend(long ns)
{
	long start_ns = cpu_ns();

	while (cpu_ns() - start_ns < ns) {
		std::map<std::string, int> counts;

		for (int i = 0; i < 500; i++)
			counts["a key too long to fit " + std::to_string(i % 100)]++;
	}
	return cpu_ns() - start_ns;
}

__attribute__((noinline)) void first(long ns)
{
	std::printf("first %ld\n", spend(ns * 7 / 10));
}

__attribute__((noinline)) void second(long ns)
{
	std::printf("second %ld\n", spend(ns * 3 / 10));
}

int main(int, char **argv)
{
	long ns = std::atol(argv[1]) * 1000000;

	first(ns);
	second(ns);
	std::printf("total %ld\n", cpu_ns());
}
