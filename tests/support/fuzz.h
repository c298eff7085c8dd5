/* fuzz.h - what the fuzzers share. */
#pragma once

#include <stdint.h>

#include "base/input.h"
#include "stream/sink.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/*
 * Runs @produce over the bytes and writes its records as a stream. Whatever the bytes were, that
 * stream must read back whole and be written again the same in both forms, or this aborts.
 */
void fuzz_producer(const uint8_t *data, size_t size,
		   void (*produce)(struct input *in, struct sink *sink));

/* For a fuzzer that writes files: thousands of runs a second would wait for a disk. */
void fuzz_keep_scratch_in_memory(void);
