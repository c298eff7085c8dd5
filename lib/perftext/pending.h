/* pending.h - the sample being read, which becomes a record once it is known to be whole. */
#pragma once

#include "perftext/chain.h"
#include "perftext/damage.h"
#include "perftext/header.h"

/* Zeroed is closed. */
struct pending {
	bool is_open;
	bool has_payload;
	bool is_one_line; /* it needs no more lines, though a chain may yet follow */
	unsigned columns;
	struct chain chain;
	bool has_chain;

	struct record record;
	int64_t correlation; /* of a launch; else UNKNOWN */
	enum damage_kind damage;
	uint64_t damage_line, first_line;
};

void pending_fini(struct pending *pending);

/* Opens @pending, whose header is line number @line. */
void pending_open(struct pending *pending, const struct header *header, uint64_t line,
		  struct catalog *cat);

/* Call before adding to the chain: what looked like a frame in the payload was a data address. */
static inline void pending_start_chain(struct pending *pending)
{
	if (!pending->has_chain)
		chain_clear(&pending->chain);
	pending->has_chain = true;
	pending->is_one_line = false;
}

/* The sample will be counted and not kept. The first reason stands. */
void pending_spoil(struct pending *pending, enum damage_kind kind, uint64_t line);

/* Puts the record or counts the damage, and says whether it put one. Accepts a closed pending. */
bool pending_close(struct pending *pending, name_id origin, struct sink *sink,
		   struct damage *damage);
