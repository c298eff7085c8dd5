#include "base/diag.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/file.h"
#include "base/utf8.h"

static const char *tool = "perfpipe";
static atomic_bool saw_loss;

void diag_set_tool(const char *name)
{
	tool = name;
}

const char *diag_tool(void)
{
	return tool;
}

void diag_print(const char *format, ...)
{
	SCOPED(buf) message = { 0 };
	SCOPED(buf) line = { 0 };
	int saved_errno = errno;
	va_list args;

	va_start(args, format);
	buf_vprintf(&message, format, args);
	va_end(args);

	buf_printf(&line, "%s: ", tool);
	diag_add_printable(&line, buf_slice(&message));
	buf_add_byte(&line, '\n');
	file_write_all(STDERR_FILENO, buf_slice(&line));
	errno = saved_errno;
}

void diag_mark_loss(void)
{
	saw_loss = true;
}

bool diag_saw_loss(void)
{
	return saw_loss;
}

void diag_add_printable(struct buf *to, struct slice text)
{
	while (text.len) {
		uint32_t code;
		size_t len = utf8_decode(text, &code);

		/* Terminals also obey the C1 controls, U+0080 to U+009F. */
		if (len && code >= ' ' && (code < 0x7f || code > 0x9f)) {
			buf_add(to, slice_head(text, len));
		} else {
			buf_printf(to, "\\x%02x", (unsigned char)text.ptr[0]);
			len = 1;
		}
		text = slice_skip(text, len);
	}
}
