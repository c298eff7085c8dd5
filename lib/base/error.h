/* error.h - a failure, described where it happened and printed by main(). */
#pragma once

#include <stdbool.h>

#include "base/mem.h"

struct error {
	char message[1024];
};

/* Says where, what, and what to try. Both return false: `return error_set(err, ...);`. */
PRINTF_LIKE(2, 3) bool error_set(struct error *err, const char *format, ...);

/* Appends ": " and the text of errno. */
PRINTF_LIKE(2, 3) bool error_errno(struct error *err, const char *format, ...);
