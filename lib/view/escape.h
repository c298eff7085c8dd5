/*
 * escape.h - names, which may hold any bytes, as text in other languages.
 *
 * Each appends valid UTF-8, in which a byte that is no part of a character reads \xHH.
 */
#pragma once

#include "base/output.h"

/* With its quotes. It has no '<', so it may stand in a <script> element. */
void escape_json(struct buf *to, struct slice text);

/* Writes the JSON @before, such as a key, and then @text as a string. */
void json_text(struct output *out, const char *before, struct slice text);

/* For the text or a quoted attribute of XML or HTML. What XML forbids reads \xHH too. */
void escape_xml(struct buf *to, struct slice text);

/* The number of characters in @text, and the first @count of them. */
size_t text_length(struct slice text);
struct slice text_head(struct slice text, size_t count);

/* Appends at most @count characters of @text, and "..." if it has more. */
void text_add_shortened(struct buf *to, struct slice text, size_t count);
