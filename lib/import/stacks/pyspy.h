/* pyspy.h - py-spy's frames, which are the same in its folded and its timed format. */
#pragma once

#include "import/stacks/dialect.h"

/* A frame from its parts. With --native, @file may be a library or a C source. */
frame_id pyspy_frame(struct catalog *cat, struct slice name, struct slice file, uint32_t line);

/* A frame from "NAME (FILE:LINE)". */
frame_id pyspy_frame_from_text(struct catalog *cat, struct slice text);

/*
 * If @name is one of the frames that py-spy adds for a process or a thread, takes the pid, tid and
 * comm from it and returns true. Give them root first: the last process owns the sample.
 */
bool pyspy_take_owner(struct draft *draft, struct slice name);

/* py-spy also samples a thread that is in no Python function. This stands for its stack. */
frame_id pyspy_no_frame(struct catalog *cat);
