/*
 * qualify.h - a Python function's qualified name, where the interpreter has only its plain one.
 *
 * Before 3.11 a code object does not know its class, so every `forward` in a file has one name. The
 * source file does: a line's scopes are the `class` and `def` statements above it that are indented
 * less. A name stays plain if the file is gone, or no longer has that function at that line.
 */
#pragma once

#include "base/map.h"
#include "base/mem.h"
#include "stream/catalog.h"

/* The files that have been read. Zeroed is empty. It serves one catalog. */
struct qualifier {
	struct map files; /* a path's name -> its first scope and their count */
	VEC(struct python_scope) scopes;
};

void qualifier_fini(struct qualifier *qualifier);

/* As __qualname__ would be for @frame's symbol, file and line. One that is qualified already stays.
 */
name_id qualifier_name(struct qualifier *qualifier, struct catalog *cat, const struct frame *frame);
