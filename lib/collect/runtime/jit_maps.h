/*
 * jit_maps.h - dates the lines of the perf maps that JIT compilers are writing.
 *
 * The Nodes and JVMs that the command starts write theirs into symbols/: see guest/jit_layout.h.
 * Beside each goes a log of how long it was when, from which symbols/jit.h dates its lines.
 */
#pragma once

#include "base/map.h"
#include "supervise/session.h"

/* Set @session, and zero the rest. */
struct jit_maps {
	struct session *session;
	char *folder; /* once it is offered */
	int folder_fd;
	struct map known; /* by pid */
	VEC(struct followed_map) followed;
	int64_t next_listing_ns;
};

void jit_maps_fini(struct jit_maps *maps);

/* Has the Nodes and JVMs that this process starts from now on write their maps for it. */
void jit_maps_offer_folder(struct jit_maps *maps);

/* Whether @pid writes its map into the recording. */
bool jit_maps_has(const struct jit_maps *maps, pid_t pid);

/* Follows the map that @pid writes in its /tmp by its own choice, if there is one yet. */
bool jit_maps_follow_foreign(struct jit_maps *maps, pid_t pid);

/* Call it about every 10 ms while any map is followed. */
void jit_maps_step(struct jit_maps *maps);
