/*
 * layout.h - the raw GPU records: what the injection library writes and cupti-dump reads.
 *
 * A file is one process's: a struct raw_header, then records, all little-endian. A record starts
 * with a struct raw_head and is padded with zeros to a multiple of 8 bytes. Readers skip kinds
 * that they do not know, and bytes after the fields that they know. A process that dies can leave
 * its last record cut. Times are nanoseconds on CLOCK_MONOTONIC.
 *
 * Texts, modules, frames and stacks are definitions. They share one series of ids, which counts up
 * from 1, and each comes before its first use. Id 0 is "unknown". RAW_FORGET starts the series
 * again, so neither writer nor reader ever holds more than RAW_MAX_ID of them.
 *
 * A launch comes before the work that it caused, so when correlation ids wrap, work belongs to the
 * latest launch before it with its id. Work comes in no set order, and a launch may cause any
 * amount: none while a graph is being captured, and every node when one is replayed.
 */
#pragma once

#include <stdint.h>

#define RAW_MAGIC "PPGPUREC"
#define RAW_VERSION 1
#define RAW_SUFFIX ".ppgpu" /* PID.ppgpu, or PID-N.ppgpu where that name is taken */
#define RAW_MAX_ID (1u << 18)
#define RAW_MAX_RECORD 65528

/* The directory to write to, which must exist. Without it the library does nothing. */
#define RAW_DIRECTORY_VARIABLE "PERFPIPE_GPU_DIR"

/* The library's `void f(uint32_t correlation)`, called at each launch for a uprobe to hang on. */
#define RAW_MARKER_FUNCTION "perfpipe_launch_marker"

/* Rewritten in place when the file cannot grow. An empty file means that it never could. */
struct raw_header {
	char magic[8];
	uint32_t version;
	uint32_t size; /* where the first record starts */
	uint32_t pid;
	uint32_t write_errno; /* why records were discarded, or 0 */
	uint64_t unwritten;   /* how many launches, kernels, copies and memsets were among them */
	uint64_t start_ns;
	int64_t realtime_offset_ns; /* add to a time to get the Unix time */
	char comm[16];
	char host[64]; /* not terminated if it fills the field */
};

enum raw_kind {
	RAW_TEXT = 1,
	RAW_MODULE = 2,
	RAW_FRAME = 3,
	RAW_STACK = 4,
	RAW_FORGET = 5, /* a struct raw_mark */
	RAW_THREAD = 6,
	RAW_LAUNCH = 7,
	RAW_KERNEL = 8,
	RAW_MEMCPY = 9,	 /* a struct raw_transfer */
	RAW_MEMSET = 10, /* a struct raw_transfer */
	RAW_RANGE = 11,
	RAW_LOST = 12,
	RAW_NOTE = 13,
	RAW_END = 14, /* a struct raw_mark. Without it the process was killed, or still runs */
	RAW_DEVICE = 15,
};

struct raw_head {
	uint16_t kind;
	uint16_t size; /* of the whole record, with its padding */
};

struct raw_text {
	struct raw_head head;
	uint32_t id;
	char text[]; /* terminated */
};

enum raw_module_flag {
	RAW_MODULE_PROFILER = 1,    /* the injection library or CUPTI */
	RAW_MODULE_INTERPRETER = 2, /* holds the CPython whose frames are in the stacks */
};

struct raw_module {
	struct raw_head head;
	uint32_t id;
	uint32_t path; /* a text */
	uint16_t flags;
	uint16_t build_id_size;
	uint8_t build_id[32];
};

enum raw_frame_type {
	RAW_FRAME_NATIVE = 1,
	RAW_FRAME_PYTHON = 2,
	RAW_FRAME_RANGE = 3,	 /* an NVTX range that was open on the thread */
	RAW_FRAME_TRUNCATED = 4, /* stands for native or Python callers that could not be had */
};

struct raw_frame {
	struct raw_head head;
	uint32_t id;
	uint32_t type;
	uint32_t name; /* a text: the Python function or the range */
	uint32_t file; /* Python: a text. Native: a module, or 0 for code that is in none */
	uint32_t line; /* Python */
	/* Native: the return address, as a virtual address of the module's ELF file. */
	uint64_t vaddr;
};

/*
 * Root first: the open ranges, then the native frames down to the profiler's own, with each Python
 * frame after the interpreter's frame that was running it.
 */
struct raw_stack {
	struct raw_head head;
	uint32_t id;
	uint32_t api; /* a text, such as cuLaunchKernel */
	uint32_t depth;
	uint32_t frames[];
};

struct raw_mark {
	struct raw_head head;
	uint32_t reserved;
	uint64_t time_ns;
};

/* Comes before a thread's first launch, and again if its name changes. Outlives RAW_FORGET. */
struct raw_thread {
	struct raw_head head;
	uint32_t tid;
	char comm[16];
};

/* The physical GPU behind a device number of this process. It may follow the device's work. */
struct raw_device {
	struct raw_head head;
	uint32_t device;
	uint8_t uuid[16];
};

/* A call that launches a kernel or a graph, or that copies or sets memory. */
struct raw_launch {
	struct raw_head head;
	uint32_t correlation;
	uint64_t time_ns;
	uint32_t tid;
	uint32_t stack;
};

/* How kernels and transfers start. Work without both times is counted in a RAW_LOST instead. */
struct raw_work {
	struct raw_head head;
	uint32_t correlation;
	uint64_t start_ns;
	uint64_t end_ns;
	uint32_t stream;
	uint32_t graph; /* 0 outside a graph */
	uint32_t node;	/* within the graph */
	uint32_t device;
};

struct raw_kernel {
	struct raw_work work;
	uint32_t name; /* a text, mangled */
	uint32_t grid_x;
	uint16_t grid_y, grid_z;
	uint16_t block_x, block_y, block_z;
	uint16_t reserved[3];
};

struct raw_transfer {
	struct raw_work work;
	uint64_t bytes;
	char direction[8]; /* such as HtoD; empty for a memset, or if unknown */
};

/* An NVTX range that has ended, on the thread that began it. */
struct raw_range {
	struct raw_head head;
	uint32_t tid;
	uint64_t start_ns;
	uint64_t end_ns;
	char name[]; /* terminated */
};

struct raw_lost {
	struct raw_head head;
	uint32_t reserved;
	uint64_t time_ns;
	uint64_t count; /* 0 if unknown, as when CUPTI could not be started */
	char what[16];	/* terminated: "kernels", "records"... */
	char reason[];	/* terminated */
};

/* A remark for the summary that is not a loss. */
struct raw_note {
	struct raw_head head;
	uint32_t reserved;
	char text[]; /* terminated */
};

_Static_assert(sizeof(struct raw_header) == 128, "the layout is fixed");
_Static_assert(sizeof(struct raw_launch) + sizeof(struct raw_kernel) == 88, "the layout is fixed");
