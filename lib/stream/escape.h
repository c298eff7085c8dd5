/* escape.h - any bytes to and from a text field of the stream. */
#pragma once

#include "base/buf.h"

/* Whether escape_add() with no @separators would change @text. */
bool escape_needed(struct slice text);

/* Appends @text, escaping the bytes in @separators as well as the usual ones. */
void escape_add(struct buf *to, struct slice text, const char *separators);

/* The bytes that @field stands for: itself if it has no escapes, or else held in @scratch. */
struct slice escape_decode(struct slice field, struct buf *scratch);
