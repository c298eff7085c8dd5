/*
 * A JIT in miniature: it runs jit_first, then puts jit_second at the same address and runs that for
 * three times as long. `jit map` logs them in /tmp/perf-PID.map and `jit dump` in ./jit-PID.dump.
 * It prints the log's path.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const char code[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static void start_dump(FILE *log)
{
	uint32_t header[] = { 0x4a695444, 1, 40, 62, 0, getpid() };
	uint64_t time_and_flags[] = { now_ns(), 0 };

	fwrite(header, sizeof(header), 1, log);
	fwrite(time_and_flags, sizeof(time_and_flags), 1, log);
	fflush(log);
	munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(log), 0), 4096);
}

static void log_to_dump(FILE *log, uintptr_t address, const char *name)
{
	static uint64_t count;
	uint32_t prefix[] = { 0, 56 + strlen(name) + 1 + sizeof(code) };
	uint64_t ids = (uint64_t)getpid() << 32 | getpid();
	uint64_t fields[] = { now_ns(), ids, address, address, sizeof(code), count++ };

	fwrite(prefix, sizeof(prefix), 1, log);
	fwrite(fields, sizeof(fields), 1, log);
	fwrite(name, strlen(name) + 1, 1, log);
	fwrite(code, sizeof(code), 1, log);
}

__attribute__((noinline)) void run(void (*function)(long), clock_t clocks)
{
	for (clock_t end = clock() + clocks; clock() < end;)
		function(1000000);
}

int main(int argc, char **argv)
{
	static const char *const names[] = { "jit_first", "jit_second a.js:1" };
	bool is_dump = argc > 1 && !strcmp(argv[1], "dump");
	void *memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	snprintf(path, sizeof(path), is_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
	unlink(path);

	FILE *log = fopen(path, "w+x");

	if (!log || memory == MAP_FAILED) {
		perror("jit");
		return 1;
	}
	puts(path);
	memcpy(memory, code, sizeof(code));
	if (is_dump)
		start_dump(log);
	for (int i = 0; i < 2; i++) {
		if (is_dump)
			log_to_dump(log, (uintptr_t)memory, names[i]);
		else
			fprintf(log, "%p %zx %s\n", memory, sizeof(code), names[i]);
		run(memory, (i ? 3 : 1) * CLOCKS_PER_SEC / 25);
	}
	return fclose(log) != 0;
}
