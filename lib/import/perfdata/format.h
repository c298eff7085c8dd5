/*
 * format.h - the numbers of the perf.data format that <linux/perf_event.h> may not have.
 *
 * They are from tools/perf/Documentation/perf.data-file-format.txt and from kernels newer than the
 * oldest that we build on.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "base/slice.h"

#define PERF_MAGIC SLICE("PERFILE2")
#define PERF_MAGIC_SWAPPED SLICE("2ELIFREP")
#define PERF_MAGIC_VERSION_1 SLICE("PERFFILE")

#define PERF_PIPE_HEADER_SIZE 16
#define PERF_RECORD_HEADER_SIZE sizeof(struct perf_event_header)
#define PERF_RECORD_SIZE_LIMIT ((size_t)1 << 16)

enum perf_type {
	/* The kernel's */
	TYPE_KSYMBOL = 17,
	TYPE_CALLCHAIN_DEFERRED = 22,
	TYPE_LAST_OF_KERNEL = TYPE_CALLCHAIN_DEFERRED,
	/* perf's own */
	TYPE_FIRST_OF_PERF = 64,
	TYPE_ATTR = 64,
	TYPE_EVENT_TYPE = 65,
	TYPE_TRACING_DATA = 66,
	TYPE_BUILD_ID = 67,
	TYPE_FINISHED_ROUND = 68,
	TYPE_AUXTRACE = 71,
	TYPE_EVENT_UPDATE = 78,
	TYPE_FEATURE = 80,
	TYPE_COMPRESSED = 81,
	TYPE_COMPRESSED_ALIGNED = 83,
	TYPE_LAST_OF_PERF = 84,
};

enum perf_feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OS_RELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_EVENT_DESC = 12,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_LIMIT = 256,
};

/* Bits of sample_type */
#define SAMPLE_AUX (UINT64_C(1) << 20)
#define SAMPLE_CGROUP (UINT64_C(1) << 21)
#define SAMPLE_DATA_PAGE_SIZE (UINT64_C(1) << 22)
#define SAMPLE_CODE_PAGE_SIZE (UINT64_C(1) << 23)
#define SAMPLE_WEIGHT_STRUCT (UINT64_C(1) << 24)
#define SAMPLE_KNOWN_BITS ((UINT64_C(1) << 25) - 1)

/* Bits of branch_sample_type and read_format */
#define BRANCH_HW_INDEX (UINT64_C(1) << 17)
#define BRANCH_COUNTERS (UINT64_C(1) << 19)
#define READ_LOST (UINT64_C(1) << 4)

/* Bits of a record's misc, each for its own type of record */
#define MISC_MMAP_BUILD_ID (1U << 14)
#define MISC_BUILD_ID_SIZE (1U << 15)
#define MISC_LOST_BY_FILTER (1U << 15)

#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define OFF_CPU_EVENT "offcpu-time"
#define OFF_CPU_TIMESTAMP (~UINT64_C(0) << 32)
#define EVENT_UPDATE_NAME 2
#define KSYMBOL_UNREGISTER 1
#define PERF_BUILD_ID_SIZE 20

struct perf_section {
	uint64_t offset, size;
};

struct perf_file_header {
	char magic[8];
	uint64_t size;
	uint64_t attr_size; /* of a perf_event_attr and the section of its ids */
	struct perf_section attrs, data, event_types;
	uint64_t features[FEATURE_LIMIT / 64];
};

/* The header that @bytes start with. What they lack of it reads as zero. */
static inline struct perf_event_header perf_record_header(struct slice bytes)
{
	struct perf_event_header header = { 0 };

	if (bytes.len >= sizeof(header))
		memcpy(&header, bytes.ptr, sizeof(header));
	else if (bytes.len)
		memcpy(&header, bytes.ptr, bytes.len);
	return header;
}

static inline bool perf_type_is_compressed(uint32_t type)
{
	return type == TYPE_COMPRESSED || type == TYPE_COMPRESSED_ALIGNED;
}

/* Item @index of an array of 64-bit words at any alignment. */
static inline uint64_t word_at(struct slice words, size_t index)
{
	uint64_t word;

	memcpy(&word, words.ptr + index * sizeof(word), sizeof(word));
	return word;
}

static inline size_t word_count(struct slice words)
{
	return words.len / sizeof(uint64_t);
}
