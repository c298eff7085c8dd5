#include "cupti_inject/definitions.h"

#include <string.h>

#include "cupti_inject/table.h"

#define ARENA_BYTES (16 * MIB)
#define MAX_TEXT (RAW_MAX_RECORD - sizeof(struct raw_text) - 1)
#define MAX_HOLDERS 8

/* The most that one stack can bring with it: two long names for each Python frame, and modules. */
#define BYTES_PER_RECORD (7 * MIB)

/* What is kept may take this much, so that much is defined between two collections. */
#define KEPT_BYTES ((ARENA_BYTES - BYTES_PER_RECORD) * 2 / 3)
#define KEPT_IDS (RAW_MAX_ID / 2)

struct entry {
	uint32_t offset;	/* in the arena, or 0 if the id is free */
	uint32_t written_epoch; /* the journal's, when the file last got it */
	bool is_kept;
};

struct known_key {
	uint64_t high_bits;
	uint32_t id;
};

/* The records, end to end. Each starts as a text does, with its head and its id. */
static _Alignas(8) char arena[ARENA_BYTES];
static struct entry entries[RAW_MAX_ID + 1];
static struct table keys = TABLE_OF(struct known_key);

#define FIRST_OFFSET 8
static size_t arena_used = FIRST_OFFSET, id_count, kept_bytes, kept_ids;
static uint32_t last_id;

static void (*holders[MAX_HOLDERS])(void);
static size_t holder_count;

const void *definitions_get(uint32_t id)
{
	return arena + entries[id].offset;
}

static void for_each_reference(const struct raw_head *record, uint32_t (*visit)(uint32_t id))
{
	const struct raw_module *module = (const void *)record;
	const struct raw_frame *frame = (const void *)record;
	const struct raw_stack *stack = (const void *)record;
	const struct raw_shape *shape = (const void *)record;

	if (record->kind == RAW_MODULE) {
		visit(module->path);
	} else if (record->kind == RAW_FRAME) {
		visit(frame->name);
		visit(frame->file);
	} else if (record->kind == RAW_STACK) {
		visit(stack->api);
		for (uint32_t i = 0; i < stack->depth; i++)
			visit(stack->frames[i]);
	} else if (record->kind == RAW_SHAPE) {
		visit(shape->name);
		visit(shape->maker);
	}
}

uint32_t definitions_write(uint32_t id)
{
	const struct raw_head *record;

	if (!id || entries[id].written_epoch == journal_epoch())
		return id;
	record = definitions_get(id);
	for_each_reference(record, definitions_write);
	memcpy(journal_add(record->kind, record->size), record, record->size);
	entries[id].written_epoch = journal_epoch();
	return id;
}

static uint32_t mark_kept(uint32_t id)
{
	const struct raw_head *record = definitions_get(id);

	if (id && !entries[id].is_kept) {
		entries[id].is_kept = true;
		kept_bytes += record->size;
		kept_ids++;
		for_each_reference(record, mark_kept);
	}
	return id;
}

uint32_t definitions_keep(uint32_t id)
{
	return entries[id].is_kept || (kept_bytes < KEPT_BYTES && kept_ids < KEPT_IDS)
		       ? mark_kept(id)
		       : 0;
}

void definitions_add_holder(void (*keep_all)(void))
{
	holders[holder_count++] = keep_all;
}

/* Mark and compact. No key survives: what is met again is defined again, under another id. */
static void collect_garbage(void)
{
	size_t end = arena_used;

	kept_bytes = kept_ids = 0;
	for (size_t i = 0; i < holder_count; i++)
		holders[i]();
	arena_used = FIRST_OFFSET;
	for (size_t at = FIRST_OFFSET, size; at < end; at += size) {
		const struct raw_text *record = (const void *)(arena + at);
		struct entry *entry = &entries[record->id];

		size = record->head.size;
		*entry = (struct entry){ .offset = entry->is_kept ? (uint32_t)arena_used : 0 };
		if (entry->offset) {
			memmove(arena + arena_used, record, size);
			arena_used += size;
		}
	}
	id_count = kept_ids;
	last_id = 0;
	table_clear(&keys);
	journal_forget();
}

void definitions_prepare(void)
{
	if (arena_used > ARENA_BYTES - BYTES_PER_RECORD ||
	    id_count > RAW_MAX_ID - DEFINITIONS_PER_RECORD)
		collect_garbage();
}

uint32_t definitions_find(definition_key key)
{
	const struct known_key *known = table_get(&keys, key.low64);

	return known && known->high_bits == key.high64 ? known->id : 0;
}

void *definitions_add(definition_key key, enum raw_kind kind, size_t size)
{
	struct raw_text *record = memset(arena + arena_used, 0, round_up_8(size));
	struct known_key *known = table_put(&keys, key.low64);

	while (entries[++last_id].offset)
		;
	record->head = (struct raw_head){ (uint16_t)kind, (uint16_t)round_up_8(size) };
	record->id = last_id;
	entries[last_id].offset = (uint32_t)arena_used;
	arena_used += record->head.size;
	id_count++;
	/* An id that is not remembered is still good: at worst the key is defined twice. */
	if (known)
		*known = (struct known_key){ key.high64, last_id };
	return record;
}

uint32_t definitions_text(const char *text)
{
	size_t length = strnlen(text, MAX_TEXT);
	definition_key key = XXH3_128bits(text, length);
	uint32_t id = definitions_find(key);
	struct raw_text *record;

	if (id)
		return id;
	record = definitions_add(key, RAW_TEXT, sizeof(*record) + length + 1);
	memcpy(record->text, text, length);
	return record->id;
}
