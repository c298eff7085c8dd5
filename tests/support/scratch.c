#include "tests/support/scratch.h"

#include "base/file.h"

int scratch_enter(void **state)
{
	struct error err;

	*state = file_make_scratch(&err);
	return *state ? chdir(*state) : -1;
}

int scratch_leave(void **state)
{
	AUTO_FREE char *dir = *state;

	return file_remove_tree(dir) ? 0 : -1;
}
