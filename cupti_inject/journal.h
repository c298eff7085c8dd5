/*
 * journal.h - the records on their way to the file, in one order, and the library's one lock.
 *
 * Adding a record never waits for the disk. If the disk falls behind, records are dropped and the
 * loss is recorded.
 */
#pragma once

#include "guest/pack.h"

/* Creates this process's file. A failure is reported on stderr, there being nowhere else. */
bool journal_open(const char *directory);

/* False before journal_open(), after journal_close(), and in a child forked between the two. */
bool journal_is_open(void);

void journal_lock(void);
void journal_unlock(void);

/* These four need the lock. */

/* A zeroed record of @size bytes with its head filled in, to be completed before the next. */
void *journal_add(enum raw_kind kind, size_t size);

/* The pack that is being filled, with room for one item. It follows the records added meanwhile. */
struct pack *journal_pack(void);

/* Ends the life of the file's definitions. So does a new file, and the loss of any record. */
void journal_forget(void);

/* Changes whenever that happens, and is never 0. */
uint32_t journal_epoch(void);

/* These take the lock. */

__attribute__((format(printf, 1, 2))) void journal_note(const char *format, ...);
__attribute__((format(printf, 3, 4))) void journal_lose(uint64_t count, const char *what,
							const char *format, ...);

/* Writes what has been added, if that is at least @min_bytes. */
void journal_flush(size_t min_bytes);

/* Marks the file as whole. What exit handlers do afterwards can still be added. */
void journal_end(void);

/* The same, and accepts no more. */
void journal_close(void);

/* Closes the journal without the lock, so that CUPTI's callbacks no longer wait for that. */
void journal_abandon(void);
