/* stacks.h - a sample's stack, from its call chain, its branch records or its saved stack. */
#pragma once

#include "import/perfdata/images.h"
#include "import/perfdata/tasks.h"

struct stacks;

/* Borrows both. */
struct stacks *stacks_new(struct images *images, struct catalog *cat);
void stacks_free(struct stacks *stacks);

/* Call it along with catalog_clear(). */
void stacks_forget_frames(struct stacks *stacks);

void stacks_map_kernel(struct stacks *stacks, struct mapping mapping);

/*
 * The frames of the sample @rec, borrowed until the next call. @late_chain is the user's part, if
 * the kernel deferred that. *@is_cut tells that callers are missing, unless it ends in a root.
 */
struct stack stacks_take(struct stacks *stacks, const struct perf_record *rec,
			 const struct process *process, struct slice late_chain, bool *is_cut);

/* Says which stacks could not be unwound or named for want of something in the file. */
void stacks_report(const struct stacks *stacks, const char *file_name, struct sink *sink);
