#include "perfdata/order.h"

#define BLOCK_SIZE ((size_t)256 << 10)

/* Records that arrive together leave together, so they share a block that is then used again. */
struct order_block {
	size_t used;
	size_t holders; /* its records, and the order itself while it fills the block */
	char bytes[BLOCK_SIZE];
};

struct order_entry {
	uint64_t time_ns;
	uint64_t arrival; /* keeps the records of one time in the file's order */
	struct order_block *block;
	uint32_t offset, len;
};

static void block_release(struct order *order, struct order_block *block)
{
	if (!block || --block->holders)
		return;
	order->bytes -= BLOCK_SIZE;
	vec_push(&order->spare_blocks, block);
}

static void block_start(struct order *order)
{
	block_release(order, order->block);
	order->block = order->spare_blocks.len
			       ? order->spare_blocks.items[--order->spare_blocks.len]
			       : xmalloc(sizeof(*order->block));
	order->block->used = 0;
	order->block->holders = 1;
	order->bytes += BLOCK_SIZE;
}

void order_fini(struct order *order)
{
	vec_for_each(&order->heap, entry)
		block_release(order, entry->block);
	block_release(order, order->block);
	block_release(order, order->taken);
	vec_for_each(&order->spare_blocks, block)
		free(*block);
	vec_fini(&order->spare_blocks);
	vec_fini(&order->heap);
}

static bool is_before(const struct order_entry *a, const struct order_entry *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->arrival < b->arrival;
}

/* Puts @entry in the hole at @at, or as far above it as it belongs. */
static void heap_rise(struct order_entry *heap, size_t at, struct order_entry entry)
{
	while (at && is_before(&entry, &heap[(at - 1) / 2])) {
		heap[at] = heap[(at - 1) / 2];
		at = (at - 1) / 2;
	}
	heap[at] = entry;
}

/* The last entry is among the newest, so the hole goes to the bottom before it is filled. */
static void heap_drop_first(struct order *order)
{
	struct order_entry *heap = order->heap.items;
	size_t len = --order->heap.len, at = 0;

	for (size_t child = 1; child < len; at = child, child = 2 * at + 1) {
		child += child + 1 < len && is_before(&heap[child + 1], &heap[child]);
		heap[at] = heap[child];
	}
	heap_rise(heap, at, heap[len]);
}

void order_add(struct order *order, uint64_t time_ns, struct slice bytes)
{
	if (!order->block || bytes.len > BLOCK_SIZE - order->block->used)
		block_start(order);

	struct order_block *block = order->block;
	struct order_entry entry = { time_ns, order->arrivals++, block, (uint32_t)block->used,
				     (uint32_t)bytes.len };

	memcpy(block->bytes + block->used, bytes.ptr, bytes.len);
	block->used += bytes.len;
	block->holders++;
	vec_reserve(&order->heap, order->heap.len + 1);
	heap_rise(order->heap.items, order->heap.len++, entry);
	order->newest_ns = MAX(order->newest_ns, time_ns);
}

/* Each round starts afresh, so that one damaged time cannot switch off the ordering for good. */
void order_end_round(struct order *order)
{
	order->has_rounds = true;
	if (!order->newest_ns)
		return;
	order->ready_ns = order->pending_ns;
	order->pending_ns = order->newest_ns;
	order->newest_ns = 0;
}

void order_release(struct order *order, uint64_t time_ns)
{
	order->has_rounds = true;
	order->ready_ns = time_ns;
}

bool order_take(struct order *order, struct slice *bytes)
{
	size_t limit = order->has_rounds ? ORDER_MAX_BYTES : ORDER_MAX_BYTES_WITHOUT_ROUNDS;

	block_release(order, TAKE(order->taken));
	if (!order->heap.len)
		return false;

	struct order_entry first = order->heap.items[0];

	if (first.time_ns > order->ready_ns && order->bytes <= limit)
		return false;
	heap_drop_first(order);
	order->taken = first.block;
	*bytes = (struct slice){ first.block->bytes + first.offset, first.len };
	return true;
}
