#include "base/install.h"

#include <glob.h>
#include <sys/utsname.h>

#include "base/file.h"

#define UBUNTU_TOOLS "/usr/lib/linux-tools"

/* An executable is PREFIX/bin/perfpipe or PREFIX/libexec/perfpipe/NAME. */
char *install_path(const char *relative)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	const char *slash = self ? strrchr(self, '/') : NULL;

	if (!slash)
		return xstrdup(relative);

	struct slice prefix = slice_between(self, slash);

	if (!slice_strip_suffix(&prefix, SLICE("/libexec/perfpipe")))
		prefix.len -= MIN(prefix.len, slice_basename(prefix).len + 1);
	return xasprintf("%.*s/%s", SLICE_ARGS(prefix), relative);
}

static bool is_executable(const char *path)
{
	return !access(path, X_OK) && !file_is_directory(path);
}

char *install_search_path(const char *name)
{
	const char *path = getenv("PATH");
	struct slice dirs = slice_of(path ? path : "/usr/local/bin:/usr/bin:/bin"), dir;

	if (strchr(name, '/'))
		return is_executable(name) ? xstrdup(name) : NULL;
	while (slice_split(&dirs, ':', &dir)) {
		struct slice place = dir.len ? dir : SLICE(".");
		AUTO_FREE char *candidate = xasprintf("%.*s/%s", SLICE_ARGS(place), name);

		if (is_executable(candidate))
			return TAKE(candidate);
	}
	return NULL;
}

/* Takes over @path, which may be NULL. */
static void add_perf(struct perf_list *list, char *path)
{
	for (size_t i = 0; path && i < list->len; i++)
		if (!strcmp(list->paths[i], path))
			free(TAKE(path));
	if (path)
		list->paths[list->len++] = path;
}

/*
 * Ubuntu's /usr/bin/perf is a script that refuses to run unless the tools of the running kernel are
 * installed, as they seldom are in a container. Those of another kernel work.
 */
static char *find_system_perf(void)
{
	AUTO_FREE char *on_path = install_search_path("perf");
	__attribute__((cleanup(globfree))) glob_t found = { 0 };
	struct utsname kernel;

	if (!on_path || strcmp(on_path, "/usr/bin/perf") || uname(&kernel))
		return TAKE(on_path);

	AUTO_FREE char *matching = xasprintf(UBUNTU_TOOLS "/%s/perf", kernel.release);

	if (is_executable(matching) || glob(UBUNTU_TOOLS "/*/perf", 0, NULL, &found))
		return TAKE(on_path);
	return xstrdup(found.gl_pathv[found.gl_pathc - 1]);
}

void perf_list_init(struct perf_list *list)
{
	AUTO_FREE char *pinned = install_path("libexec/perfpipe/perf-pinned");
	const char *chosen = getenv("PERFPIPE_PERF");

	*list = (struct perf_list){ 0 };
	if (chosen && *chosen) {
		/* A mistyped choice stays first, so that it fails by name. */
		char *found = install_search_path(chosen);

		add_perf(list, found ? found : xstrdup(chosen));
	}
	add_perf(list, install_search_path(pinned));
	add_perf(list, find_system_perf());
}

void perf_list_fini(struct perf_list *list)
{
	while (list->len)
		free(list->paths[--list->len]);
}
