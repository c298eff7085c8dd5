/* damage.h - counts what could not be read, to report each kind once with its line numbers. */
#pragma once

#include "stream/sink.h"

#define DAMAGE_LINES_SHOWN 10

enum damage_kind {
	DAMAGE_NONE,
	DAMAGE_STRAY_LINE, /* counts lines; the others count samples */
	DAMAGE_BROKEN,
	DAMAGE_NO_HEADER,
	DAMAGE_TOO_LONG,
	DAMAGE_TOO_DEEP,
	DAMAGE_CUT,
	DAMAGE_KINDS,
};

/* Zeroed is none. */
struct damage {
	struct damage_tally {
		uint64_t count, places;
		uint64_t lines[DAMAGE_LINES_SHOWN];
	} tallies[DAMAGE_KINDS];
};

void damage_add(struct damage *damage, enum damage_kind kind, uint64_t count, uint64_t line);

/* Reports each kind as a loss. @name is the input's. */
void damage_report(const struct damage *damage, const char *name, struct sink *sink);
