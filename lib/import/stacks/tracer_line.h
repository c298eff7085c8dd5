/* tracer_line.h - the words and the frame in one line of bpftrace's, bcc's or DTrace's output. */
#pragma once

#include "stream/catalog.h"

/* Takes the first word off @text, and the space after it. */
struct slice tracer_take_word(struct slice *text);

struct slice tracer_last_word(struct slice text);

/* @text up to @stop, without the space around it. */
struct slice tracer_text_before(struct slice text, const char *stop);

/* Takes " (INSIDE)" or " [INSIDE]" off the end of @text, whichever @open starts. */
bool tracer_take_group(struct slice *text, char open, struct slice *inside);

/* Under Python 3, some of bcc's tools print a name as "b'read'". */
struct slice tracer_unquote(struct slice name);

frame_id tracer_parse_frame(struct catalog *cat, struct slice text, bool is_dtrace);
