/*
 * cause.h - a stack in a few words, as the reason why a GPU waited.
 *
 * Whole stacks are too many to name one: thousands of them can be one cause.
 */
#pragma once

#include "view/functions.h"

/* Appends the part of @stack that a user can act on. Stacks of one cause give the same text. */
void cause_describe(struct functions *functions, struct stack stack, struct buf *to);
