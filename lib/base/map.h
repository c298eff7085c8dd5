/* map.h - a hash table from one 64-bit number to another. Zeroed is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
	uint64_t key;
	uint64_t value;
};

struct map {
	struct map_entry *slots; /* key 0 marks a free slot, so its own entry is kept apart */
	size_t slot_count;
	size_t len;
	struct map_entry zero;
	bool has_zero;
};

void map_fini(struct map *map);

/* The value of @key, or NULL. Borrowed until the next map_put(). */
uint64_t *map_get(const struct map *map, uint64_t key);

/* The value of @key, which starts as 0 if the key is new. Borrowed likewise. */
uint64_t *map_put(struct map *map, uint64_t key);

/* Starts to load where @key belongs. In a large table, that wait is most of a lookup. */
void map_prefetch(const struct map *map, uint64_t key);

/* Each entry in turn, in no set order, then NULL. *@position starts at 0. */
const struct map_entry *map_next(const struct map *map, size_t *position);

static inline uint64_t map_key(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}
