#include "import/perfdata/numbered.h"

#include "base/number.h"

bool numbered_files_list(struct listing *paths, const char *dir, const char *stem,
			 const char *suffix, struct error *err)
{
	SCOPED(listing) names = { 0 };

	if (!listing_init(&names, dir, err))
		return false;
	vec_for_each(&names, name) {
		struct slice rest = slice_of(*name);
		uint64_t number;

		if (slice_strip_prefix(&rest, slice_of(stem)) &&
		    slice_strip_prefix(&rest, SLICE(".")) &&
		    slice_strip_suffix(&rest, slice_of(suffix)) && number_parse(rest, &number))
			vec_push(paths, xasprintf("%s/%s", dir, *name));
	}
	return true;
}
