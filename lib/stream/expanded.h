/* expanded.h - events and stacks written in full in place of their ids: the expanded form. */
#pragma once

#include "base/buf.h"
#include "stream/catalog.h"

void expanded_add_event(struct buf *to, const struct catalog *cat, event_id event);
void expanded_add_symbols(struct buf *to, const struct catalog *cat, struct stack stack);
void expanded_add_detail(struct buf *to, const struct catalog *cat, struct stack stack);

bool expanded_parse_event(struct catalog *cat, struct slice field, event_id *event);

/* @detail may be empty. Fails only on a stack that is too deep. */
bool expanded_parse_stack(struct catalog *cat, struct slice symbols, struct slice detail,
			  stack_id *stack);

/* Frame flags as letters. Needs sizeof(FRAME_FLAG_LETTERS) bytes at @to, and returns the end. */
char *expanded_put_flags(char *to, uint64_t flags);
uint64_t expanded_parse_flags(struct slice letters);
