/*
 * What comes from one CPU is already in order, so the heap holds runs of records rather than
 * records.
 */
#include "import/perfdata/order.h"

#define BLOCK_SIZE ((size_t)256 << 10)

/* Records that arrive together leave together, so they share a block that is then used again. */
struct order_block {
	size_t used;
	size_t holders; /* its records, and the order itself while it fills the block */
	char bytes[BLOCK_SIZE];
};

struct order_item {
	uint64_t time_ns;
	uint32_t len;
	uint32_t has_next; /* the item after it in the block goes on with its run */
	char bytes[];
};

struct order_run {
	uint64_t time_ns; /* of @first */
	uint64_t arrival; /* keeps the records of one time in the file's order */
	struct order_item *first;
	struct order_block *block;
};

static size_t item_size(size_t len)
{
	return sizeof(struct order_item) + (len + 7) / 8 * 8;
}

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
	order->last = NULL;
}

void order_fini(struct order *order)
{
	order_release(order, UINT64_MAX);
	for (struct ordered_record record; order_take(order, &record);)
		order_let_go(order, record);
	block_release(order, order->block);
	vec_for_each(&order->spare_blocks, block)
		free(*block);
	vec_fini(&order->spare_blocks);
	vec_fini(&order->heap);
}

static bool is_before(const struct order_run *a, const struct order_run *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->arrival < b->arrival;
}

static void heap_add(struct order *order, struct order_run run)
{
	size_t at = order->heap.len;

	vec_push(&order->heap, run);
	for (; at && is_before(&run, &order->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
		order->heap.items[at] = order->heap.items[(at - 1) / 2];
	order->heap.items[at] = run;
}

static void heap_replace_first(struct order *order, struct order_run run)
{
	struct order_run *heap = order->heap.items;
	size_t at = 0;

	for (size_t child = 1; child < order->heap.len; at = child, child = 2 * at + 1) {
		child += child + 1 < order->heap.len && is_before(&heap[child + 1], &heap[child]);
		if (!is_before(&heap[child], &run))
			break;
		heap[at] = heap[child];
	}
	heap[at] = run;
}

static struct order_item *add_item(struct order *order, uint64_t time_ns, struct slice bytes)
{
	if (!order->block || item_size(bytes.len) > BLOCK_SIZE - order->block->used)
		block_start(order);

	struct order_block *block = order->block;
	struct order_item *item = (void *)(block->bytes + block->used);

	*item = (struct order_item){ time_ns, (uint32_t)bytes.len, false };
	memcpy(item->bytes, bytes.ptr, bytes.len);
	block->used += item_size(bytes.len);
	block->holders++;
	return item;
}

struct ordered_record order_pass(struct order *order, struct slice bytes)
{
	const struct order_item *item = add_item(order, 0, bytes);

	order->last = NULL;
	return (struct ordered_record){ { item->bytes, item->len }, order->block };
}

void order_let_go(struct order *order, struct ordered_record record)
{
	block_release(order, record.block);
}

void order_add(struct order *order, uint64_t time_ns, struct slice bytes)
{
	struct order_item *item = add_item(order, time_ns, bytes);

	if (order->last && order->last->time_ns <= time_ns)
		order->last->has_next = true;
	else
		heap_add(order,
			 (struct order_run){ time_ns, order->arrivals++, item, order->block });
	order->last = item;
	order->overtaken += time_ns < order->forced_ns;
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

bool order_take(struct order *order, struct ordered_record *record)
{
	size_t limit = order->has_rounds ? ORDER_MAX_BYTES : ORDER_MAX_BYTES_WITHOUT_ROUNDS;

	if (!order->heap.len ||
	    (order->heap.items[0].time_ns > order->ready_ns && order->bytes <= limit))
		return false;

	struct order_run run = order->heap.items[0];
	struct order_item *item = run.first;

	if (run.time_ns > order->ready_ns)
		order->forced_ns = run.time_ns;
	*record = (struct ordered_record){ { item->bytes, item->len }, run.block };
	if (item == order->last)
		order->last = NULL;
	if (item->has_next) {
		run.first = (void *)((char *)item + item_size(item->len));
		run.time_ns = run.first->time_ns;
	} else {
		run = order->heap.items[--order->heap.len];
	}
	heap_replace_first(order, run);
	return true;
}
