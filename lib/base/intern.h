/*
 * intern.h - numbers distinct byte strings 0, 1, 2 ... in the order first seen. Zeroed is empty.
 *
 * With vec_at() on the number it is a hash table from any key to any value.
 */
#pragma once

#include <stdint.h>

#include "base/arena.h"

#define INTERN_ABSENT UINT32_MAX

struct intern {
	VEC(struct slice) keys;
	struct intern_slot *slots;
	size_t slot_count;
	struct arena arena;
};

/* The bytes of an object as a key. Its type must have no padding. */
#define KEY_OF(object) ((struct slice){ (const char *)&(object), sizeof(object) })

void intern_fini(struct intern *table);

/* The number of @key, which is copied if new. A new key's number is the old intern_count(). */
uint32_t intern_add(struct intern *table, struct slice key);

/* The number of @key, or INTERN_ABSENT. */
uint32_t intern_find(const struct intern *table, struct slice key);

/* intern_add() of each key in turn. In a large table it is faster: it waits for memory less. */
void intern_add_many(struct intern *table, const struct slice *keys, size_t count,
		     uint32_t *numbers);

/* The bytes of memory that @table holds. */
size_t intern_size(const struct intern *table);

/* Aligned to 8, followed by a NUL, and borrowed until intern_fini(). */
static inline struct slice intern_key(const struct intern *table, uint32_t number)
{
	return table->keys.items[number];
}

static inline uint32_t intern_count(const struct intern *table)
{
	return (uint32_t)table->keys.len;
}
