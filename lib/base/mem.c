#include "base/mem.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/diag.h"

static void *checked(void *memory)
{
	if (!memory) {
		/* diag_print() allocates. */
		fprintf(stderr, "%s: out of memory\n", diag_tool());
		_exit(EXIT_FAILURE);
	}
	return memory;
}

void *xmalloc(size_t size)
{
	return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, count ? count : 1, size ? size : 1));
}

void *xalloc_table(size_t size)
{
	if (size % HUGE_PAGE_SIZE || !size)
		return xmalloc(size);

	void *memory = checked(aligned_alloc(HUGE_PAGE_SIZE, size));

	madvise(memory, size, MADV_HUGEPAGE);
	return memory;
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return checked(text);
}

void *vec_grow(void *items, size_t *cap, size_t wanted, size_t item_size)
{
	*cap = MAX(MAX(wanted, *cap + *cap / 2), 16);
	return xrealloc(items, *cap, item_size);
}

void *vec_extend(void *items, size_t *len, size_t *cap, size_t wanted, size_t item_size)
{
	if (wanted > *cap)
		items = vec_grow(items, cap, wanted, item_size);
	memset((char *)items + *len * item_size, 0, (wanted - *len) * item_size);
	*len = wanted;
	return items;
}
