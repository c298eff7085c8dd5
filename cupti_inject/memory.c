/*
 * A training step allocates as often as it launches, so allocations are not written one by one.
 * They are added up by device and stack, in a "site", and the sums are written once a second.
 *
 * The peak is wanted by site as well, and while memory grows every allocation is a new peak. So a
 * new peak only gets a number. A site saves what it held just before it first changes under that
 * number, and one that has not changed still holds what it held at the peak.
 *
 * Tensors come and go too often to pay for a cache miss in each table, so they are queued, and
 * counted a batch at a time.
 */
#include "cupti_inject/memory.h"

#include <string.h>

#include "cupti_inject/definitions.h"
#include "cupti_inject/table.h"

#define QUEUE_TENSORS 2048
#define PREFETCHED_TENSORS 8

struct amount {
	uint64_t blocks, bytes;
};

struct site {
	struct amount alive, at_peak, at_refusal, unreported;
	uint64_t peak_number; /* that @at_peak is of */
};

static struct device {
	uint64_t bytes, tensor_bytes, library_bytes;
	uint64_t peak_bytes, peak_number, library_peak_bytes;
	uint64_t peak_ns; /* by when it had been reached */
	uint64_t refusal_ns;
	bool has_unreported, has_new_peak, has_new_refusal, has_new_library_peak;
} devices[MEMORY_MAX_DEVICES];

/* All is guarded by the journal's lock. */
static struct tensor_change queue[QUEUE_TENSORS];
static size_t queue_length;
static struct table blocks = TABLE_OF(struct block); /* by address, or by handle until mapped */
static struct table sites = TABLE_OF(struct site);
static struct table managed_sizes = TABLE_OF(uint64_t); /* by address */

static uint64_t site_key(uint32_t device, uint32_t stack)
{
	return (uint64_t)(device + 1) << 32 | stack;
}

static uint32_t device_in(uint64_t key)
{
	return (uint32_t)(key >> 32) - 1;
}

static void save_peak(struct site *site, const struct device *device)
{
	if (site->peak_number != device->peak_number)
		site->at_peak = site->alive;
	site->peak_number = device->peak_number;
}

static void add(struct amount *sum, struct amount part)
{
	sum->blocks += part.blocks;
	sum->bytes += part.bytes;
}

/* A negative change wraps. */
static struct site *change_site(uint32_t number, uint32_t stack, struct amount change)
{
	struct site *site = table_put(&sites, site_key(number, stack));
	struct device *device = &devices[number];

	if (!site)
		return NULL;
	save_peak(site, device);
	add(&site->alive, change);
	device->bytes += change.bytes;
	if (device->bytes > device->peak_bytes) {
		device->peak_bytes = device->bytes;
		device->peak_number++;
		device->has_new_peak = true;
	}
	return site;
}

static void uncount(const struct block *block)
{
	struct device *device = &devices[block->device];

	if (block->owner == OWNER_LIBRARY)
		device->library_bytes -= block->bytes;
	else
		change_site(block->device, block->stack, (struct amount){ -1ul, -block->bytes });
	if (block->owner == OWNER_TENSOR)
		device->tensor_bytes -= block->bytes;
}

/* Returns the size of the block, or 0 if there was none. */
static uint64_t remove_block(uint64_t address)
{
	struct block *block = table_get(&blocks, address);
	uint64_t bytes = block ? block->bytes : 0, *size;

	if (!block)
		return 0;
	if (block->is_managed && (size = table_get(&managed_sizes, address)))
		table_remove(&managed_sizes, size);
	uncount(block);
	table_remove(&blocks, block);
	return bytes;
}

static void add_block(uint64_t address, struct block block)
{
	struct amount amount = { 1, block.bytes };
	struct device *device = &devices[block.device];
	struct block *slot = table_put(&blocks, address);
	struct site *site;

	if (!slot)
		return;
	if (slot->bytes)
		uncount(slot);
	*slot = block;
	if (block.owner == OWNER_TENSOR)
		device->tensor_bytes += block.bytes;
	if (block.owner == OWNER_LIBRARY) {
		device->library_bytes += block.bytes;
		if (device->library_bytes > device->library_peak_bytes) {
			device->library_peak_bytes = device->library_bytes;
			device->has_new_library_peak = true;
		}
		amount = (struct amount){ 0 };
	}
	site = change_site(block.device, block.stack, amount);
	if (site)
		add(&site->unreported, (struct amount){ 1, block.bytes });
	device->has_unreported = true;
}

