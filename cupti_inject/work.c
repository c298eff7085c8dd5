/*
 * A launch is held back until its work comes, and the two are then written side by side. They share
 * their correlation id on disk, and are in one file even if a new file was started between them.
 * A launch whose work does not come is written alone, and the reader counts it as lost.
 *
 * The launching thread only appends to a queue, since a slot of a table would be a cache miss. The
 * work that comes is mostly that of the oldest there. Launches that it passes over go to a table.
 */
#include "cupti_inject/work.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "cupti_inject/definitions.h"
#include "cupti_inject/graphs.h"
#include "cupti_inject/memory.h"
#include "cupti_inject/table.h"

#define MAX_DEVICES 128
#define MAX_HELD_LAUNCHES (1u << 18)
#define QUEUE_LAUNCHES (1u << 13)

/* A replay has any amount of work, so it is held for this long after the last. */
#define REPLAY_HELD_NS NS_PER_SECOND

/* What is read of a record. */
struct work {
	struct raw_shape shape; /* without its head and its ids */
	const char *name;
	uint64_t start_ns, end_ns;
	uint64_t node_id; /* or the address of what migrates */
	uint32_t correlation;
	bool is_pageable, is_to_host;
};

/*
 * The structures that are read are the oldest that CUDA 12 delivers. Later ones only add fields at
 * the end. Each has its own layout, but these fields have the same names.
 */
#define WORK_OF(kind, activity)                                                 \
	((struct work){ .shape = { .type = RAW_SHAPE_##kind,                    \
				   .device = (activity)->deviceId,              \
				   .stream = (activity)->streamId,              \
				   .graph = (activity)->graphId,                \
				   .node = (uint32_t)(activity)->graphNodeId }, \
			.start_ns = (activity)->start,                          \
			.end_ns = (activity)->end,                              \
			.node_id = (activity)->graphNodeId,                     \
			.correlation = (activity)->correlationId })

struct numbered_launch {
	uint32_t correlation;
	struct launch launch;
};

static atomic_uint_fast64_t untimed_kernels, untimed_transfers;

/* Guarded by the journal's lock. */
static struct numbered_launch queue[QUEUE_LAUNCHES];
static uint32_t queue_head, queue_tail; /* the oldest and the next free, before the modulo */
static struct table launches = TABLE_OF(struct launch);
static uint64_t newest_launch_ns, newest_start_ns; /* of the last launch whose work has come */
static struct known_device {
	struct raw_device record;
	bool is_known, is_visible;
	uint32_t written_epoch;
} devices[MAX_DEVICES];

static void write_launch(uint32_t correlation, struct launch *launch)
{
	definitions_write(launch->stack);
	pack_launch(journal_pack(), launch->tid, launch->stack, correlation, launch->time_ns);
	launch->written_epoch = journal_epoch();
}

static void give_up(uint32_t correlation, struct launch *launch)
{
	if (!launch->written_epoch && !launch->may_lack_work)
		write_launch(correlation, launch);
}

static void hold_oldest_queued(void)
{
	const struct numbered_launch *oldest = &queue[queue_head++ % QUEUE_LAUNCHES];
	uint32_t correlation = oldest->correlation;
	struct launch *held =
		launches.count < MAX_HELD_LAUNCHES ? table_put(&launches, correlation) : NULL;
	struct launch added = oldest->launch;
	bool has_had_work = held && held->is_still_in_call;

	if (held && held->time_ns)
		give_up(correlation, held);
	if (!held || has_had_work)
		write_launch(correlation, &added);
	if (has_had_work && !added.is_replay)
		table_remove(&launches, held);
	else if (held)
		*held = added;
}

static void hold_all_queued(void)
{
	while (queue_head != queue_tail)
		hold_oldest_queued();
}

void work_add_launch(uint32_t correlation, const struct launch *launch)
{
	if (queue_tail - queue_head == QUEUE_LAUNCHES)
		hold_oldest_queued();
	queue[queue_tail++ % QUEUE_LAUNCHES] = (struct numbered_launch){ correlation, *launch };
	__builtin_prefetch(&queue[(queue_tail + 1) % QUEUE_LAUNCHES], true);
}

/*
 * The launch of some work, which is then held no longer unless it is a replay. NULL if the call has
 * not yet returned, or has been given up. Borrowed until the next launch or work.
 */
static struct launch *claim_launch(uint32_t correlation)
{
	static struct launch claimed;

