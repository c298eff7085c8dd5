#include "cupti_inject/registry.h"

#include <string.h>

#include "cupti_inject/journal.h"
#include "cupti_inject/ranges.h"
#include "guest/hash.h"

#define MAX_NAMES 16384
#define SLOT_COUNT (2 * MAX_NAMES)

/* Guarded by the journal's lock. */
static const char *slots[SLOT_COUNT];
static char arena[MIB];
static size_t arena_used, name_count;

const char *registry_keep(const char *name)
{
	size_t length = strnlen(name, MAX_RANGE_NAME - 1);
	size_t at = XXH3_64bits(name, length) % SLOT_COUNT;
	const char *kept;

	journal_lock();
	while (slots[at] && strncmp(slots[at], name, MAX_RANGE_NAME - 1) != 0)
		at = (at + 1) % SLOT_COUNT;
	if (!slots[at] && name_count < MAX_NAMES && length < sizeof(arena) - arena_used) {
		slots[at] = memcpy(arena + arena_used, name, length);
		arena_used += length + 1;
		name_count++;
	}
	kept = slots[at];
	journal_unlock();
	return kept;
}
