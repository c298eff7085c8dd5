/*
 * ranges.h - the NVTX ranges that are open.
 *
 * NVTX loads the library named by NVTX_INJECTION64_PATH and calls it directly, often before CUDA
 * has started, so ranges are tracked whether or not anything is being recorded yet.
 */
#pragma once

#include "guest/guest.h"

#define MAX_RANGES 128
#define MAX_RANGE_NAME 256

struct range {
	uint64_t handle; /* a pushed range's domain, or a started range's id */
	uint64_t start_ns;
	uint32_t tid;
	char name[MAX_RANGE_NAME];
};

/* Oldest first. */
struct range_list {
	size_t count;
	size_t excess; /* ranges that were pushed when the list was full */
	struct range ranges[MAX_RANGES];
};

/* The ranges of nvtxRangeStart(), which any thread may end. Needs the journal's lock. */
const struct range_list *ranges_started(void);

/* These two return the range's depth, as NVTX does, or -1. */
int ranges_push(uint64_t domain, const char *name);
int ranges_pop(uint64_t domain);

uint64_t ranges_start(const char *name);
void ranges_end(uint64_t id);
