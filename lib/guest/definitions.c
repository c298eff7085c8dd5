#include "guest/definitions.h"

#include <string.h>

#include "guest/hash.h"

#define ARENA_BYTES (16 * MIB)
#define SLOT_COUNT (2 * RAW_MAX_ID)
#define MAX_TEXT (RAW_MAX_RECORD - sizeof(struct raw_text) - 1)

struct entry {
	uint32_t hash;
	uint32_t type;
	uint32_t size;
	uint32_t id;
	uint32_t successor; /* as a slot: the stack that last came after this one */
	char key[];
};

/* Open addressing. A slot holds one more than its entry's offset in the arena, or 0. */
static uint32_t slots[SLOT_COUNT];
static _Alignas(8) char arena[ARENA_BYTES];

static struct {
	size_t arena_used;
	bool arena_is_full;
	uint32_t last_id;
	uint32_t epoch;
	uint32_t last_stack; /* as a slot */
} table;

void definitions_prepare(void)
{
	bool is_full = table.arena_is_full || table.last_id > RAW_MAX_ID - DEFINITIONS_PER_RECORD;

	if (is_full && table.epoch == journal_epoch())
		journal_forget();
	if (table.epoch == journal_epoch())
		return;
	memset(slots, 0, sizeof(slots));
	memset(&table, 0, sizeof(table));
	table.epoch = journal_epoch();
}

static uint32_t hash_of(struct key key)
{
	return (uint32_t)XXH3_64bits(key.bytes, key.size) + key.type;
}

static struct entry *entry_in(uint32_t slot)
{
	return (void *)(arena + slot - 1);
}

static bool has_key(const struct entry *entry, struct key key)
{
	return entry->type == key.type && entry->size == key.size &&
	       memcmp(entry->key, key.bytes, key.size) == 0;
}

/* The slot that holds @key, or the empty one where it belongs. */
static uint32_t *slot_for(struct key key, uint32_t hash)
{
	for (uint32_t at = hash;; at++) {
		uint32_t *slot = &slots[at % SLOT_COUNT];
		const struct entry *entry;

		if (!*slot)
			return slot;
		entry = entry_in(*slot);
		if (entry->hash == hash && has_key(entry, key))
			return slot;
	}
}

uint32_t definitions_find(struct key key)
{
	uint32_t slot = *slot_for(key, hash_of(key));

	return slot ? entry_in(slot)->id : 0;
}

uint32_t definitions_find_stack(struct key key)
{
	struct entry *last = table.last_stack ? entry_in(table.last_stack) : NULL;
	uint32_t slot = last ? last->successor : 0;

	if (!slot || !has_key(entry_in(slot), key)) {
		slot = *slot_for(key, hash_of(key));
		if (last)
			last->successor = slot;
	}
	table.last_stack = slot;
	return slot ? entry_in(slot)->id : 0;
}

uint32_t definitions_add(struct key key)
{
	size_t size = round_up_8(sizeof(struct entry) + key.size);
	struct entry *entry = (void *)(arena + table.arena_used);

	/* An id that is not remembered is still good: at worst the key is defined twice. */
	if (size > ARENA_BYTES - table.arena_used) {
		table.arena_is_full = true;
		return ++table.last_id;
	}
	entry->hash = hash_of(key);
	entry->type = key.type;
	entry->size = (uint32_t)key.size;
	entry->id = ++table.last_id;
	entry->successor = 0;
	memcpy(entry->key, key.bytes, key.size);
	*slot_for(key, entry->hash) = (uint32_t)table.arena_used + 1;
	table.arena_used += size;
	return entry->id;
}

uint32_t definitions_text(const char *text)
{
	struct key key = { KEY_TEXT, text, strnlen(text, MAX_TEXT) };
	uint32_t id = definitions_find(key);
	struct raw_text *record;

	if (id)
		return id;
	record = journal_add(RAW_TEXT, sizeof(*record) + key.size + 1);
	record->id = definitions_add(key);
	memcpy(record->text, text, key.size);
	return record->id;
}
