/* tidy.h - shortens the name of a compiled function to what tells it from its neighbours. */
#pragma once

#include "base/buf.h"

/*
 * Appends @symbol without its parameter lists, its quotes and the 'L' of a JVM class descriptor.
 * A Rust name that was demangled only as C++ is finished. The result is never empty.
 */
void tidy_symbol(struct slice symbol, struct buf *to);
