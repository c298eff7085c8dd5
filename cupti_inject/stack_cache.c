/*
 * Between two launches a framework turns over the processor's caches. What a stack costs is then
 * the memory that it touches: a code object for each Python frame, an unwind rule for each native
 * one, and a slot of a hash table. This cache touches none of those for a stack that it knows.
 *
 * - Python frames are known by the address of their code and their place in it. That holds until
 *   such code is freed and other code gets its address, so the code type's destructor is watched.
 * - Native frames are known by the words that an earlier walk read from the stack: see struct
 *   footprint. Every one is read again, so this is no guess.
 * - A training step takes the same stacks in the same order each time. So an entry names the two
 *   that last followed it, which are tried first, and are loaded while the program runs.
 */
#include "cupti_inject/stack_cache.h"

#include <stdatomic.h>

#include "cupti_inject/nh.h"
#include "cupti_inject/table.h"
#include "guest/cpython.h"

#define ARENA_BYTES (2 * MIB)
#define CACHE_LINE ((size_t)64)
#define USUAL_ENTRY_BYTES (4 * CACHE_LINE)
#define WATCH_BITS 16
#define CODE_ALIGNMENT 8

/* The context, the stack pointer, the count of freed code, and then the Python frames. */
#define HEAD_WORDS (STACK_CONTEXT_WORDS + 2)
#define MAX_WORDS (HEAD_WORDS + 2 * MAX_PYTHON_DEPTH)

_Static_assert(MAX_WORDS + MAX_FOOTPRINT_WORDS <= NH_MAX_WORDS, "each word needs its salt");

struct entry {
	unsigned __int128 key;
	uint32_t tag; /* of the key without its native frames */
	uint32_t id;
	uint32_t successors[2];	    /* offsets, the more recent first, or 0 */
	struct footprint footprint; /* cut off after its last word */
};

/* The entries, in the order in which they were first seen. The one at offset 0 matches nothing. */
static _Alignas(CACHE_LINE) char arena[ARENA_BYTES];
static uint32_t arena_used = CACHE_LINE;
static uint64_t arena_position; /* a cursor below this is from before the last clearing */
static struct table offsets = TABLE_OF(uint32_t); /* by the low half of the key */

/* Of the last query. */
static uint64_t words[MAX_WORDS];
static size_t word_count;

static atomic_bool is_watched[1 << WATCH_BITS];
static atomic_uint_fast64_t freed_code_count;
static cpython_destructor *free_code;

static atomic_bool *watch_for(uintptr_t code)
{
	return &is_watched[(code / CODE_ALIGNMENT * 0x9e3779b97f4a7c15u) >> (64 - WATCH_BITS)];
}

/* The count is part of every key, so all entries go out of use, and watch their code anew. */
static void on_code_freed(void *code)
{
	atomic_bool *watch = watch_for((uintptr_t)code);

	if (*watch) {
		*watch = false;
		freed_code_count++;
	}
	free_code(code);
}

void stack_cache_start(void)
{
	cpython_replace_code_destructor(on_code_freed, &free_code);
}

void stack_cache_clear(void)
{
	arena_position += ARENA_BYTES;
	arena_used = CACHE_LINE;
	table_clear(&offsets);
}

static struct entry *entry_at(uint32_t offset)
{
	return (struct entry *)(arena + offset);
}

static uint32_t offset_at(const struct stack_cursor *cursor)
{
	return cursor->position > arena_position ? (uint32_t)(cursor->position - arena_position)
						 : 0;
}

/* Returns the id of the entry at @offset, which from now on is expected after the cursor's. */
static uint32_t move_to(struct stack_cursor *cursor, uint32_t offset)
{
	uint32_t last = offset_at(cursor), *successors = entry_at(last)->successors;
	const struct entry *entry = entry_at(offset);
	size_t bytes = entry->footprint.word_count ? USUAL_ENTRY_BYTES : CACHE_LINE;

	if (offset == last)
		return entry->id;
	if (last && successors[0] != offset) {
		successors[1] = successors[0];
		successors[0] = offset;
	}
	cursor->position = arena_position + offset;
	for (size_t at = 0; at < bytes; at += CACHE_LINE)
		__builtin_prefetch(arena + entry->successors[0] + at);
	return entry->id;
}

