#include "guest/journal.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "guest/rawfile.h"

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
	atomic_bool open;
} journal = { .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP };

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
	return atomic_load_explicit(&journal.open, memory_order_acquire);
}

/* A child cannot use the CUDA that its parent started, so it has nothing to record. */
static void leave_to_parent(void)
{
	if (atomic_exchange(&journal.open, false))
		rawfile_close();
	journal_unlock();
}

/*
 * Launches call dl_iterate_phdr() only with the lock held. glibc does not release the loader's
 * lock in a child, so a fork in the middle of that call would hang the child's next dlopen().
 */
__attribute__((constructor)) static void guard_forks(void)
{
	pthread_atfork(journal_lock, journal_unlock, leave_to_parent);
}

bool journal_open(const char *directory)
{
	if (!rawfile_create(directory))
		return false;
	journal.page = pages[0];
	atomic_store(&journal.open, true);
	return true;
}

void *journal_add(enum raw_kind kind, size_t size)
{
	static _Alignas(8) char discarded[RAW_MAX_RECORD];
	struct raw_head *head;

	size = round_up_8(size);
	if (journal.overflowed || size > PAGE_BYTES - journal.used) {
		journal.overflowed = true;
		journal.dropped += rawfile_counts(kind);
		return discarded;
	}
	head = memset(journal.page + journal.used, 0, size);
	*head = (struct raw_head){ .kind = (uint16_t)kind, .size = (uint16_t)size };
	journal.used += size;
	return head;
}

static void add_mark(enum raw_kind kind)
{
	struct raw_mark *mark = journal_add(kind, sizeof(*mark));

	mark->time_ns = now_ns();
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
	add_mark(RAW_FORGET);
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

/* Writes the page that is filling. If @is_last, ends it with RAW_END and accepts no more. */
static void write_page(size_t min_bytes, bool is_last)
{
	const char *page;
	size_t size;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&writing);
	journal_lock();
	if (is_last)
		add_mark(RAW_END);
	page = journal.page;
	size = journal_is_open() && journal.used >= min_bytes ? journal.used : 0;
	if (size)
		turn_page();
	if (is_last)
		atomic_store(&journal.open, false);
	journal_unlock();
	if (size)
		rawfile_append(page, size);
	pthread_mutex_unlock(&writing);
	pthread_setcancelstate(cancel_state, NULL);
}

void journal_flush(size_t min_bytes)
{
	write_page(min_bytes, false);
}

void journal_close(void)
{
	/* The first write leaves room for the mark, and for the account of an overflow. */
	write_page(0, false);
	write_page(0, true);
	rawfile_close();
}

void journal_abandon(void)
{
	atomic_store(&journal.open, false);
}
