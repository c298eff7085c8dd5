/* hash.h - xxHash, compiled in, since the library may need nothing but glibc. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>
