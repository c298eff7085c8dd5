/*
 * progress.h - a bar on stderr for long work.
 *
 * It is drawn only on a terminal, and only once the work has taken half a second. It leaves the
 * cursor at the start of its line, and progress_fini() wipes it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
	const char *label;
	uint64_t total_bytes;
	int64_t next_draw_ns;
	bool is_enabled, is_drawn;
};

/* Borrows @label. If @total_bytes is 0, for unknown, there is a count in place of the bar. */
void progress_init(struct progress *bar, const char *label, uint64_t total_bytes);
void progress_fini(struct progress *bar);

/* It reads the clock, so call it about once a millisecond rather than once a record. */
void progress_update(struct progress *bar, uint64_t done_bytes);
