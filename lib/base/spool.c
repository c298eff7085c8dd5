/* An external merge sort: sorted runs go to the file, and a heap merges them on the way back. */
#include "base/spool.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"

#define RUN_BYTES ((size_t)16 << 20)
#define READ_BYTES ((size_t)32 << 10)

struct run {
	off_t start, next, end; /* in the file */
	struct buf window;	/* what has been read of it */
	struct slice unread;
};

struct spool {
	size_t item_size;
	spool_order *order;
	struct buf newest; /* the last run, which stays in memory */
	int fd;
	int failure; /* the first errno */
	off_t file_size;
	VEC(struct run) runs;
	VEC(struct run *) heap; /* the runs with items left; the top holds the next one */
	bool sealed;
	bool top_is_spent;
};

struct spool *spool_new(size_t item_size, spool_order *order)
{
	struct spool *spool = xmalloc(sizeof(*spool));

	*spool = (struct spool){ .item_size = item_size, .order = order, .fd = -1 };
	return spool;
}

void spool_free(struct spool *spool)
{
	if (!spool)
		return;
	vec_for_each(&spool->runs, run)
		buf_fini(&run->window);
	vec_fini(&spool->runs);
	vec_fini(&spool->heap);
	buf_fini(&spool->newest);
	if (spool->fd >= 0)
		close(spool->fd);
	free(spool);
}

static bool open_file(struct spool *spool)
{
	AUTO_FREE char *path = xasprintf("%s/perfpipe-XXXXXX", file_temporary_directory());

	spool->fd = mkostemp(path, O_CLOEXEC);
	return spool->fd >= 0 && !unlink(path);
}

/* Timed records mostly arrive in order, and then this costs one comparison an item. */
static void sort_newest(struct spool *spool)
{
	char *items = spool->newest.ptr;
	size_t size = spool->item_size;

	for (size_t at = size; spool->order && at < spool->newest.len; at += size) {
		if (spool->order(items + at - size, items + at) > 0) {
			qsort(items, spool->newest.len / size, size, spool->order);
			return;
		}
	}
}

static void write_newest(struct spool *spool)
{
	struct run run = { .start = spool->file_size };

	sort_newest(spool);
	if (!spool->failure && ((spool->fd < 0 && !open_file(spool)) ||
				!file_write_all(spool->fd, buf_slice(&spool->newest))))
		spool->failure = errno;
	run.end = spool->file_size += (off_t)spool->newest.len;
	spool->newest.len = 0;
	if (!spool->failure)
		vec_push(&spool->runs, run);
}

void spool_add(struct spool *spool, const void *item)
{
	if (unlikely(spool->newest.len + spool->item_size >= RUN_BYTES))
		write_newest(spool);
	buf_add(&spool->newest, (struct slice){ item, spool->item_size });
}

/* Says whether @run has an item left, reading more of it if need be. */
static bool run_fill(struct spool *spool, struct run *run)
{
	if (run->unread.len)
		return true;

	size_t items = MAX(READ_BYTES / spool->item_size, 1);
	size_t wanted = MIN(items * spool->item_size, (size_t)(run->end - run->next));

	if (!wanted || spool->failure)
		return false;

	char *window = buf_reserve(&run->window, wanted);
	ssize_t got = pread(spool->fd, window, wanted, run->next);

	if (got != (ssize_t)wanted) {
		spool->failure = got < 0 ? errno : EIO;
		return false;
	}
	run->next += got;
	run->unread = (struct slice){ window, wanted };
	return true;
}

static bool run_precedes(const struct spool *spool, const struct run *a, const struct run *b)
{
	int sign = spool->order ? spool->order(a->unread.ptr, b->unread.ptr) : 0;

	return sign ? sign < 0 : a < b;
}

static void sift_down(struct spool *spool, size_t at)
{
	struct run **heap = spool->heap.items;

	for (size_t child; (child = 2 * at + 1) < spool->heap.len; at = child) {
		struct run *parent = heap[at];

		if (child + 1 < spool->heap.len &&
		    run_precedes(spool, heap[child + 1], heap[child]))
			child++;
		if (run_precedes(spool, parent, heap[child]))
			return;
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

void spool_rewind(struct spool *spool)
{
	if (!spool->sealed) {
		sort_newest(spool);
		vec_push(&spool->runs, (struct run){ 0 });
		spool->sealed = true;
	}
	spool->heap.len = 0;
	spool->top_is_spent = false;
	vec_for_each(&spool->runs, run) {
		bool in_memory = run->start == run->end;

		run->next = run->start;
		run->unread = in_memory ? buf_slice(&spool->newest) : SLICE("");
		if (run_fill(spool, run))
			vec_push(&spool->heap, run);
	}
	for (size_t at = spool->heap.len / 2; at--;)
		sift_down(spool, at);
}

const void *spool_next(struct spool *spool)
{
	struct run **heap = spool->heap.items;

	if (spool->top_is_spent) {
		heap[0]->unread = slice_skip(heap[0]->unread, spool->item_size);
		if (!run_fill(spool, heap[0]))
			heap[0] = heap[--spool->heap.len];
		sift_down(spool, 0);
	}
	spool->top_is_spent = spool->heap.len > 0;
	return spool->top_is_spent ? heap[0]->unread.ptr : NULL;
}

bool spool_ok(const struct spool *spool, struct error *err)
{
	if (!spool->failure)
		return true;
	return error_set(err,
			 "cannot keep a temporary file in %s: %s; set TMPDIR to a folder with room",
			 file_temporary_directory(), strerror(spool->failure));
}
