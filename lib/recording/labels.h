/* labels.h - the names by which perfrec describes processes to refine and to the views. */
#pragma once

/* The name of the process that starts the command, and of the command until it calls exec(). */
#define LAUNCHER_COMM "perfpipe-start"

/* Of a process: its arguments, joined by spaces. */
#define LABEL_CMDLINE "cmdline"

/* Of the recording, in seconds: when it began, on its own clock, and how long it took. */
#define LABEL_START "start"
#define LABEL_WALL_TIME "wall-time"

/* Of the recording: how perf took the stacks in perf.data. It is "fp", "dwarf" or "smart". */
#define LABEL_CALL_GRAPH "call-graph"