/* Tensors from before the first one that was seen are held by no known stack. */
static void match_tensor_bytes(uint32_t number, uint64_t bytes)
{
	uint64_t unseen = bytes - devices[number].tensor_bytes;
	const struct site *unknown;

	if (!unseen)
		return;
	unknown = table_get(&sites, site_key(number, 0));
	if ((int64_t)unseen < 0 && -unseen > (unknown ? unknown->alive.bytes : 0))
		return;
	change_site(number, 0, (struct amount){ 0, unseen });
	devices[number].tensor_bytes = bytes;
}

static void count_tensor(const struct tensor_change *change)
{
	uint64_t bytes = (uint64_t)change->size;

	if (change->size > 0) {
		match_tensor_bytes(change->device, change->allocated - bytes);
		add_block(change->address, (struct block){ bytes, change->stack, change->device,
							   OWNER_TENSOR, false });
	} else if (!remove_block(change->address)) {
		match_tensor_bytes(change->device, change->allocated);
	}
}

/* Comes before any other change to the blocks or the sites, and before they are listed. */
static void count_queued_tensors(void)
{
	for (size_t i = 0; i < queue_length; i++) {
		if (i + PREFETCHED_TENSORS < queue_length)
			table_prefetch(&blocks, queue[i + PREFETCHED_TENSORS].address);
		count_tensor(&queue[i]);
	}
	queue_length = 0;
}

void memory_add_tensor(struct tensor_change change)
{
	queue[queue_length++] = change;
	if (queue_length == QUEUE_TENSORS)
		count_queued_tensors();
	__builtin_prefetch(&queue[queue_length + 1], true);
}

void memory_add(uint64_t address, struct block block)
{
	uint64_t *size;

	count_queued_tensors();
	if (block.owner != OWNER_TENSOR_ALLOCATOR)
		add_block(address, block);
	if (block.is_managed && (size = table_put(&managed_sizes, address)))
		*size = block.bytes;
}

uint64_t memory_remove(uint64_t address)
{
	count_queued_tensors();
	return remove_block(address);
}

void memory_move(uint64_t from, uint64_t to)
{
	struct block *found, block;

	count_queued_tensors();
	found = table_get(&blocks, from);
	if (!found)
		return;
	block = *found;
	table_remove(&blocks, found);
	found = table_put(&blocks, to);
	if (found)
		*found = block;
}

static bool save_at_refusal(uint64_t key, void *value, void *device)
{
	struct site *site = value;

	if (&devices[device_in(key)] == device)
		site->at_refusal = site->alive;
	return true;
}

void memory_refuse(uint32_t number, uint32_t stack, uint64_t bytes)
{
	struct device *device = &devices[number];

	count_queued_tensors();
	device->refusal_ns = now_ns();
	device->has_new_refusal = true;
	table_sweep(&sites, save_at_refusal, device);
	definitions_write(stack);
	pack_memory(journal_pack(), RAW_MEMORY_REFUSED, number, device->refusal_ns);
	pack_bytes(journal_pack(), stack, 1, bytes);
	memory_report();
}

static bool outlives_context(uint64_t address, void *value, void *device)
{
	const struct block *block = value;
	bool outlives = block->device != *(const uint32_t *)device || block->owner == OWNER_TENSOR;

	(void)address;
	if (!outlives)
		uncount(block);
	return outlives;
}

void memory_end_context(uint32_t device)
{
	count_queued_tensors();
	table_sweep(&blocks, outlives_context, &device);
}

struct address_search {
	uint64_t address, start;
};

static bool find_start(uint64_t start, void *size, void *context)
{
	struct address_search *search = context;

	if (search->address - start < *(const uint64_t *)size)
		search->start = start;
	return true;
}

