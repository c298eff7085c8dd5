/* demangle.h - C++ and Rust names as people write them. */
#pragma once

#include "base/buf.h"

enum demangle_style {
	DEMANGLE_SHORT, /* no return type or parameters */
	DEMANGLE_FULL,	/* with them, as the pinned perf prints it */
};

/* Appends @name demangled, or as it is if it is not mangled. An "@VERSION" or "@plt" is kept. */
void demangle(const char *name, enum demangle_style style, struct buf *to);
