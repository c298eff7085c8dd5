/* cpython_layout.h - where each version of CPython keeps what a stack walk reads. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The same in every version, on a 64-bit machine with the GIL. */
enum {
	OBJECT_TYPE = 8,
	OBJECT_LENGTH = 16,
	TYPE_BASIC_SIZE = 32,
	TYPE_DESTRUCTOR = 48,
	BYTES_DATA = 32,
	STR_STATE = 32,
	STR_IS_COMPACT = 0x20,
	STR_IS_ASCII = 0x40,
	FRAME_OWNED_BY_GENERATOR = 1,
	FRAME_OWNED_BY_NATIVE_CODE = 3, /* and above, from 3.12 */
	REFERENCE_TAGS = 3,		/* in a frame's pointer to its code, from 3.14 */
};

/* Byte offsets, from CPython's headers. A field that a version lacks is left out. */
struct cpython_layout {
	int minor;
	struct {
		uint8_t frame, cframe;
	} thread;
	/* What each call of _PyEval_EvalFrameDefault() keeps on the C stack, in 3.10 to 3.12. */
	struct {
		uint8_t frame, previous;
	} cframe;
	struct {
		uint8_t previous, code, position, owner, is_entry;
	} frame;
	/* From 3.11 the bytecode starts at @size, and @name is the qualified name. */
	struct {
		uint8_t size, name, file, first_line, lines, first_traceable, version;
	} code;
	struct {
		uint8_t ascii_size, compact_size;
	} str;
};

#define CPYTHON_OLDEST_MINOR 9
#define CPYTHON_NEWEST_MINOR 14

/* The layout of Python 3.@minor, which its patch releases keep, or NULL. */
const struct cpython_layout *cpython_layout(long minor);
