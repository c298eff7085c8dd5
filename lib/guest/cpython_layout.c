#include "guest/cpython_layout.h"

/* clang-format off */
static const struct cpython_layout layouts[] = {
	{
		.minor = 9,
		.thread = { .frame = 24 },
		.frame = { .previous = 24, .code = 32, .position = 104 },
		.code = { .size = 176, .name = 112, .file = 104, .first_line = 40, .lines = 120 },
		.str = { .ascii_size = 48, .compact_size = 72 },
	},
	{
		.minor = 10,
		.thread = { .frame = 24, .cframe = 48 },
		.cframe = { .previous = 8 },
		.frame = { .previous = 24, .code = 32, .position = 96 },
		.code = { .size = 176, .name = 112, .file = 104, .first_line = 40, .lines = 120 },
		.str = { .ascii_size = 48, .compact_size = 72 },
	},
	{
		.minor = 11,
		.thread = { .cframe = 56 },
		.cframe = { .frame = 8, .previous = 16 },
		.frame = { .previous = 48, .code = 32, .position = 56, .owner = 69, .is_entry = 68 },
		.code = { .size = 184, .name = 128, .file = 112, .first_line = 72, .lines = 136,
			  .first_traceable = 168 },
		.str = { .ascii_size = 48, .compact_size = 72 },
	},
	{
		.minor = 12,
		.thread = { .cframe = 56 },
		.cframe = { .frame = 0, .previous = 8 },
		.frame = { .previous = 8, .code = 0, .position = 56, .owner = 70 },
		.code = { .size = 192, .name = 128, .file = 112, .first_line = 68, .lines = 136,
			  .first_traceable = 176, .version = 92 },
		.str = { .ascii_size = 40, .compact_size = 56 },
	},
	{
		.minor = 13,
		.thread = { .frame = 72 },
		.frame = { .previous = 8, .code = 0, .position = 56, .owner = 70 },
		.code = { .size = 200, .name = 128, .file = 112, .first_line = 68, .lines = 136,
			  .first_traceable = 184, .version = 92 },
		.str = { .ascii_size = 40, .compact_size = 56 },
	},
	{
		.minor = 14,
		.thread = { .frame = 72 },
		.frame = { .previous = 8, .code = 0, .position = 56, .owner = 74 },
		.code = { .size = 208, .name = 128, .file = 112, .first_line = 68, .lines = 136,
			  .first_traceable = 192, .version = 92 },
		.str = { .ascii_size = 40, .compact_size = 56 },
	},
};
/* clang-format on */

_Static_assert(sizeof(layouts) / sizeof(layouts[0]) ==
		       CPYTHON_NEWEST_MINOR - CPYTHON_OLDEST_MINOR + 1,
	       "one each");

const struct cpython_layout *cpython_layout(long minor)
{
	if (minor < CPYTHON_OLDEST_MINOR || minor > CPYTHON_NEWEST_MINOR)
		return NULL;
	return &layouts[minor - CPYTHON_OLDEST_MINOR];
}
