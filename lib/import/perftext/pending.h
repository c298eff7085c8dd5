/* pending.h - the sample being read, which becomes a record once it is known to be whole. */
#pragma once

#include "import/perftext/chain.h"
#include "import/perftext/damage.h"
#include "import/perftext/header.h"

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

/* Opens it again for a header like the last, which had no payload. */
void pending_reopen(struct pending *pending, int64_t time_ns, uint64_t period, uint64_t line);

/* Call before adding to the chain: what looked like a frame in the payload was a data address. */
static inline void pending_start_chain(struct pending *pending)
{
	if (!pending->has_chain)
		chain_clear(&pending->chain);
	pending->has_chain = true;
	pending->is_one_line = false;
}

static inline bool pending_has_only_payload(const struct pending *pending)
{
	return pending->has_payload && !pending->has_chain && !pending->chain.frames.len;
}

/* The sample will be counted and not kept. The first reason stands. */
void pending_spoil(struct pending *pending, enum damage_kind kind, uint64_t line);

/* Puts the label that says that the text ended before the blank line after this sample. */
void pending_mark_unended(const struct pending *pending, name_id origin, struct sink *sink);

/* Puts the record or counts the damage, and says whether it put one. Accepts a closed pending. */
bool pending_close(struct pending *pending, name_id origin, struct sink *sink,
		   struct damage *damage);
