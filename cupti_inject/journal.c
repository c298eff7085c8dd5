#include "cupti_inject/journal.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "cupti_inject/rawfile.h"

#define PAGE_BYTES (4 * MIB)
#define MAX_MESSAGE 1024

/* One page fills while the other is written. */
static _Alignas(8) char pages[2][PAGE_BYTES];

static struct {
	pthread_mutex_t lock;
	char *page;
	size_t used;
	bool overflowed; /* after one record is dropped all are, since they may refer to it */
	uint64_t dropped;
	uint32_t epoch;
	atomic_bool has_work; /* the file does. One that only repeats the last is never left */
	bool has_ended;	      /* guarded by @writing */
	struct pack pack;
} journal = { .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, .epoch = 1 };

static atomic_bool is_open;

/* Held from the swap of pages until the full one is written. Taken before the journal's lock. */
static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;

void journal_lock(void)
{
	pthread_mutex_lock(&journal.lock);
}

void journal_unlock(void)
{
	pthread_mutex_unlock(&journal.lock);
}

bool journal_is_open(void)
{
	return atomic_load_explicit(&is_open, memory_order_acquire);
}

/* A child cannot use the CUDA that its parent started, so it has nothing to record. */
static void leave_to_parent(void)
{
	if (atomic_exchange(&is_open, false))
		rawfile_close();
	journal_unlock();
}

/* A child still calls NVTX, so it must not inherit the lock from another thread. */
__attribute__((constructor)) static void guard_forks(void)
{
	pthread_atfork(journal_lock, journal_unlock, leave_to_parent);
}

bool journal_open(const char *directory)
{
	if (!rawfile_create(directory))
		return false;
	journal.page = pages[0];
	atomic_store(&is_open, true);
	return true;
}

static void *append(enum raw_kind kind, size_t size)
{
	struct raw_head *head = memset(journal.page + journal.used, 0, size);

	*head = (struct raw_head){ .kind = (uint16_t)kind, .size = (uint16_t)size };
	journal.used += size;
	return head;
}

void *journal_add(enum raw_kind kind, size_t size)
{
	static _Alignas(8) char discarded[RAW_MAX_RECORD];

	/* The mark that ends a file always fits. */
	size = round_up_8(size);
	journal.overflowed |= journal.used + size + sizeof(struct raw_mark) > PAGE_BYTES;
	return journal.overflowed ? discarded : append(kind, size);
}

static void finish_pack(void)
{
	uint32_t count = journal.pack.count;

	if (!journal.pack.used)
		return;
	pack_finish(&journal.pack, journal_add(RAW_PACK, pack_record_size(&journal.pack)));
	if (journal.overflowed)
		journal.dropped += count;
	if (count)
		journal.has_work = true;
}

struct pack *journal_pack(void)
{
	if (pack_is_full(&journal.pack))
		finish_pack();
	return &journal.pack;
}

static void add_lost(uint64_t count, const char *what, const char *reason)
{
	size_t size = strlen(reason) + 1;
	struct raw_lost *lost = journal_add(RAW_LOST, sizeof(*lost) + size);

	lost->time_ns = now_ns();
	lost->count = count;
	snprintf(lost->what, sizeof(lost->what), "%s", what);
	memcpy(lost->reason, reason, size);
}

void journal_forget(void)
{
	struct raw_mark *mark;

	finish_pack();
	mark = journal_add(RAW_FORGET, sizeof(*mark));
	mark->time_ns = now_ns();
	journal.epoch++;
}

uint32_t journal_epoch(void)
{
	return journal.epoch;
}

void journal_note(const char *format, ...)
{
	char text[MAX_MESSAGE];
	struct raw_note *note;
	va_list args;
	size_t size;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	size = strlen(text) + 1;

	journal_lock();
	note = journal_add(RAW_NOTE, sizeof(*note) + size);
	memcpy(note->text, text, size);
	journal_unlock();
}

void journal_lose(uint64_t count, const char *what, const char *format, ...)
{
	char reason[MAX_MESSAGE];
	va_list args;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);

	journal_lock();
	add_lost(count, what, reason);
	journal_unlock();
}

static void turn_page(void)
{
	journal.page = pages[journal.page == pages[0]];
	journal.used = 0;
	if (!journal.overflowed)
		return;
	journal.overflowed = false;
	journal_forget();
	add_lost(journal.dropped, "records", "they came faster than the disk took them");
	journal.dropped = 0;
}

/* Writes the page that is filling. Unless @last_mark is 0, it ends with a mark of that kind. */
static void write_page(size_t min_bytes, enum raw_kind last_mark)
{
	const char *page = NULL;
	size_t size = 0;

	journal_lock();
	if (journal_is_open() && journal.used >= min_bytes) {
		finish_pack();
		if (last_mark) {
			struct raw_mark *mark = append(last_mark, sizeof(*mark));

			mark->time_ns = now_ns();
		}
		page = journal.page;
		size = journal.used;
		journal.epoch += last_mark == RAW_CONTINUED;
		turn_page();
	}
	journal_unlock();
	if (size)
		rawfile_append(page, size);
}

static void write_pages(size_t min_bytes, bool is_end)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&writing);
	write_page(min_bytes, 0);
	if (is_end) {
		write_page(0, RAW_END);
		journal.has_ended = true;
	} else if (!journal.has_ended && journal.has_work && journal_is_open() &&
		   rawfile_prepare_next()) {
		write_page(0, RAW_CONTINUED);
		journal.has_work = false;
		rawfile_switch();
	}
	pthread_mutex_unlock(&writing);
	pthread_setcancelstate(cancel_state, NULL);
}

void journal_flush(size_t min_bytes)
{
	write_pages(min_bytes, false);
}

void journal_end(void)
{
	write_pages(0, true);
}

void journal_close(void)
{
	journal_end();
	journal_abandon();
	rawfile_close();
}

void journal_abandon(void)
{
	atomic_store(&is_open, false);
}
