/* autograd.h - ties the backward work of PyTorch to the forward stack that caused it. */
#pragma once

#include "cupti_inject/thread.h"

/* Starts to follow the PyTorch that is loaded, if there is one and that has not been done. */
void autograd_attach(void);

/* The stack that made @node, or 0. Needs the journal's lock. */
uint32_t autograd_forward_stack(const struct running_node *node);

/* See definitions_add_holder(). */
void autograd_keep_stacks(void);
