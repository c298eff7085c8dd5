/* protobuf.h - the two wire types of protocol buffers that profile.proto uses. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

/* A bare number, as in a packed field. */
static inline void protobuf_varint(struct buf *to, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buf_add_byte(to, (char)(value | 0x80));
	buf_add_byte(to, (char)value);
}

/* Zero is what a missing field reads as, so it is left out. */
static inline void protobuf_number(struct buf *to, unsigned field, uint64_t value)
{
	if (!value)
		return;
	protobuf_varint(to, field << 3);
	protobuf_varint(to, value);
}

/* Moves @content, which is a string, a message or packed numbers, into a field of @to. */
static inline void protobuf_nest(struct buf *to, unsigned field, struct buf *content)
{
	protobuf_varint(to, field << 3 | 2);
	protobuf_varint(to, content->len);
	buf_add(to, buf_slice(content));
	content->len = 0;
}
