/*
 * cpython.h - the calling thread's Python frames, read from the interpreter's memory.
 *
 * No GIL is needed: a thread's frames change only when that thread runs Python, they keep their
 * code objects alive, and what is read of those never changes.
 *
 * A signal, though, can stop the interpreter half way through linking a frame. The functions for
 * that case are async-signal-safe and guard every read, and the walk checks that the chain ends
 * where it must.
 */
#pragma once

#include "guest/trace.h"

#define MAX_PYTHON_DEPTH MAX_NATIVE_DEPTH
#define MAX_PYTHON_NAME 1024

/* A place in Python code. Equal bytes mean an equal function, file and line. */
struct python_site {
	const char *code;
	uint64_t stamp; /* tells this code object from others that have had its address */
	uint32_t offset;
	uint32_t is_entry; /* native code called it */
};

/* Leaf first. */
struct python_stack {
	size_t depth;
	bool truncated;
	bool is_changing; /* the frames do not fit together */
	struct python_site sites[MAX_PYTHON_DEPTH];
	/* An address in the native frame that runs each site, or UINTPTR_MAX if none is known. */
	uintptr_t anchors[MAX_PYTHON_DEPTH];
};

struct python_source {
	char function[MAX_PYTHON_NAME];
	char file[MAX_PYTHON_NAME];
	uint32_t line;
};

/* Looks for an interpreter in the process. If there is one that cannot be read, returns why. */
const char *cpython_init(void);

/* Whether a method's name comes with its class, as it does from 3.11. */
bool cpython_qualifies_names(void);

/* An address in the interpreter's code, or 0 if its frames are not read. */
uintptr_t cpython_address(void);

/* Whether the calling thread has Python frames. */
bool cpython_is_running(void);

/* Leaves @stack empty on a thread that is not running Python. */
void cpython_walk(struct python_stack *stack);
void cpython_walk_at_signal(struct python_stack *stack, struct guard *guard);

/*
 * Writes two words for each of the caller's innermost @max_frames frames: the address of its code,
 * with flags in the two low bits, and its place there. Equal words mean an equal walk until that
 * code is freed. Unlike a walk it reads no code object. Returns how many words.
 * For one thread at a time.
 */
size_t cpython_list_frames(uint64_t *words, size_t max_frames);

/* From now on the interpreter frees code by @replacement, which must call *@original. */
typedef void cpython_destructor(void *object);
void cpython_replace_code_destructor(cpython_destructor *replacement,
				     cpython_destructor **original);

/* Completes the anchors from the same moment's native stack, where the walk could not set them. */
void cpython_anchor(struct python_stack *stack, const struct trace *trace);

/* @site must be one that the calling thread is still in. */
void cpython_describe(const struct python_site *site, struct python_source *source);
void cpython_describe_at_signal(const struct python_site *site, struct guard *guard,
				struct python_source *source);
