/* process.h - what /proc says about other processes. Any of them may vanish at any moment. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buf.h"

struct pid_list {
	pid_t *items;
	size_t len;
	size_t cap;
};

void pid_list_fini(struct pid_list *list);
bool pid_list_has(const struct pid_list *list, pid_t pid);

/* Leaves @pid alone unless all of @text is a possible pid. */
bool pid_parse(struct slice text, pid_t *pid);

/* Replaces @to with /proc/@pid/@name. */
bool process_read(pid_t pid, const char *name, struct buf *to);

/* The value of the line that starts with @key in /proc/@pid/status, borrowed from @text. */
struct slice process_status(pid_t pid, struct slice key, struct buf *text);

/* Whether @pid exists and is not a zombie. */
bool process_is_alive(pid_t pid);

/* Whether it is blocked in a call such as poll(). */
bool process_is_sleeping(pid_t pid);

/* Whether this process has any. It is far cheaper than listing them. */
bool process_has_children(void);

/* Whether it is sure to have none but those in @list. That too is cheap. */
bool process_has_only_children(const struct pid_list *list);

/* What @pid calls itself in its own pid namespace. */
pid_t process_inner_pid(pid_t pid);

/* Its resident memory that is not backed by a file, or 0. */
uint64_t process_private_bytes(pid_t pid);

/* The CPU time of all its threads, or 0 if it has gone. */
int64_t process_cpu_ns(pid_t pid);

struct cpu_times {
	int64_t all_ns;
	int64_t kernel_ns; /* of that; most kernels estimate it from their timer's ticks */
};

static inline struct cpu_times cpu_times_add(struct cpu_times a, struct cpu_times b)
{
	return (struct cpu_times){ a.all_ns + b.all_ns, a.kernel_ns + b.kernel_ns };
}

static inline struct cpu_times cpu_times_subtract(struct cpu_times a, struct cpu_times b)
{
	return (struct cpu_times){ a.all_ns - b.all_ns, a.kernel_ns - b.kernel_ns };
}

struct rusage;
struct cpu_times cpu_times_of(const struct rusage *usage);

struct process_usage {
	char comm[16];
	int64_t born_ns;	   /* on CLOCK_BOOTTIME */
	struct cpu_times own;	   /* of its threads, also those that have ended */
	struct cpu_times children; /* of those that it has reaped */
};

bool process_read_usage(pid_t pid, struct process_usage *usage);

/* The unit in which /proc gives times. */
int64_t process_tick_ns(void);

/* The time that one thread has spent on a CPU, and waiting for one. */
bool process_thread_times(pid_t tid, uint64_t *cpu_ns, uint64_t *wait_ns);

/* Each appends to @list. */
void process_list_numbers(const char *folder, struct pid_list *list); /* its names from 1 up */
void process_list_all(struct pid_list *list);
void process_list_threads(pid_t pid, struct pid_list *list);

/* Appends every descendant of the processes in @list, but for @pruned and theirs. */
void process_add_descendants(struct pid_list *list, const struct pid_list *pruned);
