/*
 * cursor.h - bounded reads of outside bytes, in this machine's byte order.
 *
 * An overrun sticks and reads as zero, so decode a whole record and check cursor_ok() once.
 */
#pragma once

#include <stdint.h>

#include "base/mem.h"
#include "base/slice.h"

struct cursor {
	const char *at;
	const char *end;
	bool overrun;
};

static inline struct cursor cursor_over(struct slice bytes)
{
	return (struct cursor){ bytes.ptr, bytes.len ? slice_end(bytes) : bytes.ptr, false };
}

static inline bool cursor_ok(const struct cursor *cur)
{
	return !cur->overrun;
}

static inline size_t cursor_left(const struct cursor *cur)
{
	return (size_t)(cur->end - cur->at);
}

static inline void cursor_fail(struct cursor *cur)
{
	cur->at = cur->end;
	cur->overrun = true;
}

/* The next @count bytes, or none. */
static inline struct slice cursor_bytes(struct cursor *cur, uint64_t count)
{
	if (unlikely(count > cursor_left(cur))) {
		cursor_fail(cur);
		return SLICE("");
	}
	cur->at += count;
	return (struct slice){ cur->at - count, (size_t)count };
}

#define DEFINE_CURSOR_READ(name, type)                           \
	static inline type name(struct cursor *cur)              \
	{                                                        \
		type value = 0;                                  \
		if (likely(cursor_left(cur) >= sizeof(value))) { \
			memcpy(&value, cur->at, sizeof(value));  \
			cur->at += sizeof(value);                \
		} else {                                         \
			cursor_fail(cur);                        \
		}                                                \
		return value;                                    \
	}

DEFINE_CURSOR_READ(cursor_u8, uint8_t)
DEFINE_CURSOR_READ(cursor_u16, uint16_t)
DEFINE_CURSOR_READ(cursor_u32, uint32_t)
DEFINE_CURSOR_READ(cursor_u64, uint64_t)

/* An unsigned LEB128 number. */
static inline uint64_t cursor_varint(struct cursor *cur)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cur);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
	cursor_fail(cur);
	return 0;
}

/* The bytes before the next NUL, which is consumed too. */
static inline struct slice cursor_string(struct cursor *cur)
{
	const char *start = cur->at;
	const char *nul = slice_find(slice_between(start, cur->end), '\0');

	if (!nul) {
		cursor_fail(cur);
		return SLICE("");
	}
	cur->at = nul + 1;
	return slice_between(start, nul);
}
