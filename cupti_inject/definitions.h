/*
 * definitions.h - the texts, modules, frames, stacks and shapes that this process has met.
 *
 * A stack can be needed long after it was taken: a tensor is still alive, or a graph is replayed.
 * By then the file may be another. So definitions are kept in memory, and a file gets each when it
 * first needs it. When memory is full, those that nobody holds are dropped and their ids used
 * again.
 *
 * Everything here needs the journal's lock.
 */
#pragma once

#include "cupti_inject/journal.h"
#include "guest/hash.h"

/* How many definitions may follow one definitions_prepare(). */
#define DEFINITIONS_PER_RECORD 16384

/* A key is a hash of all that a definition depends on. It is too wide to be met twice. */
typedef XXH128_hash_t definition_key;

#define KEY_OF(...)                                        \
	({                                                 \
		const uint64_t words_[] = { __VA_ARGS__ }; \
		XXH3_128bits(words_, sizeof(words_));      \
	})

/*
 * Comes before each record that makes definitions. It ends the life of every id, but for those
 * that a holder then passes through definitions_keep().
 */
void definitions_prepare(void);

/* Adds a holder. Where there is not room for what all of them hold, the first added come first. */
void definitions_add_holder(void (*keep_all)(void));

/* For a holder. Returns @id, or 0 if there is no room for it. */
uint32_t definitions_keep(uint32_t id);

/* The id of @key, or 0. */
uint32_t definitions_find(definition_key key);

/* A zeroed record for @key, which has none, with its head and id filled in. */
void *definitions_add(definition_key key, enum raw_kind kind, size_t size);

/* The record of @id, which is not 0. */
const void *definitions_get(uint32_t id);

/* The id of @text, which is defined if need be, and cut if it is very long. */
uint32_t definitions_text(const char *text);

/* Adds @id to the journal with all that it refers to, unless the file has it. Returns @id. */
uint32_t definitions_write(uint32_t id);