	for (;; hold_oldest_queued()) {
		struct numbered_launch *oldest = &queue[queue_head % QUEUE_LAUNCHES];
		struct launch *held;

		if (queue_head != queue_tail && correlation && oldest->correlation == correlation &&
		    !oldest->launch.is_replay) {
			queue_head++;
			return &oldest->launch;
		}
		held = table_get(&launches, correlation);
		if (held && held->is_replay)
			return held;
		if (held && !held->is_still_in_call) {
			claimed = *held;
			table_remove(&launches, held);
			return &claimed;
		}
		if (queue_head == queue_tail)
			return NULL;
	}
}

/* A thread can be slow to return from its call, and must not then wait for work that is past. */
static void note_early_work(const struct work *work)
{
	struct launch *held = launches.count < MAX_HELD_LAUNCHES / 2
				      ? table_put(&launches, work->correlation)
				      : NULL;

	if (held)
		*held = (struct launch){ .time_ns = work->start_ns,
					 .may_lack_work = true,
					 .is_still_in_call = true };
}

struct sweep {
	uint64_t launched_ns, now_ns, oldest_ns;
	struct numbered_launch *workless; /* with room for every launch, or NULL */
	size_t count;
};

static bool is_still_held(uint64_t correlation, void *value, void *context)
{
	struct sweep *sweep = context;
	struct launch *launch = value;

	if (!launch->passed_ns && launch->time_ns < newest_launch_ns)
		launch->passed_ns = newest_start_ns;
	if (launch->written_epoch ? launch->returned_ns + REPLAY_HELD_NS >= sweep->now_ns
				  : launch->time_ns >= sweep->launched_ns) {
		if (launch->time_ns < sweep->oldest_ns)
			sweep->oldest_ns = launch->time_ns;
		return true;
	}
	if (sweep->workless && !launch->written_epoch && !launch->may_lack_work)
		sweep->workless[sweep->count++] =
			(struct numbered_launch){ (uint32_t)correlation, *launch };
	else
		give_up((uint32_t)correlation, launch);
	return false;
}

static int by_time(const void *left, const void *right)
{
	const struct numbered_launch *a = left, *b = right;

	return (a->launch.time_ns > b->launch.time_ns) - (a->launch.time_ns < b->launch.time_ns);
}

void work_write_unseen(uint64_t start_ns, uint64_t end_ns)
{
	struct raw_unseen *record = journal_add(RAW_UNSEEN, sizeof(*record));

	record->start_ns = start_ns;
	record->end_ns = end_ns;
}

/* Their work may have run at any time until that of a later launch did. */
static void write_workless(struct numbered_launch *workless, size_t count)
{
	uint64_t marked_ns = 0;

	qsort(workless, count, sizeof(*workless), by_time);
	for (struct numbered_launch *it = workless; it < workless + count; it++) {
		write_launch(it->correlation, &it->launch);
		if (it->launch.passed_ns > marked_ns) {
			marked_ns = it->launch.passed_ns;
			work_write_unseen(it->launch.time_ns, marked_ns);
		}
	}
}

uint64_t work_write_launches(uint64_t time_ns)
{
	struct sweep sweep = { .launched_ns = time_ns, .now_ns = now_ns() };

	hold_all_queued();
	sweep.oldest_ns = sweep.now_ns;
	sweep.workless = malloc(launches.count * sizeof(*sweep.workless));
	table_sweep(&launches, is_still_held, &sweep);
	if (sweep.workless)
		write_workless(sweep.workless, sweep.count);
	free(sweep.workless);
	return sweep.oldest_ns;
}

/* A launch whose stack cannot be kept is written while that still exists. */
static bool keep_launch(uint64_t correlation, void *value, void *unused)
{
	struct launch *launch = value;

	(void)unused;
	if (launch->is_still_in_call || definitions_keep(launch->stack))
		return true;
	if (!launch->written_epoch)
		write_launch((uint32_t)correlation, launch);
	return false;
}

void work_keep_stacks(void)
{
	hold_all_queued();
	table_sweep(&launches, keep_launch, NULL);
}

static struct work read_kernel(const CUpti_ActivityKernel9 *kernel)
{
	struct work work = WORK_OF(KERNEL, kernel);

	work.name = kernel->name;
	work.shape.size = (uint32_t)kernel->gridX;
	work.shape.grid_y = (uint16_t)kernel->gridY;
	work.shape.grid_z = (uint16_t)kernel->gridZ;
	work.shape.block_x = (uint16_t)kernel->blockX;
	work.shape.block_y = (uint16_t)kernel->blockY;
	work.shape.block_z = (uint16_t)kernel->blockZ;
	return work;
}

