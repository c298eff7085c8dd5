/*
 * table.h - a hash table from a number other than 0 to a structure of one size.
 *
 * It grows with its entries. When there is no memory for that, it takes no more of them.
 */
#pragma once

#include "guest/guest.h"

struct table {
	size_t slot_size;
	char *slots;
	size_t mask; /* the number of slots, less 1 */
	size_t count;
};

#define TABLE_OF(type)                                                    \
	{                                                                 \
		.slot_size = (sizeof(uint64_t) + sizeof(type) + 7) & ~7ul \
	}

/* The value of @key, or NULL. Borrowed until the table next gains or loses an entry. */
void *table_get(const struct table *table, uint64_t key);

/* The same, added as zeros if need be. NULL if that fails. */
void *table_put(struct table *table, uint64_t key);

void table_remove(struct table *table, void *value);

/* Starts to load the place of @key. */
void table_prefetch(const struct table *table, uint64_t key);

/* Shows each entry to @keeps once, in no set order, and removes those that it returns false for. */
void table_sweep(struct table *table, bool (*keeps)(uint64_t key, void *value, void *context),
		 void *context);

void table_clear(struct table *table);
