/*
 * observer.h - the thread that records waits into the numbered streams of a folder.
 *
 * It is a thread of perfrec and not a process of its own, because under Yama only an ancestor may
 * read a process. Everything here is to be called from the thread that started it.
 */
#pragma once

#include "base/error.h"
#include "collect/wait/tracker.h"

struct observer;

/* From its return on, no wait is missed. Returns NULL and fills @err if none can be recorded. */
struct observer *observer_start(const char *folder, const struct tracked *tracked,
				struct error *err);

/* Moves what it has to tell the user, one note a line, to @to. */
void observer_take_notes(struct observer *observer, struct buf *to);

/* Ends the waits that still go on, and the last file. Fails if something could not be written. */
bool observer_stop(struct observer *observer, struct error *err);

void observer_free(struct observer *observer); /* accepts NULL */
DEFINE_AUTO(observer)
