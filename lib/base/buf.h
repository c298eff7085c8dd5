/* buf.h - bytes that grow. Zeroed is empty. */
#pragma once

#include <stdarg.h>

#include "base/mem.h"
#include "base/slice.h"

struct buf {
	char *ptr;
	size_t len;
	size_t cap;
};

void buf_fini(struct buf *buf);

/* Room for @count more bytes. Write there, then add to buf->len. */
static inline char *buf_reserve(struct buf *buf, size_t count)
{
	if (unlikely(count >= buf->cap - buf->len))
		buf->ptr = vec_grow(buf->ptr, &buf->cap, buf->len + count + 1, 1);
	return buf->ptr + buf->len;
}

static inline void buf_add(struct buf *buf, struct slice text)
{
	if (text.len)
		memcpy(buf_reserve(buf, text.len), text.ptr, text.len);
	buf->len += text.len;
}

static inline void buf_add_byte(struct buf *buf, char byte)
{
	*buf_reserve(buf, 1) = byte;
	buf->len++;
}

PRINTF_LIKE(2, 3) void buf_printf(struct buf *buf, const char *format, ...);
PRINTF_LIKE(2, 0) void buf_vprintf(struct buf *buf, const char *format, va_list args);

/* Both are borrowed until @buf next changes. */
static inline struct slice buf_slice(const struct buf *buf)
{
	return (struct slice){ buf->ptr ? buf->ptr : "", buf->len };
}

static inline const char *buf_string(struct buf *buf)
{
	*buf_reserve(buf, 0) = '\0';
	return buf->ptr;
}
