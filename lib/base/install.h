/* install.h - the other parts of perfpipe, found from this executable so that the tree can move. */
#pragma once

#include <stddef.h>

/*
 * PREFIX/@relative, such as "libexec/perfpipe/fold" or "lib/perfpipe/libperfpipe_cupti.so".
 * The caller frees it. It need not exist.
 */
char *install_path(const char *relative);

/* The executable @name on PATH, or NULL. The caller frees it. */
char *install_search_path(const char *name);

/* The perfs to try, best first: $PERFPIPE_PERF, then the pinned one, then the system's. */
struct perf_list {
	char *paths[3];
	size_t len;
};

void perf_list_init(struct perf_list *list);
void perf_list_fini(struct perf_list *list);
