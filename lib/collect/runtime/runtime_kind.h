/* runtime_kind.h - the runtimes that perfrec knows, and how to tell which one a process is. */
#pragma once

#include "supervise/process.h"

enum runtime_kind { RUNTIME_UNKNOWN, RUNTIME_PYTHON, RUNTIME_RUBY, RUNTIME_JAVA, RUNTIME_NODE };
#define RUNTIME_KINDS (RUNTIME_NODE + 1)

struct runtime_facts {
	const char *name;
	const char *profiler;	/* its command, or NULL if there is none */
	const char *ready_text; /* what that prints once it has started and takes SIGINT */
	const char *no_map; /* why there is nothing to go on, without a profiler or a perf map */
};

extern const struct runtime_facts runtime_facts[RUNTIME_KINDS];

/* By the name of its executable. This is cheap. */
enum runtime_kind runtime_of_path(struct slice path);
enum runtime_kind runtime_of_executable(pid_t pid);

/* By its libraries, as with uWSGI. The runtime may be linked in and never used. */
enum runtime_kind runtime_of_libraries(pid_t pid);

enum jvm_attach {
	JVM_ATTACH_SAFE,
	JVM_ATTACH_NOT_YET, /* the signal that starts an attach could kill it */
	JVM_ATTACH_REFUSED, /* it would print a thread dump among its output */
};

/* @is_old says that it has run for longer than a JVM takes to start. */
enum jvm_attach runtime_jvm_attach(pid_t pid, bool is_old);