uint32_t memory_managed_stack(uint64_t address)
{
	static uint64_t last_start;
	struct address_search search = { .address = address };
	uint64_t *size = table_get(&managed_sizes, last_start);
	const struct block *block;

	if (size)
		find_start(last_start, size, &search);
	if (!search.start)
		table_sweep(&managed_sizes, find_start, &search);
	last_start = search.start;
	block = table_get(&blocks, search.start);
	return block ? block->stack : 0;
}

struct listing {
	enum raw_memory list;
	uint32_t device;
};

static bool list_site(uint64_t key, void *value, void *context)
{
	const struct listing *listing = context;
	struct site *site = value;
	struct amount amount = site->at_refusal;

	if (device_in(key) != listing->device)
		return true;
	save_peak(site, &devices[listing->device]);
	if (listing->list == RAW_MEMORY_AT_PEAK) {
		amount = site->at_peak;
	} else if (listing->list == RAW_MEMORY_ALLOCATED) {
		amount = site->unreported;
		site->unreported = (struct amount){ 0 };
	}
	if (amount.bytes) {
		definitions_write((uint32_t)key);
		pack_bytes(journal_pack(), (uint32_t)key, amount.blocks, amount.bytes);
	}
	return true;
}

static void list_sites(enum raw_memory list, uint32_t device, uint64_t time_ns)
{
	pack_memory(journal_pack(), list, device, time_ns);
	table_sweep(&sites, list_site, &(struct listing){ list, device });
}

void memory_report(void)
{
	static uint32_t reported_epoch;
	bool is_new_file = reported_epoch != journal_epoch();
	uint64_t time_ns = now_ns();

	count_queued_tensors();
	reported_epoch = journal_epoch();
	for (uint32_t number = 0; number < MEMORY_MAX_DEVICES; number++) {
		struct device *device = &devices[number];

		if (device->has_new_peak)
			device->peak_ns = time_ns;
		if (device->has_unreported)
			list_sites(RAW_MEMORY_ALLOCATED, number, time_ns);
		if (device->has_new_peak || (is_new_file && device->peak_bytes))
			list_sites(RAW_MEMORY_AT_PEAK, number, device->peak_ns);
		if (device->has_new_refusal || (is_new_file && device->refusal_ns))
			list_sites(RAW_MEMORY_AT_REFUSAL, number, device->refusal_ns);
		if (device->has_new_library_peak || (is_new_file && device->library_peak_bytes)) {
			pack_memory(journal_pack(), RAW_MEMORY_OF_LIBRARIES, number, time_ns);
			pack_bytes(journal_pack(), 0, 0, device->library_peak_bytes);
		}
		device->has_unreported = device->has_new_peak = false;
		device->has_new_refusal = device->has_new_library_peak = false;
	}
}

/* A site whose stack cannot be kept joins the unknown one, so that every sum stays whole. */
static bool keep_site(uint64_t key, void *value, void *unkept)
{
	struct site *site = value, *unknown = (struct site *)unkept + device_in(key);

	save_peak(site, &devices[device_in(key)]);
	if (!(site->alive.bytes | site->at_peak.bytes | site->at_refusal.bytes))
		return false;
	if (!(uint32_t)key || definitions_keep((uint32_t)key))
		return true;
	add(&unknown->alive, site->alive);
	add(&unknown->at_peak, site->at_peak);
	add(&unknown->at_refusal, site->at_refusal);
	return false;
}

static bool keep_block(uint64_t address, void *value, void *unused)
{
	struct block *block = value;

	(void)address, (void)unused;
	block->stack = definitions_keep(block->stack);
	return true;
}

void memory_keep_stacks(void)
{
	static struct site unkept[MEMORY_MAX_DEVICES];

	memory_report();
	memset(unkept, 0, sizeof(unkept));
	table_sweep(&sites, keep_site, unkept);
	table_sweep(&blocks, keep_block, NULL);
	for (uint32_t number = 0; number < MEMORY_MAX_DEVICES; number++) {
		struct site *unknown = devices[number].peak_bytes
					       ? change_site(number, 0, (struct amount){ 0 })
					       : NULL;

		if (unknown) {
			add(&unknown->alive, unkept[number].alive);
			add(&unknown->at_peak, unkept[number].at_peak);
			add(&unknown->at_refusal, unkept[number].at_refusal);
		}
	}
}
