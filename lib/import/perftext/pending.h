/*
 * pending.h - the sample being read, which becomes a record once it is known to be whole, and the
 * count of those that were not.
 */
#pragma once

#include "import/perftext/frame.h"
#include "import/perftext/header.h"
#include "import/perftext/sideband.h"
#include "stream/sample_queue.h"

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

/* What could not be read, to report each kind once with its line numbers. Zeroed is none. */
struct damage {
	struct damage_tally {
		uint64_t count, places;
		uint64_t lines[DAMAGE_LINES_SHOWN];
	} tallies[DAMAGE_KINDS];
};

void damage_add(struct damage *damage, enum damage_kind kind, uint64_t count, uint64_t line);

/* Reports each kind as a loss. @name is the input's. */
void damage_report(const struct damage *damage, const char *name, struct sink *sink);

/* The frames of one call chain after another. Zeroed is empty. */
struct chain {
	/* They come leaf first, so they fill this from the end. One too many shows a stack too
	 * deep. */
	frame_id frames[STACK_MAX_DEPTH + 1];
	size_t depth;
	size_t bare_frames;
	bool has_paths;
	enum frame_shape last_shape;

	VEC(uint32_t) numbered;
	struct frame_binaries binaries;
};

/* Starts the next chain. */
void chain_clear(struct chain *chain);

void chain_add(struct chain *chain, const struct frame_text *frame, struct catalog *cat);

/* Gives @texts the next of the lexer's numbers, by which they can then be added. */
void chain_define(struct chain *chain, const struct frame_text *texts, size_t count,
		  struct catalog *cat);
void chain_add_numbers(struct chain *chain, const uint32_t *numbers, size_t count);

/* Gives the last frame, which must exist, its source line. */
void chain_add_source(struct chain *chain, const struct source_text *source, struct catalog *cat);

/* Zeroed, but for the sink of @closed, is closed. */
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

	struct sample_queue closed;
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
	return pending->has_payload && !pending->has_chain && !pending->chain.depth;
}

/* The sample will be counted and not kept. The first reason stands. */
void pending_spoil(struct pending *pending, enum damage_kind kind, uint64_t line);

/* Puts the label that says that the text ended before the blank line after this sample. */
void pending_mark_unended(const struct pending *pending, name_id origin, struct sink *sink);

/* Queues the record and returns true, or counts the damage. Accepts a closed pending. */
bool pending_close(struct pending *pending, const struct sideband *side, struct damage *damage);
