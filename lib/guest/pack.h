/* pack.h - fills a struct raw_pack, whose items layout.h describes. */
#pragma once

#include <string.h>

#include "guest/guest.h"
#include "guest/hash.h"
#include "guest/layout.h"

/* Damage to a pack costs all of it: about a thousand launches. */
#define PACK_BYTES 16384

/* Room for the longest item, and the one that may have to come before it. */
#define PACK_SPARE_BYTES 64

/* Zeroed is empty. */
struct pack {
	size_t used;
	uint32_t count;
	/* What the next item is a difference from. */
	uint64_t ids[RAW_OPS], times_ns[RAW_OPS];
	uint32_t tid, correlation;
	uint8_t items[PACK_BYTES];
};

/* Once it is, call pack_finish() before the next item. */
static inline bool pack_is_full(const struct pack *pack)
{
	return pack->used > PACK_BYTES - PACK_SPARE_BYTES;
}

static inline size_t pack_record_size(const struct pack *pack)
{
	return round_up_8(sizeof(struct raw_pack) + pack->used);
}

/* Moves the items to @record, which is zeroed but for its head. */
static inline void pack_finish(struct pack *pack, struct raw_pack *record)
{
	memcpy(record->items, pack->items, pack->used);
	record->count = pack->count;
	record->checksum =
		(uint32_t)XXH3_64bits(record->items, pack_record_size(pack) - sizeof(*record));
	memset(pack, 0, offsetof(struct pack, items));
}

static inline void pack_number(struct pack *pack, uint64_t number)
{
	for (; number > 0x7f; number >>= 7)
		pack->items[pack->used++] = (uint8_t)(number | 0x80);
	pack->items[pack->used++] = (uint8_t)number;
}

static inline void pack_op(struct pack *pack, enum raw_op op, uint64_t operand)
{
	pack_number(pack, operand * RAW_OPS + op);
}

/* The zigzag code of @value less *@last, which then becomes @value. */
static inline uint64_t pack_difference(uint64_t *last, uint64_t value)
{
	uint64_t difference = value - *last;

	*last = value;
	return difference << 1 ^ -(difference >> 63);
}

static inline void pack_id(struct pack *pack, enum raw_op op, uint32_t id)
{
	pack_op(pack, op, pack_difference(&pack->ids[op], id));
}

static inline void pack_time(struct pack *pack, enum raw_op op, uint64_t time_ns)
{
	pack_number(pack, pack_difference(&pack->times_ns[op], time_ns));
}

static inline void pack_thread(struct pack *pack, uint32_t tid)
{
	if (tid != pack->tid)
		pack_op(pack, RAW_OP_THREAD, tid);
	pack->tid = tid;
}

static inline void pack_launch(struct pack *pack, uint32_t tid, uint32_t stack,
			       uint32_t correlation, uint64_t time_ns)
{
	uint64_t last = pack->correlation;

	pack_thread(pack, tid);
	pack_id(pack, RAW_OP_LAUNCH, stack);
	pack_number(pack, pack_difference(&last, correlation));
	pack_time(pack, RAW_OP_LAUNCH, time_ns);
	pack->correlation = correlation;
	pack->count++;
}

static inline void pack_work(struct pack *pack, uint32_t shape, uint32_t correlation,
			     uint64_t start_ns, uint64_t end_ns)
{
	if (correlation != pack->correlation)
		pack_op(pack, RAW_OP_CORRELATION, correlation);
	pack->correlation = correlation;
	pack_id(pack, RAW_OP_WORK, shape);
	pack_time(pack, RAW_OP_WORK, start_ns);
	pack_number(pack, end_ns - start_ns);
	pack->times_ns[RAW_OP_WORK] = end_ns;
	pack->count++;
}

static inline void pack_wait(struct pack *pack, uint32_t tid, uint32_t stack, uint64_t start_ns,
			     uint64_t end_ns)
{
	pack_thread(pack, tid);
	pack_id(pack, RAW_OP_WAIT, stack);
	pack_time(pack, RAW_OP_WAIT, start_ns);
	pack_number(pack, end_ns - start_ns);
}

static inline void pack_memory(struct pack *pack, enum raw_memory list, uint32_t device,
			       uint64_t time_ns)
{
	pack_op(pack, RAW_OP_MEMORY, list);
	pack_number(pack, device);
	pack_number(pack, time_ns);
}

static inline void pack_bytes(struct pack *pack, uint32_t stack, uint64_t blocks, uint64_t bytes)
{
	pack_id(pack, RAW_OP_BYTES, stack);
	pack_number(pack, blocks);
	pack_number(pack, bytes);
}
