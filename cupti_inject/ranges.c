#include "cupti_inject/ranges.h"

#include <stdatomic.h>
#include <string.h>

#include "cupti_inject/thread.h"
#include "guest/journal.h"

static struct range_list started;
static uint64_t last_started_id;

const struct range_list *ranges_started(void)
{
	return &started;
}

static bool open_range(struct range_list *list, uint64_t handle, uint32_t tid, const char *name)
{
	struct range *range = &list->ranges[list->count];
	size_t length = strnlen(name, sizeof(range->name) - 1);

	if (list->count == MAX_RANGES)
		return false;
	range->handle = handle;
	range->start_ns = now_ns();
	range->tid = tid;
	memcpy(range->name, name, length);
	range->name[length] = '\0';
	list->count++;
	return true;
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

int ranges_push(uint64_t domain, const char *name)
{
	KEEP_ERRNO;
	struct thread *thread = thread_current();

	if (!thread)
		return -1;
	if (!open_range(&thread->pushed, domain, thread->tid, name)) {
		thread->pushed.excess++;
		note_excess();
	}
	return (int)(thread->pushed.count + thread->pushed.excess) - 1;
}

int ranges_pop(uint64_t domain)
{
	KEEP_ERRNO;
	struct thread *thread = thread_current();
	int depth;

	if (!thread)
		return -1;
	if (thread->pushed.excess)
		return (int)(thread->pushed.count + --thread->pushed.excess);
	journal_lock();
	depth = close_range(&thread->pushed, domain);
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