/* Before Volta, a kernel that another launched has a record of its own, with its parent's id. */
static struct work read_child_kernel(const CUpti_ActivityCdpKernel *child)
{
	return read_kernel(&(CUpti_ActivityKernel9){ .start = child->start,
						     .end = child->end,
						     .deviceId = child->deviceId,
						     .streamId = child->streamId,
						     .correlationId = child->correlationId,
						     .name = child->name,
						     .gridX = child->gridX,
						     .gridY = child->gridY,
						     .gridZ = child->gridZ,
						     .blockX = child->blockX,
						     .blockY = child->blockY,
						     .blockZ = child->blockZ });
}

static struct work with_size(struct work work, uint64_t bytes, uint8_t copy_kind)
{
	static const char *const directions[] = {
		[CUPTI_ACTIVITY_MEMCPY_KIND_HTOD] = "HtoD",
		[CUPTI_ACTIVITY_MEMCPY_KIND_DTOH] = "DtoH",
		[CUPTI_ACTIVITY_MEMCPY_KIND_HTOA] = "HtoA",
		[CUPTI_ACTIVITY_MEMCPY_KIND_ATOH] = "AtoH",
		[CUPTI_ACTIVITY_MEMCPY_KIND_ATOA] = "AtoA",
		[CUPTI_ACTIVITY_MEMCPY_KIND_ATOD] = "AtoD",
		[CUPTI_ACTIVITY_MEMCPY_KIND_DTOA] = "DtoA",
		[CUPTI_ACTIVITY_MEMCPY_KIND_DTOD] = "DtoD",
		[CUPTI_ACTIVITY_MEMCPY_KIND_HTOH] = "HtoH",
		[CUPTI_ACTIVITY_MEMCPY_KIND_PTOP] = "PtoP",
	};

	work.shape.size = bytes;
	work.name = copy_kind < COUNT_OF(directions) ? directions[copy_kind] : NULL;
	return work;
}

static struct work read_copy(const CUpti_ActivityMemcpy5 *copy)
{
	struct work work = with_size(WORK_OF(MEMCPY, copy), copy->bytes, copy->copyKind);

	work.is_to_host = copy->dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
	work.is_pageable = work.is_to_host || copy->srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
	return work;
}

static struct work read_migration(const CUpti_ActivityUnifiedMemoryCounter2 *migration)
{
	CUpti_ActivityUnifiedMemoryCounterKind kind = migration->counterKind;
	bool is_to_host = kind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH;

	if (!is_to_host && kind != CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD)
		return (struct work){ 0 };
	return (struct work){
		.shape = { .type = RAW_SHAPE_MIGRATION,
			   .device = is_to_host ? migration->srcId : migration->dstId,
			   .size = migration->value },
		.name = is_to_host ? "DtoH" : "HtoD",
		.start_ns = migration->start,
		.end_ns = migration->end,
		.node_id = migration->address,
	};
}

/* The shape's type is 0 if @activity is no work. */
static struct work read_work(const void *activity)
{
	const CUpti_ActivityMemcpyPtoP4 *peer_copy = activity;
	const CUpti_ActivityMemset4 *set = activity;

	switch (((const CUpti_Activity *)activity)->kind) {
	case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
		return read_kernel(activity);
	case CUPTI_ACTIVITY_KIND_CDP_KERNEL:
		return read_child_kernel(activity);
	case CUPTI_ACTIVITY_KIND_MEMCPY:
		return read_copy(activity);
	case CUPTI_ACTIVITY_KIND_MEMCPY2:
		return with_size(WORK_OF(MEMCPY, peer_copy), peer_copy->bytes, peer_copy->copyKind);
	case CUPTI_ACTIVITY_KIND_MEMSET:
		return with_size(WORK_OF(MEMSET, set), set->bytes, 0);
	case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
		return read_migration(activity);
	default:
		return (struct work){ 0 };
	}
}

static bool has_times(const struct work *work)
{
	return work->start_ns && work->end_ns >= work->start_ns;
}

bool work_is_complete(const CUpti_Activity *activity)
{
	struct work work = read_work(activity);

	return !work.shape.type || has_times(&work);
}

