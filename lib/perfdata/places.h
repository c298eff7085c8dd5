/*
 * places.h - the frames at each address that samples pass through, named once.
 *
 * A long recording has a few thousand distinct addresses and tens of millions of visits to them.
 */
#pragma once

#include "perfdata/images.h"

#define PLACES_CACHE_BITS 15

/* The frames at one address, root first: @count of places.frames from @first on. */
struct frame_run {
	uint32_t first, count;
};

/* An address as a sample has it, and the number of the mappings that it is to be read against. */
struct visit {
	uint64_t ip;
	uint64_t layout;
	bool is_return;
};

/* Set the first two, which are borrowed, and zero the rest. */
struct places {
	struct images *images;
	struct catalog *cat;
	struct intern keys; /* binaries and addresses in them */
	VEC(struct frame_run) runs;
	VEC(frame_id) frames;
	/* The last visit with each hash, which spares the search of the mappings. */
	struct cached_visit {
		uint64_t ip, context;
		struct frame_run run;
	} cache[1 << PLACES_CACHE_BITS];
};

/* Forgets every frame, as is needed after catalog_clear(). @places stays usable. */
void places_clear(struct places *places);

/* Names @visit, which is in @mapping or, if that is NULL, nowhere that we know. */
struct frame_run places_name(struct places *places, struct visit visit,
			     const struct mapping *mapping, bool is_kernel, int64_t time_ns);

static inline uint64_t visit_context(struct visit visit)
{
	return visit.layout << 1 | visit.is_return;
}

static inline struct cached_visit *places_slot(struct places *places, struct visit visit)
{
	uint64_t hash = (visit.ip ^ visit_context(visit) << 32) * UINT64_C(0x9e3779b97f4a7c15);

	return &places->cache[hash >> (64 - PLACES_CACHE_BITS)];
}

/* What places_name() last gave for @visit, or NULL. */
static inline const struct frame_run *places_recall(struct places *places, struct visit visit)
{
	const struct cached_visit *slot = places_slot(places, visit);

	return slot->ip == visit.ip && slot->context == visit_context(visit) ? &slot->run : NULL;
}
