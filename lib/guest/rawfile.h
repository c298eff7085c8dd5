/*
 * rawfile.h - this process's file of raw records. For one thread at a time.
 *
 * When the file cannot grow, it ends at its last whole record and its header counts what comes
 * after. It never grows again: the program may need the space that is freed.
 */
#pragma once

#include "guest/guest.h"
#include "guest/layout.h"

/* Creates the file and writes its header. A failure is reported on stderr. */
bool rawfile_create(const char *directory);

/* @records are whole. */
void rawfile_append(const char *records, size_t size);

void rawfile_close(void);

/* Whether a record of @kind counts as one lost when it cannot be written. */
static inline bool rawfile_counts(enum raw_kind kind)
{
	return kind == RAW_LAUNCH || kind == RAW_KERNEL || kind == RAW_MEMCPY || kind == RAW_MEMSET;
}
