/*
 * payload.h - what process_event() in perf's builtin-script.c prints after a sample's event.
 *
 * First come a tracepoint's text, the data address, its source and the weight. Then the call chain
 * or, without one, a single frame on the same line. Last are the trailers: registers, branches,
 * the instruction, the physical address and the page sizes.
 */
#pragma once

#include "import/perftext/frame.h"

enum payload_match { PAYLOAD_NO_FRAME, PAYLOAD_FRAME, PAYLOAD_BROKEN };

/* Looks for the frame of a sample that has no call chain. */
enum payload_match payload_find_frame(struct slice payload, struct frame_text *frame);

/* @text up to its first trailer. */
struct slice payload_without_trailers(struct slice text);

/* Whether @line holds only trailers. Such a line stands in for the blank one after a chain. */
bool payload_is_trailer(struct slice line);

/* The "id=N" argument of a probe. */
bool payload_find_id(struct slice payload, int64_t *id);