UNSANITIZED static unsigned __int128 hash_footprint(const struct footprint *footprint,
						    const uint64_t *frame)
{
	const uint16_t *at = footprint->words;
	unsigned __int128 sum = 0;

	for (size_t i = 0; i < footprint->word_count; i += 2)
		sum += nh_pair(frame[at[i]], frame[at[i + 1]], MAX_WORDS + i);
	return sum;
}

static bool matches(const struct entry *entry, const struct stack_query *query)
{
	if (entry->tag != query->tag || !entry->id)
		return false;
	if (!query->native)
		return entry->key == query->key;
	return trace_may_repeat(query->native, query->frame, &entry->footprint) &&
	       entry->key == query->key + hash_footprint(&entry->footprint, query->frame);
}

static uint32_t find_expected(const struct stack_query *query)
{
	uint32_t last = offset_at(query->cursor);
	const uint32_t *successors = entry_at(last)->successors;
	const uint32_t expected[] = { last, successors[0], successors[1] };

	for (size_t i = 0; i < COUNT_OF(expected); i++)
		if (matches(entry_at(expected[i]), query))
			return expected[i];
	return 0;
}

static void hash_all_but_native(struct stack_query *query)
{
	word_count = HEAD_WORDS + cpython_list_frames(words + HEAD_WORDS, MAX_PYTHON_DEPTH);
	memcpy(words, query->context, sizeof(query->context));
	words[HEAD_WORDS - 2] = query->native ? (uintptr_t)query->frame : 0;
	words[HEAD_WORDS - 1] = freed_code_count;
	query->is_cacheable = word_count < MAX_WORDS;
	query->key = nh_words(words, word_count);
	query->tag = (uint32_t)(query->key >> 64);
}

static uint32_t find_by_key(const struct stack_query *query)
{
	const uint32_t *offset = table_get(&offsets, (uint64_t)query->key);
	const struct entry *entry = offset ? entry_at(*offset) : NULL;

	if (!entry || entry->key != query->key)
		return 0;
	return !query->native || entry->footprint.unloads == query->native->unloads ? *offset : 0;
}

uint32_t stack_cache_find(struct stack_query *query)
{
	uint32_t offset;

	hash_all_but_native(query);
	offset = find_expected(query);
	if (!offset && query->native) {
		trace_take_above(query->native, query->frame);
		query->is_cacheable &= query->native->footprint.word_count != 0;
		query->key += hash_footprint(&query->native->footprint, query->frame);
	}
	if (!offset && query->is_cacheable)
		offset = find_by_key(query);
	return offset ? move_to(query->cursor, offset) : 0;
}

void stack_cache_add(const struct stack_query *query, uint32_t id)
{
	static const struct footprint none;
	const struct footprint *footprint = query->native ? &query->native->footprint : &none;
	size_t footprint_bytes = offsetof(struct footprint, words[footprint->word_count]);
	size_t bytes = offsetof(struct entry, footprint) + footprint_bytes;
	struct entry *entry;
	uint32_t *offset;

	if (arena_used + sizeof(*entry) > ARENA_BYTES)
		stack_cache_clear();
	if (!query->is_cacheable || !(offset = table_put(&offsets, (uint64_t)query->key)))
		return;
	*offset = arena_used;
	arena_used += (uint32_t)((bytes + CACHE_LINE - 1) & -CACHE_LINE);
	entry = entry_at(*offset);
	entry->key = query->key;
	entry->tag = query->tag;
	entry->id = id;
	entry->successors[0] = entry->successors[1] = 0;
	memcpy(&entry->footprint, footprint, footprint_bytes);
	for (size_t i = HEAD_WORDS; i < word_count; i += 2)
		*watch_for(words[i]) = true;
	move_to(query->cursor, *offset);
}
