/*
 * definitions.h - the ids of what the file already defines, so that each is written once.
 *
 * Keys are compared in full, so no two are ever taken for each other. Everything here needs the
 * journal's lock, and an id is good until the next definitions_prepare().
 */
#pragma once

#include "guest/journal.h"

/* How many definitions may follow one definitions_prepare(). */
#define DEFINITIONS_PER_RECORD 16384

enum key_type { KEY_TEXT, KEY_MODULE, KEY_NATIVE, KEY_PYTHON, KEY_MARKER, KEY_STACK };

struct key {
	enum key_type type;
	const void *bytes;
	size_t size;
};

#define KEY_OF(type, value) ((struct key){ (type), &(value), sizeof(value) })

/* Comes before each record that uses definitions. Forgets them all when the table is full. */
void definitions_prepare(void);

/* The id of @key, or 0. */
uint32_t definitions_find(struct key key);

/* The same, with no hashing when stacks come in the order that they did before, as in a loop. */
uint32_t definitions_find_stack(struct key key);

/* Gives @key, which has none, the next id. The caller adds its record before any other id's. */
uint32_t definitions_add(struct key key);

/* The id of @text, which is defined if need be, and cut if it does not fit a record. */
uint32_t definitions_text(const char *text);
