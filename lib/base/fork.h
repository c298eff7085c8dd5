/* fork.h - starts a program that does not outlive this process. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Runs in the new process, and returns only if it cannot exec. It may renumber *@report_fd. */
typedef void fork_become(const void *context, int *report_fd);

/*
 * Returns once @become has called exec. The program gets @orphan_signal if this process dies.
 * On failure errno says why, and a *@pid above 0 is still to be reaped.
 */
bool fork_tied(pid_t *pid, int orphan_signal, fork_become *become, const void *context);
