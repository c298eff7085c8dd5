#include "base/slice.h"

#include "base/mem.h"

int slice_compare(struct slice a, struct slice b)
{
	size_t common = MIN(a.len, b.len);
	int order = common ? memcmp(a.ptr, b.ptr, common) : 0;

	return order ? order : COMPARE(a.len, b.len);
}

static bool is_space(char byte)
{
	return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

struct slice slice_trim(struct slice text)
{
	while (text.len && is_space(text.ptr[0]))
		text = slice_skip(text, 1);
	while (text.len && is_space(text.ptr[text.len - 1]))
		text.len--;
	return text;
}

struct slice slice_basename(struct slice path)
{
	const char *slash = slice_find_last(path, '/');

	return slash ? slice_between(slash + 1, slice_end(path)) : path;
}
