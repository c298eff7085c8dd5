/* jit_name.h - the function that a JIT compiler's name for a piece of code stands for. */
#pragma once

#include "base/buf.h"

#define JIT_UNNAMED "[JIT code]"
#define JIT_AMBIGUOUS "[ambiguous JIT code]" /* several functions had the address at that time */

/*
 * V8 compiles a function several times, and logs "JS:~sort /srv/a.js:3:14", then the same with '^',
 * '+' and '*'. This returns what they share, which is all of any other @name.
 */
struct slice jit_name_without_tier(struct slice name);

/* If @name is one of V8's, appends it as it is shown: "sort /srv/a.js:3:14". */
bool jit_name_show(struct slice name, struct buf *to);
