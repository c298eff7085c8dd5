/* Linear probing in a table that is at most half full. A slot is a key, then its value. */
#include "cupti_inject/table.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_SLOTS 256

static uint64_t *slot_at(const struct table *table, size_t index)
{
	return (void *)(table->slots + (index & table->mask) * table->slot_size);
}

static size_t home_of(uint64_t key)
{
	return (key * 0x9e3779b97f4a7c15u) >> 32;
}

/* The slot that holds @key, or the empty one where it belongs. */
static uint64_t *slot_for(const struct table *table, uint64_t key)
{
	for (size_t index = home_of(key);; index++) {
		uint64_t *slot = slot_at(table, index);

		if (*slot == key || !*slot)
			return slot;
	}
}

void *table_get(const struct table *table, uint64_t key)
{
	uint64_t *slot = table->count ? slot_for(table, key) : NULL;

	return slot && *slot ? slot + 1 : NULL;
}

void table_prefetch(const struct table *table, uint64_t key)
{
	if (table->slots)
		__builtin_prefetch(slot_at(table, home_of(key)));
}

static bool grow(struct table *table)
{
	struct table old = *table;
	size_t slot_count = old.slots ? 2 * (old.mask + 1) : FIRST_SLOTS;
	char *slots = calloc(slot_count, old.slot_size);

	if (!slots)
		return false;
	table->slots = slots;
	table->mask = slot_count - 1;
	for (size_t i = 0; old.slots && i <= old.mask; i++) {
		const uint64_t *slot = slot_at(&old, i);

		if (*slot)
			memcpy(slot_for(table, *slot), slot, old.slot_size);
	}
	free(old.slots);
	return true;
}

void *table_put(struct table *table, uint64_t key)
{
	uint64_t *slot;

	if (!key || (2 * table->count >= table->mask && !grow(table)))
		return table_get(table, key);
	slot = slot_for(table, key);
	table->count += !*slot;
	*slot = key;
	return slot + 1;
}

/* Later entries move back into the hole, unless that would put them before their home. */
static void remove_at(struct table *table, size_t hole)
{
	for (size_t index = hole + 1; *slot_at(table, index); index++) {
		const uint64_t *slot = slot_at(table, index);

		if (((index - home_of(*slot)) & table->mask) >= index - hole) {
			memcpy(slot_at(table, hole), slot, table->slot_size);
			hole = index;
		}
	}
	memset(slot_at(table, hole), 0, table->slot_size);
	table->count--;
}

void table_remove(struct table *table, void *value)
{
	remove_at(table, (size_t)((char *)value - table->slots) / table->slot_size);
}

void table_sweep(struct table *table, bool (*keeps)(uint64_t key, void *value, void *context),
		 void *context)
{
	size_t first = 0;

	if (!table->count)
		return;
	/* No entry moves back across an empty slot, so from there none is seen twice. */
	while (*slot_at(table, first))
		first++;
	for (size_t index = first + 1; index <= first + table->mask;) {
		uint64_t *slot = slot_at(table, index);

		if (!*slot || keeps(*slot, slot + 1, context))
			index++;
		else
			remove_at(table, index);
	}
}

void table_clear(struct table *table)
{
	free(table->slots);
	*table = (struct table){ .slot_size = table->slot_size };
}
