#include "cupti_inject/ranges.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "cupti_inject/journal.h"
#include "cupti_inject/thread.h"

static struct range_list started;
static uint64_t last_started_id;

const struct range_list *ranges_started(void)
{
	return &started;
}

static uint64_t add_to_hash(uint64_t hash, const struct range *range)
{
	return XXH3_64bits_withSeed(&range->hash, sizeof(range->hash), hash);
}

uint64_t ranges_hash(const struct thread *thread)
{
	const struct range_list *pushed = &thread->ranges.pushed;
	const struct running_node *node = thread_node(thread);
	uint64_t hash = node ? node->outer_ranges : 0;

	for (size_t i = 0; i < started.count; i++)
		if (started.ranges[i].tid == thread->tid)
			hash = add_to_hash(hash, &started.ranges[i]);
	for (size_t i = 0; i < pushed->count; i++)
		hash = add_to_hash(hash, &pushed->ranges[i]);
	return hash;
}

/* PyTorch's emit_nvtx() numbers each range, which would make every launch a stack of its own. */
static size_t length_without_serial(const char *name)
{
	const char *serial = strstr(name, ", seq = ") ?: strstr(name, ", op_id = ");

	return serial ? (size_t)(serial - name) : strlen(name);
}

static struct range *open_range(struct range_list *list, uint64_t handle, uint32_t tid,
				const char *name)
{
	struct range *range = &list->ranges[list->count];
	size_t length = strnlen(name, sizeof(range->name) - 1);

	if (list->count == MAX_RANGES)
		return NULL;
	range->handle = handle;
	range->start_ns = now_ns();
	range->tid = tid;
	range->is_collective = false;
	memcpy(range->name, name, length);
	range->name[length] = '\0';
	range->shown_length = (uint16_t)length_without_serial(range->name);
	range->hash = XXH3_64bits(range->name, range->shown_length);
	list->count++;
	return range;
}

static void record_range(const struct range *range)
{
	size_t size = strlen(range->name) + 1;
	struct raw_range *record = journal_add(RAW_RANGE, sizeof(*record) + size);

	record->tid = range->tid;
	record->start_ns = range->start_ns;
	record->end_ns = now_ns();
	memcpy(record->name, range->name, size);
}

/* Closes the newest range with @handle, and returns where it was, or -1. */
static int close_range(struct range_list *list, uint64_t handle)
{
	int at = (int)list->count - 1;

	while (at >= 0 && list->ranges[at].handle != handle)
		at--;
	if (at < 0)
		return -1;
	if (journal_is_open())
		record_range(&list->ranges[at]);
	list->count--;
	memmove(&list->ranges[at], &list->ranges[at + 1],
		(list->count - (size_t)at) * sizeof(struct range));
	return at;
}

static void note_excess(void)
{
	static atomic_flag noted = ATOMIC_FLAG_INIT;

	if (journal_is_open() && !atomic_flag_test_and_set(&noted))
		journal_note("more than %d NVTX ranges were open at once; the newest are left out",
			     MAX_RANGES);
}

static int push(struct thread *thread, uint64_t domain, const char *name, bool is_collective)
{
	struct range_list *pushed = &thread->ranges.pushed;
	struct range *range = open_range(pushed, domain, thread->tid, name);

	if (range) {
		range->is_collective = is_collective;
	} else {
		pushed->excess++;
		note_excess();
	}
	return (int)(pushed->count + pushed->excess) - 1;
}

/* The range is named such as "ncclSend 4096 bytes, ncclRecv 4096 bytes". */
static int push_collectives(struct thread *thread, uint64_t domain,
			    const struct collective *collectives, size_t count)
{
	char name[MAX_RANGE_NAME];
	size_t length = 0;

	for (size_t i = 0; i < count && collectives[i].name && length < sizeof(name); i++)
		length += (size_t)snprintf(name + length, sizeof(name) - length,
					   "%s%s %" PRIu64 " bytes", i ? ", " : "",
					   collectives[i].name, collectives[i].bytes);
	return push(thread, domain, name, true);
}

/* Grouped collectives are launched by the last ncclGroupEnd(), so that is named after them. */
static int end_group(struct thread *thread, uint64_t domain, const char *name)
{
	struct thread_ranges *ranges = &thread->ranges;
	int depth;

	if (--ranges->group_depth || !ranges->grouped[0].name)
		return push(thread, domain, name, false);
	depth = push_collectives(thread, domain, ranges->grouped, MAX_GROUPED_KINDS);
	memset(ranges->grouped, 0, sizeof(ranges->grouped));
	return depth;
}

int ranges_push(uint64_t domain, const char *name)
{
	KEEP_ERRNO;
	struct thread *thread = thread_current();

	if (!thread)
		return -1;
	if (strcmp(name, "ncclGroupStart") == 0)
		thread->ranges.group_depth++;
	else if (thread->ranges.group_depth && strcmp(name, "ncclGroupEnd") == 0)
		return end_group(thread, domain, name);
	return push(thread, domain, name, false);
}

int ranges_push_collective(uint64_t domain, struct collective collective)
{
	KEEP_ERRNO;
	struct thread *thread = thread_current();

	if (!thread)
		return -1;
	for (size_t i = 0; thread->ranges.group_depth && i < MAX_GROUPED_KINDS; i++) {
		struct collective *sum = &thread->ranges.grouped[i];

		if (!sum->name || sum->name == collective.name) {
			*sum = (struct collective){ collective.name,
						    sum->bytes + collective.bytes };
			break;
		}
	}
	return push_collectives(thread, domain, &collective, 1);
}

int ranges_pop(uint64_t domain)
{
	KEEP_ERRNO;
	struct thread *thread = thread_current();
	struct range_list *pushed;
	int depth;

	if (!thread)
		return -1;
	pushed = &thread->ranges.pushed;
	if (pushed->excess)
		return (int)(pushed->count + --pushed->excess);
	journal_lock();
	depth = close_range(pushed, domain);
	journal_unlock();
	return depth;
}

uint64_t ranges_start(const char *name)
{
	KEEP_ERRNO;
	struct thread *thread = thread_current();
	uint64_t id;
	bool opened;

	if (!thread)
		return 0;
	journal_lock();
	id = ++last_started_id;
	opened = open_range(&started, id, thread->tid, name);
	journal_unlock();
	if (!opened)
		note_excess();
	return id;
}

void ranges_end(uint64_t id)
{
	journal_lock();
	close_range(&started, id);
	journal_unlock();
}
