#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool error_set(struct error *err, const char *format, ...)
{
	/* An argument may be the old message. */
	struct error fresh;
	va_list args;

	va_start(args, format);
	vsnprintf(fresh.message, sizeof(fresh.message), format, args);
	va_end(args);
	*err = fresh;
	return false;
}

bool error_errno(struct error *err, const char *format, ...)
{
	int cause = errno;
	char what[sizeof(err->message) - 128];
	va_list args;

	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	error_set(err, "%s: %s", what, strerror(cause));
	errno = cause;
	return false;
}
