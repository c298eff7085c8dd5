/* A runtime/ folder: a journal, a form feed, then the profiler's output. */
#include <fcntl.h>

#include "base/file.h"
#include "import/stacks/folder.h"
#include "tests/support/fuzz.h"

static void write_file(const char *folder, const char *name, struct slice bytes)
{
	AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0 || !file_write_all(fd, bytes))
		abort();
}

static void produce(struct input *in, struct sink *sink)
{
	struct slice profile = input_peek(in, INPUT_MAX_LINE);
	struct slice journal = { 0 };
	struct error err;
	AUTO_FREE char *folder = file_make_scratch(&err);

	if (!folder)
		abort();
	slice_split(&profile, '\f', &journal);
	write_file(folder, "1-1.pp", journal);
	write_file(folder, "1-1.out", profile);
	if (!folder_read(folder, sink, &err) || !file_remove_tree(folder))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_keep_scratch_in_memory();
	fuzz_producer(data, size, produce);
	return 0;
}
