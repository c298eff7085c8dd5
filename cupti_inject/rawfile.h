/*
 * rawfile.h - this process's files of raw records. For one thread at a time.
 *
 * A file is locked with flock() while it may be written, so that the others can be taken away.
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

/* If the file has reached its size and the next could be created, returns true. */
bool rawfile_prepare_next(void);

/* Closes the file, and goes on in the one that was prepared. */
void rawfile_switch(void);

void rawfile_close(void);
