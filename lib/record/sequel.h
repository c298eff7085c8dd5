/* sequel.h - --then: the program that is given the finished recording. */
#pragma once

#include "record/signals.h"

/* Runs `@program [--strict] @dir` with stdout on stderr. Returns its status as a shell would. */
int sequel_run(const char *program, const char *dir, char **environment, struct signals *signals);
