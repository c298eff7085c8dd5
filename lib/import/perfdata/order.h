/*
 * order.h - puts records back in the order of their times.
 *
 * perf empties each CPU's buffer in turn and then ends the round. Nothing after the end of a round
 * is older than the newest record of the round before, so only two rounds are ever held.
 */
#pragma once

#include <stdint.h>

#include "base/mem.h"
#include "base/slice.h"

/*
 * Past this many bytes the oldest records are let go regardless. Before 3.18 perf marked no rounds,
 * and then the limit is all that bounds memory.
 */
#define ORDER_MAX_BYTES ((size_t)1 << 30)
#define ORDER_MAX_BYTES_WITHOUT_ROUNDS ((size_t)32 << 20)

/* Zeroed is empty. */
struct order {
	VEC(struct order_run) heap;
	VEC(struct order_block *) spare_blocks;
	struct order_block *block; /* being filled */
	struct order_item *last;   /* the one added last, while its run can go on */
	uint64_t arrivals;
	uint64_t newest_ns;  /* of this round */
	uint64_t pending_ns; /* the newest of the round before */
	uint64_t ready_ns;   /* records up to this time may go */
	size_t bytes;
	bool has_rounds;    /* set it early where that is known: the first round can be large */
	uint64_t forced_ns; /* of the last record that the limit pushed out */
	uint64_t overtaken; /* records that came after it and are older */
};

struct ordered_record {
	struct slice bytes;
	struct order_block *block; /* that holds them until order_let_go() */
};

/* Every record must have been let go. */
void order_fini(struct order *order);

/* Copies the record @bytes. */
void order_add(struct order *order, uint64_t time_ns, struct slice bytes);

void order_end_round(struct order *order);

/* No record older than @time_ns will come any more. */
void order_release(struct order *order, uint64_t time_ns);

/* The oldest record, if it may go. */
bool order_take(struct order *order, struct ordered_record *record);

/* A copy of the record @bytes that waits for no other. */
struct ordered_record order_pass(struct order *order, struct slice bytes);

void order_let_go(struct order *order, struct ordered_record record);
