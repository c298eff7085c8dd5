/* then.h - --then: the program that is given the finished recording. */
#pragma once

#include "supervise/signals.h"

/* Runs `@program [--strict] @dir` with stdout on stderr. Returns its status as a shell would. */
int then_run(const char *program, const char *dir, char **environment, struct signals *signals);
