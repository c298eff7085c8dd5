#include "stream/jit_name.h"

struct slice jit_name_without_tier(struct slice name)
{
	/* "JS" has taken the place of the three after it. */
	static const char *const tags[] = {
		"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"
	};

	for (size_t i = 0; i < ARRAY_LEN(tags); i++) {
		struct slice rest = name;

		/* "Function::call" is C++. */
		if (!slice_strip_prefix(&rest, slice_of(tags[i])) ||
		    slice_starts_with(rest, SLICE(":")))
			continue;
		while (rest.len && rest.ptr[0] && strchr("~^+*'", rest.ptr[0]))
			rest = slice_skip(rest, 1);
		return rest;
	}
	return name;
}

bool jit_name_show(struct slice name, struct buf *to)
{
	struct slice function = jit_name_without_tier(name);

	if (function.len == name.len && !slice_starts_with(name, SLICE("RegExp")))
		return false;
	if (!function.len || function.ptr[0] == ' ')
		buf_add(to, SLICE("(anonymous)"));
	buf_add(to, function);
	return true;
}
