/*
 * layout.h - the raw GPU records: what the injection library writes and cupti-dump reads.
 *
 * A file is one process's: a struct raw_header, then records, all little-endian. A record starts
 * with a struct raw_head and is padded with zeros to a multiple of 8 bytes. Readers skip kinds
 * that they do not know, and bytes after the fields that they know. A process that dies can leave
 * its last record cut. Times are nanoseconds on CLOCK_MONOTONIC. A long run has several files,
 * and each can be read without the others.
 *
 * Texts, modules, frames, stacks and shapes are definitions. They share one range of ids, from 1 to
 * RAW_MAX_ID, and each comes before its first use. Id 0 is "unknown". RAW_FORGET ends them all.
 *
 * What happens often is in packs, as a few bytes that refer to definitions: see struct raw_pack.
 * Version 1 had no packs or shapes, and a record of its own for each launch and piece of work.
 *
 * A launch mostly comes just before the work that it caused, and the two share a correlation id.
 * A replayed graph is one launch with the work of every node. A call that failed or that a graph
 * captured is no launch, except in version 1.
 */
#pragma once

#include <stdint.h>

#define RAW_MAGIC "PPGPUREC"
#define RAW_VERSION 2
#define RAW_SUFFIX ".ppgpu" /* PID.ppgpu, then PID-N.ppgpu with the next N that is free */
#define RAW_MAX_ID (1u << 18)
#define RAW_MAX_RECORD 65528

/* The directory to write to, which must exist. Without it the library does nothing. */
#define RAW_DIRECTORY_VARIABLE "PERFPIPE_GPU_DIR"

/* The size past which the next file is started. */
#define RAW_ROTATE_VARIABLE "PERFPIPE_ROTATE_BYTES"
#define RAW_ROTATE_DEFAULT (64u << 20)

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
	RAW_THREAD = 6, /* this and the next four are version 1's */
	RAW_LAUNCH = 7,
	RAW_KERNEL = 8,
	RAW_MEMCPY = 9,	 /* a struct raw_transfer */
	RAW_MEMSET = 10, /* a struct raw_transfer */
	RAW_RANGE = 11,
	RAW_LOST = 12,
	RAW_NOTE = 13,
	RAW_END = 14, /* a struct raw_mark. Without it the process was killed, or still runs */
	RAW_DEVICE = 15,
	RAW_SHAPE = 16,
	RAW_PACK = 17,
	RAW_CONTINUED = 18, /* a struct raw_mark. It ends a file that is not the process's last */
	RAW_UNSEEN = 19,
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
	RAW_FRAME_RANGE = 3,	  /* an NVTX range that was open on the thread */
	RAW_FRAME_TRUNCATED = 4,  /* stands for native or Python callers that could not be had */
	RAW_FRAME_THREAD = 5,	  /* the name of the thread that the stack's root ran on */
	RAW_FRAME_BACKWARD = 6,	  /* an autograd node's backward work starts here */
	RAW_FRAME_OLD_PYTHON = 7, /* before 3.11, where a method's name lacks its class */
};

struct raw_frame {
	struct raw_head head;
	uint32_t id;
	uint32_t type;
	uint32_t name; /* a text: the Python function, range, thread or autograd node */
	uint32_t file; /* Python: a text. Native: a module, or 0 for code that is in none */
	uint32_t line; /* Python */
	/* Native: the return address, as a virtual address of the module's ELF file. */
	uint64_t vaddr;
};

/*
 * Root first: the thread, the open ranges, then the native frames, with each Python frame after the
 * interpreter's frame that was running it. Under an autograd node, the stack that made the node and
 * a RAW_FRAME_BACKWARD take the place of the engine's frames. Version 1 has no RAW_FRAME_THREAD,
 * and goes on into the profiler's own frames.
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

/* The physical GPU behind a device number of this process. It may follow the device's work. */
struct raw_device {
	struct raw_head head;
	uint32_t device;
	uint8_t uuid[16];
	/* From version 2. Of a MIG slice, else zeros. */
	uint8_t mig_uuid[16];
};

enum raw_shape_type {
	RAW_SHAPE_KERNEL = 1,
	RAW_SHAPE_MEMCPY = 2,
	RAW_SHAPE_MEMSET = 3,
	RAW_SHAPE_MIGRATION = 4, /* of unified memory, which no call launches */
};

/* All of a piece of work but its launch and its times. A loop has the same shapes every turn. */
struct raw_shape {
	struct raw_head head;
	uint32_t id;
	uint32_t name;	/* a text: a kernel's mangled name, or a direction such as HtoD */
	uint32_t maker; /* the stack that made the graph node, or allocated what migrates */
	uint32_t device;
	uint32_t stream;
	uint32_t graph; /* 0 outside a graph */
	uint32_t node;	/* within the graph */
	uint64_t size;	/* a kernel's grid along x, or else bytes */
	uint16_t grid_y, grid_z;
	uint16_t block_x, block_y, block_z;
	uint16_t type;
	uint32_t reserved;
};

/*
 * A run of items, each of one to three unsigned LEB128 numbers. The first is an operand times
 * RAW_OPS plus one of these. A number marked ~ is a zigzag-coded difference from the same number of
 * the last such item in the pack, or from 0, so each pack can be read alone.
 */
enum raw_op {
	RAW_OP_END = 0,		/* the padding */
	RAW_OP_LAUNCH = 1,	/* ~stack, ~correlation, ~time */
	RAW_OP_WORK = 2,	/* ~shape, start less the last work's end (zigzag), duration */
	RAW_OP_WAIT = 3,	/* ~stack, ~start, duration: a call that blocked on the GPU */
	RAW_OP_THREAD = 4,	/* tid, for the launches and waits after it */
	RAW_OP_CORRELATION = 5, /* id, for the work after it. A launch sets that too */
	RAW_OP_MEMORY = 6,	/* enum raw_memory, device, time: starts a list of the next */
	RAW_OP_BYTES = 7,	/* ~stack, blocks, bytes. A list may go on in the next pack */
	RAW_OPS,
};

enum raw_memory {
	RAW_MEMORY_ALLOCATED = 1, /* since the last such list */
	RAW_MEMORY_REFUSED = 2,	  /* one allocation that failed */
	/* Each of these replaces the last of its kind and device, also in an earlier file. */
	RAW_MEMORY_AT_PEAK = 3,
	RAW_MEMORY_AT_REFUSAL = 4,
	RAW_MEMORY_OF_LIBRARIES = 5, /* the most that those under PyTorch held beside its tensors */
};

struct raw_pack {
	struct raw_head head;
	uint32_t count;	   /* of its launches and pieces of work */
	uint32_t checksum; /* the low half of XXH3_64bits() of the items and their padding */
	uint32_t reserved;
	uint8_t items[];
};

/* A time in which the GPU may have run work that CUPTI does not report. */
struct raw_unseen {
	struct raw_head head;
	uint32_t reserved;
	uint64_t start_ns;
	uint64_t end_ns;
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

/* The rest is only in version 1. */

/* Comes before a thread's first launch, and again if its name changes. Outlives RAW_FORGET. */
struct raw_thread {
	struct raw_head head;
	uint32_t tid;
	char comm[16];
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

_Static_assert(sizeof(struct raw_header) == 128, "the layout is fixed");
_Static_assert(sizeof(struct raw_shape) == 56, "it has no padding");
_Static_assert(sizeof(struct raw_launch) + sizeof(struct raw_kernel) == 88, "the layout is fixed");
