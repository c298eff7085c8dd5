/*
 * stack_cache.h - the id of a stack that comes again, mostly with no unwinding and no search.
 *
 * Everything here needs the journal's lock.
 */
#pragma once

#include "guest/trace.h"

#define STACK_CONTEXT_WORDS 6

/* The entry that a thread found last. Starts zeroed. */
struct stack_cursor {
	uint64_t position;
};

struct stack_query {
	uint64_t context[STACK_CONTEXT_WORDS]; /* all that the stack depends on but its frames */
	struct stack_cursor *cursor;
	struct trace *native; /* NULL if the native frames do not count */
	const void *frame;    /* as for trace_take_above() */

	/* From stack_cache_find(), for stack_cache_add(). */
	unsigned __int128 key;
	uint32_t tag;
	bool is_cacheable;
};

/* Needs cpython_init(). */
void stack_cache_start(void);

/* The id of the caller's stack, or 0. If it is 0, the query's native frames have been taken. */
uint32_t stack_cache_find(struct stack_query *query);

/* Follows a stack_cache_find() that gave 0. */
void stack_cache_add(const struct stack_query *query, uint32_t id);

/* See definitions_add_holder(). It keeps none. */
void stack_cache_clear(void);
