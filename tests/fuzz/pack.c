#include <stdio.h>

#include "base/file.h"
#include "base/listing.h"
#include "recording/tar.h"
#include "recording/unpack.h"
#include "tests/support/fuzz.h"

#define CHECKSUM_OFFSET 148
#define CHECKSUM_SIZE 8
#define MAGIC_OFFSET 257

/* No mutated header would get past its checksum otherwise. */
static void mend_checksums(struct buf *tar)
{
	for (size_t at = 0; at + TAR_BLOCK_SIZE <= tar->len; at += TAR_BLOCK_SIZE) {
		char *block = tar->ptr + at;
		unsigned sum = 0;

		if (memcmp(block + MAGIC_OFFSET, "ustar", strlen("ustar")))
			continue;
		memset(block + CHECKSUM_OFFSET, ' ', CHECKSUM_SIZE);
		for (size_t i = 0; i < TAR_BLOCK_SIZE; i++)
			sum += (unsigned char)block[i];
		snprintf(block + CHECKSUM_OFFSET, CHECKSUM_SIZE, "%06o", sum);
	}
}

/* Nothing may appear beside the directory, and after a refusal not even that. */
static void produce(struct input *in, struct sink *sink)
{
	struct error err;
	AUTO_FREE char *outside = file_make_scratch(&err);
	SCOPED(listing) names = { 0 };

	if (!outside)
		abort();

	AUTO_FREE char *dir = xasprintf("%s/inside", outside);
	bool is_extracted = pack_extract(in, dir, sink, &err);

	if (!listing_init(&names, outside, &err) || names.len != is_extracted ||
	    !file_remove_tree(outside))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(buf) tar = { 0 };

	fuzz_keep_scratch_in_memory();
	buf_add(&tar, (struct slice){ (const char *)data, size });
	mend_checksums(&tar);
	fuzz_producer((const uint8_t *)buf_slice(&tar).ptr, tar.len, produce);
	return 0;
}
