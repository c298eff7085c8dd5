/*
 * places.h - the frames at each address that samples pass through, named once.
 *
 * A long recording has thousands of distinct addresses, and tens of millions of visits to them.
 */
#pragma once

#include "import/perfdata/images.h"

#define PLACES_CACHE_BITS 14

/* The frames at one address. Most have one, which is then held here and needs no second load. */
struct frame_run {
	uint32_t is_single : 1;
	uint32_t value : 31; /* the frame, or the place in places.lists of a count and the frames */
};

/* An address as a sample has it, and the number of the mappings that it is to be read against. */
struct visit {
	uint64_t ip;
	uint32_t layout;
	bool is_return;
};

/* Set the first two, which are borrowed, and zero the rest. */
struct places {
	struct images *images;
	struct catalog *cat;
	VEC(struct map) by_image; /* two each, for return addresses and others */
	VEC(uint32_t) lists;
	/* The last visit with each hash, which spares the search of the mappings. */
	struct cached_visit {
		uint64_t ip;
		uint32_t context;
		struct frame_run run;
	} cache[1 << PLACES_CACHE_BITS];
};

void places_fini(struct places *places);

/* Forgets every frame, as is needed after catalog_clear(). @places stays usable. */
void places_clear(struct places *places);

/* Names @visit, which is in @mapping or, if that is NULL, nowhere that we know. */
struct frame_run places_name(struct places *places, struct visit visit,
			     const struct mapping *mapping, bool is_kernel, int64_t time_ns);

static inline uint32_t visit_context(struct visit visit)
{
	return visit.layout << 1 | visit.is_return;
}

static inline struct cached_visit *places_slot(struct places *places, struct visit visit)
{
	return &places->cache[visit.ip * UINT64_C(0x9e3779b97f4a7c15) >> (64 - PLACES_CACHE_BITS)];
}

/* What places_name() last gave for @visit, or NULL. */
static inline const struct frame_run *places_recall(struct places *places, struct visit visit)
{
	const struct cached_visit *slot = places_slot(places, visit);

	return slot->ip == visit.ip && slot->context == visit_context(visit) ? &slot->run : NULL;
}

/* The frames of a run that is not single. Borrowed until the next places_name(). */
static inline struct stack places_list(const struct places *places, struct frame_run run)
{
	const uint32_t *list = places->lists.items + run.value;

	return (struct stack){ list + 1, list[0] };
}