bool work_correlation(const CUpti_Activity *activity, uint32_t *correlation)
{
	struct work work = read_work(activity);

	*correlation = work.correlation;
	return work.shape.type && work.shape.type != RAW_SHAPE_MIGRATION;
}

static uint32_t shape_id(struct work *work, definition_key key)
{
	struct raw_shape *shape = &work->shape, *record;
	uint32_t id;

	definitions_prepare();
	if (shape->type == RAW_SHAPE_MIGRATION)
		shape->maker = memory_managed_stack(work->node_id);
	else if (shape->graph)
		shape->maker = graphs_maker(work->node_id, work->correlation);
	key.low64 += shape->maker;
	id = definitions_find(key);
	if (id)
		return id;
	shape->name = work->name ? definitions_text(work->name) : 0;
	record = definitions_add(key, RAW_SHAPE, sizeof(*record));
	shape->head = record->head;
	shape->id = record->id;
	*record = *shape;
	return shape->id;
}

/*
 * An asynchronous copy of pageable memory is not: one to the host returns when it is done, and one
 * from the host may wait for its stream. Only the record tells what kind of memory it was.
 */
static bool made_caller_wait(const struct work *work, const struct launch *launch)
{
	return work->is_pageable && !launch->has_waited && !launch->is_replay &&
	       (work->is_to_host || work->start_ns < launch->returned_ns);
}

static void add_work(struct work *work)
{
	const char *name = work->name ?: "";
	definition_key name_hash = XXH3_128bits(name, strlen(name));
	definition_key shape_hash = XXH3_128bits(&work->shape, sizeof(work->shape));
	definition_key key =
		KEY_OF(name_hash.low64, name_hash.high64, shape_hash.low64, shape_hash.high64);
	struct launch *launch;
	uint32_t shape;

	journal_lock();
	shape = definitions_write(shape_id(work, key));
	launch = claim_launch(work->correlation);
	if (!launch)
		note_early_work(work);
	if (launch && launch->written_epoch != journal_epoch())
		write_launch(work->correlation, launch);
	pack_work(journal_pack(), shape, work->correlation, work->start_ns, work->end_ns);
	if (launch && made_caller_wait(work, launch))
		pack_wait(journal_pack(), launch->tid, launch->stack, launch->time_ns,
			  launch->returned_ns);
	if (launch && launch->time_ns > newest_launch_ns) {
		newest_launch_ns = launch->time_ns;
		newest_start_ns = work->start_ns;
	}
	if (launch && launch->is_replay)
		launch->returned_ns = work->end_ns;
	journal_unlock();
}

void work_write_devices(void)
{
	for (struct known_device *device = devices; device < devices + MAX_DEVICES; device++) {
		struct raw_device *record;

		if (!device->is_known || device->written_epoch == journal_epoch())
			continue;
		record = journal_add(RAW_DEVICE, sizeof(*record));
		device->record.head = record->head;
		*record = device->record;
		device->written_epoch = journal_epoch();
	}
}

/* CUPTI also lists the GPUs that are hidden from the process, whose numbers must give way. */
static void add_device(const CUpti_ActivityDevice4 *device)
{
	struct known_device *known;

	if (device->id >= MAX_DEVICES)
		return;
	known = &devices[device->id];
	journal_lock();
	if (!known->is_visible) {
		*known = (struct known_device){ .record.device = device->id,
						.is_known = true,
						.is_visible = device->isCudaVisible };
		memcpy(known->record.uuid, device->uuid.bytes, sizeof(known->record.uuid));
		if (device->isMigEnabled)
			memcpy(known->record.mig_uuid, device->migUuid.bytes,
			       sizeof(known->record.uuid));
	}
	journal_unlock();
}

void work_record(const CUpti_Activity *activity)
{
	struct work work = read_work(activity);

	if (activity->kind == CUPTI_ACTIVITY_KIND_DEVICE)
		add_device((const void *)activity);
	else if (work.shape.type && has_times(&work))
		add_work(&work);
	else if (work.shape.type == RAW_SHAPE_KERNEL)
		untimed_kernels++;
	else if (work.shape.type)
		untimed_transfers++;
}

void work_report_untimed(const char *reason)
{
	uint64_t kernels = atomic_exchange(&untimed_kernels, 0);
	uint64_t transfers = atomic_exchange(&untimed_transfers, 0);

	if (kernels)
		journal_lose(kernels, "kernels", "%s", reason);
	if (transfers)
		journal_lose(transfers, "transfers", "%s", reason);
}
