/* trim.h - where the program's part of a launch stack ends and the profiler's begins. */
#pragma once

#include "stream/catalog.h"

/*
 * @stack without the injection library, CUPTI and all that they called, and without the nameless
 * insides of the CUDA driver and runtime that are then at its end.
 */
struct stack trim_launch_stack(const struct catalog *cat, struct stack stack);

bool trim_is_nameless_cuda(const struct catalog *cat, frame_id id);
