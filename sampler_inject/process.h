/*
 * process.h - whether this process is sampled.
 *
 * The library is preloaded into every dynamically linked program that the command starts. It has no
 * thread and keeps no descriptor. Where sampling could disturb the program it stops for good, says
 * why in its file, and leaves the process to perf.
 */
#pragma once

#include <signal.h>

#include "guest/guest.h"
#include "guest/sample_layout.h"

/* It is ignored by default, so one that arrives after exec() or after a reset is harmless. */
#define SAMPLE_SIGNAL SIGURG

/* These are set once, before any sample. */
extern struct sample_settings settings;
extern uint64_t tick_ns;

/* Starts sampling if that has not been tried. Another library's constructor may come before ours.
 */
void process_start(void);

bool process_is_sampled(void);

/* The same, but false in a child of vfork() or clone(), which has this memory and no timers. */
bool process_is_sampled_here(void);

/* Whether the program is one for which the first milliseconds matter. */
bool process_is_python(void);

/* Whether it is Node or a JVM, whose generated code keeps frame pointers. */
bool process_is_virtual_machine(void);

/* Whether generated code is better left to perf, which is told its names. */
bool process_leaves_generated_code(void);

/* Whether perfrec still wants samples: a daemon can outlive it. */
bool process_is_wanted(void);

/* Checks what is too slow to check in every brief process. If it says no, sampling has stopped. */
bool process_may_record(void);

/* False, and sampling stops, if the process has a low limit on its memory. */
bool process_may_map(void);

/* Stops every thread's sampling, and gives the signal back. */
void process_stop(void);

/* Records @obstacle and stops. */
void process_yield(enum sample_obstacle obstacle);

/* The path of @name in the recording's sampler/ folder. */
void process_path(const char *name, char *path, size_t size);
