/* merge-scale's arithmetic on any two streams: perf's, a form feed, then the runtime's. */
#include "join/merge/merge.h"

#include <sys/mman.h>

#include "base/file.h"
#include "tests/support/fuzz.h"

static int file_of(struct slice bytes)
{
	int fd = memfd_create("stream", 0);

	if (fd < 0 || !file_write_all(fd, bytes))
		abort();
	return fd;
}

static void produce(struct input *in, struct sink *sink)
{
	struct slice runtime = input_peek(in, INPUT_MAX_LINE);
	struct slice perf = { 0 };

	slice_split(&runtime, '\f', &perf);

	AUTO_CLOSE int perf_fd = file_of(perf);
	AUTO_CLOSE int runtime_fd = file_of(runtime);
	AUTO_FREE char *perf_path = xasprintf("/proc/self/fd/%d", perf_fd);
	AUTO_FREE char *runtime_path = xasprintf("/proc/self/fd/%d", runtime_fd);
	struct cli_operands files = { (char *[]){ perf_path, runtime_path, NULL }, 2 };
	struct error err;

	merge_files(&(struct merge_options){ .offset_ns = UNKNOWN }, files, sink, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_producer(data, size, produce);
	return 0;
}
