/* rbspy.h - rbspy's frames, which are the same in its collapsed and its raw format. */
#pragma once

#include "import/stacks/dialect.h"

/* A frame from its parts. */
frame_id rbspy_frame(struct catalog *cat, struct slice name, struct slice file, uint32_t line);

/* A frame from "NAME - FILE:LINE". */
frame_id rbspy_frame_from_text(struct catalog *cat, struct slice text);
