/* mem.h - allocation that ends the program when memory runs out, and growable arrays. */
#pragma once

#include <stddef.h>

#include "base/auto.h"

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* The sign of a - b, for sorting. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define NEVER_NULL __attribute__((returns_nonnull))

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xrealloc(void *old, size_t count, size_t size);

/* As xmalloc(), in huge pages if @size is a multiple of one: fewer faults and TLB misses. */
#define HUGE_PAGE_SIZE ((size_t)2 << 20)
NEVER_NULL void *xalloc_table(size_t size);

NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL PRINTF_LIKE(1, 2) char *xasprintf(const char *format, ...);

/* A growable array: `VEC(int) list = { 0 };`. Growing moves the items. */
#define VEC(type)            \
	struct {             \
		type *items; \
		size_t len;  \
		size_t cap;  \
	}

NEVER_NULL void *vec_grow(void *items, size_t *cap, size_t wanted, size_t item_size);
NEVER_NULL void *vec_extend(void *items, size_t *len, size_t *cap, size_t wanted, size_t item_size);

/* The size is taken from the type, as the items may themselves be pointers. */
#define VEC_ITEM_SIZE(vec) sizeof(__typeof__(*(vec)->items))

/* Makes room for @count items in all. */
#define vec_reserve(vec, count)                                                            \
	((count) <= (vec)->cap ? (void)0                                                   \
			       : (void)((vec)->items = vec_grow((vec)->items, &(vec)->cap, \
								(count), VEC_ITEM_SIZE(vec))))

#define vec_push(vec, ...) \
	(vec_reserve(vec, (vec)->len + 1), (void)((vec)->items[(vec)->len++] = (__VA_ARGS__)))

/* A pointer to item @index, adding zeroed items up to it: a side table for dense ids. */
#define vec_at(vec, index)                                                                         \
	({                                                                                         \
		size_t at_ = (index);                                                              \
		if (unlikely(at_ >= (vec)->len))                                                   \
			(vec)->items = vec_extend((vec)->items, &(vec)->len, &(vec)->cap, at_ + 1, \
						  VEC_ITEM_SIZE(vec));                             \
		&(vec)->items[at_];                                                                \
	})

/* `vec_for_each(&list, item)` makes `item` point to each in turn. */
#define vec_for_each(vec, item)                                \
	for (__typeof__ (&*(vec)->items)(item) = (vec)->items; \
	     (vec)->len && (item) < (vec)->items + (vec)->len; (item)++)

#define vec_sort(vec, compare) \
	((vec)->len ? qsort((vec)->items, (vec)->len, VEC_ITEM_SIZE(vec), compare) : (void)0)

#define vec_fini(vec) (free((vec)->items), (vec)->items = NULL, (vec)->len = (vec)->cap = 0)
