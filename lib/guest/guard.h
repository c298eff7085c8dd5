/*
 * guard.h - reads of addresses that may be wrong.
 *
 * A signal can stop a thread while a pointer is stale, and unwind tables can be mistaken. To catch
 * the fault would take a SIGSEGV handler, which is the program's to have. So the kernel is asked
 * whether a page can be read, once for each page in a walk.
 */
#pragma once

#include <string.h>

#include "guest/guest.h"

#define GUARD_PAGE_BYTES ((uintptr_t)4096)
#define GUARD_PAGES 512

/* Starts zeroed. For one thread at a time. */
struct guard {
	uintptr_t trusted_start, trusted_size; /* needs no asking */
	uintptr_t walk;			       /* below GUARD_PAGE_BYTES */
	uintptr_t pages[GUARD_PAGES];	       /* each plus the walk that found it readable */
	bool has_refused;		       /* in this walk */
};

/* Begins a walk, forgetting what was readable in the last. */
void guard_reset(struct guard *guard);

bool guard_is_readable(uintptr_t page);
bool guard_probe(struct guard *guard, uintptr_t address, size_t size);

static inline uintptr_t *guard_slot(struct guard *guard, uintptr_t page)
{
	return &guard->pages[page / GUARD_PAGE_BYTES % GUARD_PAGES];
}

static inline bool guard_allows(struct guard *guard, uintptr_t address, size_t size)
{
	uintptr_t offset = address - guard->trusted_start, page = address & -GUARD_PAGE_BYTES;

	if (__builtin_expect(offset < guard->trusted_size && size <= guard->trusted_size - offset,
			     1))
		return true;
	return (size <= page + GUARD_PAGE_BYTES - address &&
		*guard_slot(guard, page) == page + guard->walk) ||
	       guard_probe(guard, address, size);
}

/* What is read belongs to other functions, which a sanitizer would take for overruns. */
#define UNSANITIZED __attribute__((no_sanitize("address", "thread", "alignment")))

/* The word at @address, or 0 if that cannot be read. */
UNSANITIZED static inline uintptr_t guard_word(struct guard *guard, uintptr_t address)
{
	return address && guard_allows(guard, address, sizeof(uintptr_t))
		       ? *(const uintptr_t *)address
		       : 0;
}
