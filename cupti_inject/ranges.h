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
#define MAX_GROUPED_KINDS 4

struct range {
	uint64_t handle; /* a pushed range's domain, or a started range's id */
	uint64_t start_ns;
	uint64_t hash; /* of the part of its name that stacks show */
	uint32_t tid;
	uint16_t shown_length;
	bool is_collective;
	char name[MAX_RANGE_NAME];
};

/* Oldest first. */
struct range_list {
	size_t count;
	size_t excess; /* ranges that were pushed when the list was full */
	struct range ranges[MAX_RANGES];
};

/* A call of NCCL's that moves data. The name lasts for good. */
struct collective {
	const char *name;
	uint64_t bytes;
};

struct thread_ranges {
	/* The collectives since ncclGroupStart(), added up by name. */
	size_t group_depth;
	struct collective grouped[MAX_GROUPED_KINDS];
	struct range_list pushed;
};

struct thread;

/* These two need the journal's lock. */

/* The ranges of nvtxRangeStart(), which any thread may end. */
const struct range_list *ranges_started(void);

/* Stands for the names of all that @thread has open. */
uint64_t ranges_hash(const struct thread *thread);

/* These three return the range's depth, as NVTX does, or -1. */
int ranges_push(uint64_t domain, const char *name);
int ranges_push_collective(uint64_t domain, struct collective collective);
int ranges_pop(uint64_t domain);

uint64_t ranges_start(const char *name);
void ranges_end(uint64_t id);
