#include "base/intern.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define KEYS_AT_ONCE 32

struct intern_slot {
	uint32_t hash;
	uint32_t number_plus_one; /* 0: free */
};

void intern_fini(struct intern *table)
{
	vec_fini(&table->keys);
	free(table->slots);
	arena_fini(&table->arena);
	*table = (struct intern){ 0 };
}

static uint32_t hash_of(struct slice key)
{
	return key.len ? (uint32_t)XXH3_64bits(key.ptr, key.len) : 0;
}

/* The slot that holds @key, or the free one where it belongs. */
static struct intern_slot *find_slot(const struct intern *table, struct slice key, uint32_t hash)
{
	size_t mask = table->slot_count - 1;

	for (size_t at = hash & mask;; at = (at + 1) & mask) {
		struct intern_slot *slot = &table->slots[at];

		if (!slot->number_plus_one ||
		    (slot->hash == hash &&
		     slice_equal(intern_key(table, slot->number_plus_one - 1), key)))
			return slot;
	}
}

static void grow(struct intern *table)
{
	size_t count = MAX(2 * table->slot_count, 64);
	struct intern_slot *slots = xalloc_table(count * sizeof(*slots));

	memset(slots, 0, count * sizeof(*slots));
	for (size_t i = 0; i < table->slot_count; i++) {
		size_t at = table->slots[i].hash & (count - 1);

		if (!table->slots[i].number_plus_one)
			continue;
		while (slots[at].number_plus_one)
			at = (at + 1) & (count - 1);
		slots[at] = table->slots[i];
	}
	free(table->slots);
	table->slots = slots;
	table->slot_count = count;
}

static inline uint32_t add_hashed(struct intern *table, struct slice key, uint32_t hash)
{
	if (unlikely(3 * table->keys.len >= 2 * table->slot_count))
		grow(table);

	struct intern_slot *slot = find_slot(table, key, hash);

	if (!slot->number_plus_one) {
		vec_push(&table->keys, arena_copy(&table->arena, key));
		*slot = (struct intern_slot){ hash, intern_count(table) };
	}
	return slot->number_plus_one - 1;
}

uint32_t intern_add(struct intern *table, struct slice key)
{
	return add_hashed(table, key, hash_of(key));
}

/* The first key that has @hash, or NULL. */
static const struct slice *likely_key(const struct intern *table, uint32_t hash)
{
	size_t mask = table->slot_count - 1, at = hash & mask;

	while (table->slots[at].number_plus_one && table->slots[at].hash != hash)
		at = (at + 1) & mask;
	return table->slots[at].number_plus_one
		       ? &table->keys.items[table->slots[at].number_plus_one - 1]
		       : NULL;
}

/* A lookup is three loads, each from the last: slot, key and bytes. Each is started for all keys.
 */
static void add_few(struct intern *table, const struct slice *keys, size_t count, uint32_t *numbers)
{
	const struct slice *known[KEYS_AT_ONCE];
	uint32_t hashes[KEYS_AT_ONCE];
	size_t known_count = 0;

	for (size_t i = 0; i < count; i++) {
		hashes[i] = hash_of(keys[i]);
		__builtin_prefetch(&table->slots[hashes[i] & (table->slot_count - 1)]);
	}
	for (size_t i = 0; i < count; i++) {
		known[known_count] = likely_key(table, hashes[i]);
		if (known[known_count])
			__builtin_prefetch(known[known_count++]);
	}
	for (size_t i = 0; i < known_count; i++) {
		__builtin_prefetch(known[i]->ptr);
		__builtin_prefetch(slice_end(*known[i]));
	}
	for (size_t i = 0; i < count; i++)
		numbers[i] = add_hashed(table, keys[i], hashes[i]);
}

void intern_add_many(struct intern *table, const struct slice *keys, size_t count,
		     uint32_t *numbers)
{
	if (!table->slot_count)
		grow(table);
	for (size_t at = 0; at < count; at += KEYS_AT_ONCE)
		add_few(table, keys + at, MIN(count - at, KEYS_AT_ONCE), numbers + at);
}

uint32_t intern_find(const struct intern *table, struct slice key)
{
	return table->slots ? find_slot(table, key, hash_of(key))->number_plus_one - 1
			    : INTERN_ABSENT;
}

size_t intern_size(const struct intern *table)
{
	return table->arena.size + table->keys.cap * sizeof(struct slice) +
	       table->slot_count * sizeof(struct intern_slot);
}
