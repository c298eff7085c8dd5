/*
 * python_stack.h - the Python frames of a thread that is off the CPU, read from another process.
 *
 * The interpreter's list of thread states leads to the thread's innermost frame. The chain of
 * frames is copied first, because it holds only while the thread stands still. The code objects,
 * which do not change, are read afterwards.
 */
#pragma once

#include "collect/wait/native_stack.h"

struct python_frame {
	uint64_t code, position;
	bool is_generator;
	uint64_t anchor; /* an address in the native frame that runs it, or UINT64_MAX */
	frame_id id;	 /* 0 for a frame that has not started */
};

/* Zeroed is empty. It is meant to be used again and again, and remembers code objects. */
struct python_frames {
	VEC(struct python_frame) list; /* leaf first */
	bool is_whole;
	int64_t copied_ns; /* when the chain had been read */

	struct intern code_keys;
	VEC(struct python_code) codes;
	struct arena line_tables;
	struct map ids; /* by code and position */
};

/* Where one thread's PyThreadState was last found. Zeroed is unknown. */
struct python_thread {
	uint64_t state, id_offset;
	pid_t inner_tid; /* as the thread knows itself, in its pid namespace */
};

void python_frames_fini(struct python_frames *frames);

/*
 * Reads the frames of the thread target->tid, or none if it has none. @native is its stack at the
 * same moment, and may be empty. The target must have a CPython.
 */
void python_frames_read(struct python_frames *frames, const struct target *target,
			const struct native_stack *native, struct python_thread *thread);

/* Whether the futex at @address is part of the GIL. */
bool python_is_gil(const struct target *target, uint64_t address);
