/*
 * diag.h - lines on stderr for what does not stop the work.
 *
 * Each is "TOOL: message", written in one piece, with control bytes made harmless to a terminal.
 */
#pragma once

#include "base/buf.h"

void diag_set_tool(const char *name);
const char *diag_tool(void);

PRINTF_LIKE(1, 2) void diag_print(const char *format, ...);

/* Something was lost, so that --strict exits 3. sink_lose() and the stream's reader call this. */
void diag_mark_loss(void);
bool diag_saw_loss(void);

/* Appends @text with whatever could steer a terminal written as \xHH. */
void diag_add_printable(struct buf *to, struct slice text);
