/*
 * sample_layout.h - what perfrec tells the in-process sampler, and the files that it writes.
 *
 * A file is a struct sample_header and then records, all little-endian. A record starts with a
 * struct sample_head and is padded with zeros to a multiple of 8 bytes. Readers skip kinds that
 * they do not know. A process has several files if its threads were sampled at the same moment, or
 * if one grew large, and each stands alone. Times are nanoseconds on CLOCK_MONOTONIC.
 *
 * Stacks form a tree: a node is a frame and its parent is its caller, so a new stack costs only the
 * frames in which it differs from an old one. Modules, functions and nodes share one series of ids,
 * which counts them from 1 in the order of the file. SAMPLE_FORGET starts the series again.
 */
#pragma once

#include <stdint.h>

/* The recording's sampler/ folder. Without it the library does nothing. */
#define SAMPLE_FOLDER_VARIABLE "PERFPIPE_SAMPLER"

/*
 * The library's name in LD_PRELOAD. AddressSanitizer's runtime refuses to start behind a library
 * that might replace malloc(), and goes by whether that library's path contains its own name.
 */
#define SAMPLE_PRELOAD_NAME "may-precede-libasan.so"

#define SAMPLE_VERSION 1
#define SAMPLE_MAGIC "PPCPUREC"
#define SAMPLE_SUFFIX ".ppcpu" /* PID-N.ppcpu */

/* In the folder. perfrec holds flock() on it for as long as it wants samples. */
#define SAMPLE_SETTINGS_NAME "settings"

/* In the folder too: a line "PATH START SIZE BUILD-ID" for the kernel and each of its modules. */
#define SAMPLE_KERNEL_NAME "kernel"

enum sample_setting_flag {
	SETTING_PERF_RUNS = 1,	   /* so perf's stacks stand wherever the sampler gives none */
	SETTING_PYTHON_ONLY = 2,   /* leave other programs to perf */
	SETTING_CLOCK_EVENTS = 4,  /* perf_event_open() is allowed */
	SETTING_KERNEL_FRAMES = 8, /* for samples in the kernel too */
	SETTING_USER_ONLY = 16,	   /* a CPU timer that expires in the kernel could cause EINTR */
};

struct sample_settings {
	uint32_t version;
	uint32_t flags;
	uint64_t rate_hz; /* 0: fast at first, then slower */
	uint64_t start_ns;
	uint64_t rotate_bytes;
	uint64_t pid_namespace;	  /* perfrec's, as an inode number */
	uint64_t seccomp_filters; /* how many perfrec runs under */
};

/* Why a process, or a part of its time, was not sampled. A header has a bit for each. */
enum sample_obstacle {
	OBSTACLE_SIGNAL_TAKEN,
	OBSTACLE_SIGNAL_BLOCKED,
	OBSTACLE_SMALL_SIGNAL_STACK,
	OBSTACLE_SECCOMP,
	OBSTACLE_PID_NAMESPACE,
	OBSTACLE_UNKNOWN_PYTHON,
	OBSTACLE_SANITIZER,
	OBSTACLE_GO,
	OBSTACLE_NO_RESOURCES,
	OBSTACLE_NO_CLOCK_EVENT, /* the thread was sampled all the same, at the kernel's ticks */
	OBSTACLE_MEMORY_LIMIT,
	OBSTACLE_LOCKED_MEMORY,
	OBSTACLE_COUNT,
};

enum sample_header_flag {
	HEADER_PLAIN_NAMES = 1, /* Python functions are named without their class */
	HEADER_STOPPED = 2,	/* the process has been left to perf */
	HEADER_PYTHON = 4,
	HEADER_PERF_RUNS = 8,
	HEADER_USER_ONLY = 16, /* time in the kernel is left to perf */
};

/* Kept up to date in place, so the file is whole at every moment. */
struct sample_header {
	char magic[8];
	uint32_t version;
	uint32_t size; /* where the first record starts */
	uint64_t end;  /* where the last one ends; zeros follow */
	uint32_t pid;
	uint32_t flags;
	uint32_t obstacles;
	uint32_t write_errno; /* why the file could not grow, or 0 */
	uint64_t tick_ns;     /* the kernel's */
	char comm[16];
};

enum sample_kind {
	SAMPLE_MODULE = 1,
	SAMPLE_FUNCTION = 2,
	SAMPLE_NATIVE = 3, /* this and the next three are a struct sample_node */
	SAMPLE_PYTHON = 4,
	SAMPLE_KERNEL = 5,
	SAMPLE_TRUNCATED = 6,
	SAMPLE_FORGET = 7, /* a head alone */
	SAMPLE_CLOCK = 8,  /* this and the next two are a struct sample_taken */
	SAMPLE_TICK = 9,
	SAMPLE_END = 10, /* the thread ended; it has no node and no weight */
};

struct sample_head {
	uint16_t kind;
	uint16_t size; /* of the whole record, with its padding */
};

enum sample_module_flag {
	MODULE_SAMPLER = 1,
	MODULE_INTERPRETER = 2, /* holds the CPython whose frames are in the stacks */
	MODULE_VDSO = 4,
};

struct sample_module {
	struct sample_head head;
	uint16_t flags;
	uint16_t build_id_size;
	uint8_t build_id[32];
	char path[]; /* terminated */
};

struct sample_function {
	struct sample_head head;
	char texts[]; /* its name and then its file, each terminated */
};

struct sample_node {
	struct sample_head head;
	uint32_t parent; /* 0 for a root */
	/*
	 * Python: a function. Native: a module, 0 for generated code, or the function that a JVM's
	 * interpreter was running there, and then there is no place.
	 */
	uint32_t owner;
	uint32_t reserved;
	/*
	 * Python: the line. Native: the return address, as a virtual address of the module's ELF
	 * file, or for a leaf one more than its instruction's. Kernel: likewise, or 0 if unknown.
	 */
	uint64_t place;
};

/*
 * A SAMPLE_CLOCK weighs its period. A SAMPLE_TICK is taken at the kernel's ticks, and its weight is
 * an estimate, to be scaled to the CPU time that the clock's samples leave over.
 */
struct sample_taken {
	struct sample_head head;
	uint32_t tid;
	uint32_t node; /* the leaf */
	uint32_t cpu;
	uint64_t time_ns;
	uint64_t since_ns; /* the thread has been sampled without a break from then on */
	uint64_t weight_ns;
	uint64_t cpu_ns; /* what the kernel charged the thread since its last record */
	char comm[16];
};

_Static_assert(sizeof(struct sample_header) == 64 && sizeof(struct sample_taken) == 64 &&
		       sizeof(struct sample_node) == 24,
	       "the layout is fixed");
