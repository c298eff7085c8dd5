/* demangle.h - C++ and Rust names as people write them. */
#pragma once

#include "base/buf.h"

enum demangle_style {
	DEMANGLE_SHORT, /* as perf prints it: no return type, parameters or hash */
	DEMANGLE_FULL,	/* with the types, as c++filt prints it */
};

/* Appends @name demangled, or as it is if it is not mangled. */
void demangle(const char *name, enum demangle_style style, struct buf *to);
