#include "base/buf.h"

#include <stdio.h>

void buf_fini(struct buf *buf)
{
	free(buf->ptr);
	*buf = (struct buf){ 0 };
}

void buf_vprintf(struct buf *buf, const char *format, va_list args)
{
	char *to = buf_reserve(buf, 64);
	size_t room = buf->cap - buf->len;
	va_list again;

	va_copy(again, args);
	int len = vsnprintf(to, room, format, args);

	if (len > 0 && (size_t)len >= room)
		vsnprintf(buf_reserve(buf, (size_t)len), (size_t)len + 1, format, again);
	va_end(again);
	buf->len += (size_t)MAX(len, 0);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buf_vprintf(buf, format, args);
	va_end(args);
}
