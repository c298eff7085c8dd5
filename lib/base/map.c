#include "base/map.h"

#include <string.h>

#include "base/mem.h"

void map_fini(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}

static size_t home_of(const struct map *map, uint64_t key)
{
	/* Folding the product lets every bit of the key reach the low bits. */
	unsigned __int128 product = (unsigned __int128)key * 0x9e3779b97f4a7c15;

	return (size_t)(product >> 64 ^ product >> 20) & (map->slot_count - 1);
}

/* The slot that holds @key, or the free one where it belongs. */
static struct map_entry *find_slot(const struct map *map, uint64_t key)
{
	size_t mask = map->slot_count - 1;
	size_t at = home_of(map, key);

	while (map->slots[at].key && map->slots[at].key != key)
		at = (at + 1) & mask;
	return &map->slots[at];
}

static void grow(struct map *map)
{
	AUTO_FREE struct map_entry *old = map->slots;
	size_t old_count = map->slot_count;

	map->slot_count = MAX(2 * old_count, 16);
	map->slots = xalloc_table(map->slot_count * sizeof(*map->slots));
	memset(map->slots, 0, map->slot_count * sizeof(*map->slots));
	for (size_t i = 0; i < old_count; i++)
		if (old[i].key)
			*find_slot(map, old[i].key) = old[i];
}

uint64_t *map_get(const struct map *map, uint64_t key)
{
	if (unlikely(!key))
		return map->has_zero ? (uint64_t *)&map->zero.value : NULL;
	if (!map->slots)
		return NULL;

	struct map_entry *slot = find_slot(map, key);

	return slot->key ? &slot->value : NULL;
}

uint64_t *map_put(struct map *map, uint64_t key)
{
	if (unlikely(!key)) {
		map->len += !map->has_zero;
		map->has_zero = true;
		return &map->zero.value;
	}
	if (unlikely(3 * map->len >= 2 * map->slot_count))
		grow(map);

	struct map_entry *slot = find_slot(map, key);

	map->len += !slot->key;
	slot->key = key;
	return &slot->value;
}

void map_prefetch(const struct map *map, uint64_t key)
{
	if (map->slots)
		__builtin_prefetch(&map->slots[home_of(map, key)]);
}

const struct map_entry *map_next(const struct map *map, size_t *position)
{
	while (*position < map->slot_count) {
		const struct map_entry *slot = &map->slots[(*position)++];

		if (slot->key)
			return slot;
	}
	return (*position)++ == map->slot_count && map->has_zero ? &map->zero : NULL;
}
