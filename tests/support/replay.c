/* The main() of a fuzzer outside libFuzzer: it runs each file named, cut at every byte. */
#include <stdio.h>

#include "base/file.h"
#include "tests/support/fuzz.h"

/* A larger file is cut at about this many places, evenly spread. */
#define MOST_CUTS 4096

static void run_prefix(struct slice bytes)
{
	/* An exact allocation, so that the sanitizer sees a read past the end. */
	AUTO_FREE uint8_t *copy = xmalloc(bytes.len);

	memcpy(copy, bytes.ptr, bytes.len);
	LLVMFuzzerTestOneInput(copy, bytes.len);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fprintf(stderr, "usage: %s FILE...\n", argv[0]);
		return 2;
	}
	for (int i = 1; i < argc; i++) {
		SCOPED(buf) bytes = { 0 };

		if (!file_read(argv[i], &bytes)) {
			perror(argv[i]);
			return 1;
		}
		printf("%s\n", argv[i]);
		fflush(stdout);
		for (size_t cut = 0; cut < bytes.len; cut += (bytes.len / MOST_CUTS) | 1)
			run_prefix(slice_head(buf_slice(&bytes), cut));
		run_prefix(buf_slice(&bytes));
	}
	return 0;
}
