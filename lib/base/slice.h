/* slice.h - a borrowed run of bytes. It may hold any byte and need not end in NUL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct slice {
	const char *ptr;
	size_t len;
};

#define SLICE(literal) ((struct slice){ "" literal, sizeof(literal) - 1 })

/* The arguments for "%.*s". */
#define SLICE_ARGS(slice) (int)(slice).len, (slice).ptr

static inline struct slice slice_of(const char *text)
{
	return (struct slice){ text, strlen(text) };
}

static inline struct slice slice_between(const char *start, const char *end)
{
	return (struct slice){ start, (size_t)(end - start) };
}

static inline const char *slice_end(struct slice text)
{
	return text.ptr + text.len;
}

/* The first @count bytes, or all if there are fewer. */
static inline struct slice slice_head(struct slice text, size_t count)
{
	return (struct slice){ text.ptr, count < text.len ? count : text.len };
}

/* What follows the first @count bytes, which must be there. */
static inline struct slice slice_skip(struct slice text, size_t count)
{
	return (struct slice){ text.ptr + count, text.len - count };
}

/* Put a literal second: with its length known, the comparison is made inline. */
static inline bool slice_equal(struct slice a, struct slice b)
{
	return a.len == b.len && (!b.len || !memcmp(a.ptr, b.ptr, b.len));
}

static inline bool slice_starts_with(struct slice text, struct slice prefix)
{
	return text.len >= prefix.len &&
	       slice_equal((struct slice){ text.ptr, prefix.len }, prefix);
}

static inline bool slice_ends_with(struct slice text, struct slice suffix)
{
	return text.len >= suffix.len &&
	       slice_equal(slice_skip(text, text.len - suffix.len), suffix);
}

/* Each removes the affix from @text if it is there, and says whether it was. */
static inline bool slice_strip_prefix(struct slice *text, struct slice prefix)
{
	if (!slice_starts_with(*text, prefix))
		return false;
	*text = slice_skip(*text, prefix.len);
	return true;
}

static inline bool slice_strip_suffix(struct slice *text, struct slice suffix)
{
	if (!slice_ends_with(*text, suffix))
		return false;
	text->len -= suffix.len;
	return true;
}

/* The first or last @byte, or the first @needle, in @text; NULL if there is none. */
static inline const char *slice_find(struct slice text, char byte)
{
	return text.len ? memchr(text.ptr, byte, text.len) : NULL;
}

static inline const char *slice_find_last(struct slice text, char byte)
{
	return text.len ? memrchr(text.ptr, byte, text.len) : NULL;
}

static inline const char *slice_search(struct slice text, struct slice needle)
{
	return text.len ? memmem(text.ptr, text.len, needle.ptr, needle.len) : NULL;
}

/*
 * Takes the next field off @rest: `while (slice_split(&rest, ';', &field))`. "a;" is two
 * fields and "" is one. Once the last is taken, @rest has a NULL pointer.
 */
static inline bool slice_split(struct slice *rest, char separator, struct slice *field)
{
	if (!rest->ptr)
		return false;

	const char *stop = slice_find(*rest, separator);

	*field = stop ? slice_between(rest->ptr, stop) : *rest;
	*rest = stop ? slice_skip(*rest, field->len + 1) : (struct slice){ 0 };
	return true;
}

/* Byte order, as `LC_ALL=C sort` has it. */
int slice_compare(struct slice a, struct slice b);

/* @text without the white space at either end. */
struct slice slice_trim(struct slice text);

/* What follows the last '/'. */
struct slice slice_basename(struct slice path);
