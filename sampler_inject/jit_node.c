/*
 * jit_node.c - has Node write a perf map.
 *
 * NODE_OPTIONS could ask for one too. But it would reach Electron, which complains on stderr, it
 * cannot stop V8 from leaving isolate-*.log in the working directory, and V8 aborts if it may not
 * create the map. So this makes sure of the file first, and then sets the flags through V8's own
 * API, before Node's main() runs. The program and its children see no new option.
 */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "guest/jit_layout.h"
#include "sampler_inject/jit_map.h"

/* v8::V8::SetFlagsFromString() and GetVersion(). Both are NULL in a program without V8. */
extern void v8_set_flags(const char *flags) __asm__("_ZN2v82V818SetFlagsFromStringEPKc")
	__attribute__((weak, visibility("default")));
extern const char *v8_version(void) __asm__("_ZN2v82V810GetVersionEv")
	__attribute__((weak, visibility("default")));

static pid_t linked_pid;

/* Not Electron or a single executable application, whose code caches depend on V8's flags. */
static bool is_node(void)
{
	char path[PATH_MAX] = "";

	if (!v8_set_flags || !v8_version || readlink("/proc/self/exe", path, sizeof(path) - 1) < 0)
		return false;

	const char *name = basename(path);

	return !strncmp(name, "node", 4) &&
	       (!strcmp(name, "nodejs") || strspn(name + 4, "-.0123456789") == strlen(name + 4));
}

/* V8 takes '_' for '-'. A '$' in @start stands for the end of the option. */
static bool option_starts_with(const char *option, const char *start)
{
	for (; *start && *start != '$'; start++, option++)
		if (*start != (*option == '_' ? '-' : *option))
			return false;
	return !*start || !*option || *option == ' ';
}

/* The user's own use of V8's log or perf map, and modes that other flags would break. */
static bool has_conflicting_option(const char *text)
{
	static const char *const conflicts[] = {
		"prof$",
		"prof-",
		"perf-basic-prof",
		"perf-prof",
		"log$",
		"logfile",
		"log-all",
		"log-code",
		"log-deopt",
		"log-ic",
		"log-maps",
		"log-function-events",
		"jitless",
		"lite-mode",
		"snapshot-blob",
		"build-snapshot",
		"build-sea",
		"trace-ic",
		"experimental-sea-config",
	};

	for (; (text = strstr(text, "--")); text += 2)
		for (size_t i = 0; i < sizeof(conflicts) / sizeof(*conflicts); i++)
			if (option_starts_with(text + 2, conflicts[i]))
				return true;
	return false;
}

static void set_flags(long v8_major)
{
	/* The second gives each interpreted function an address of its own. */
	v8_set_flags(
		"--perf-basic-prof --interpreted-frames-native-stack --no-logfile-per-isolate");
	/*
	 * This sends V8's own log to a nameless file. /dev/null would not do: V8 writes to stdout
	 * in place of any but a regular file.
	 */
	v8_set_flags(v8_major >= 9 ? "--logfile=+" : "--logfile=&");
	/* Or V8 runs its builtins from a second copy, which it leaves out of the map. */
	if (v8_major >= 10)
		v8_set_flags("--no-short-builtin-calls");
}

static void start(int argc, char **argv)
{
	char path[PATH_MAX], link_path[64];

	if (!is_node() || has_conflicting_option(getenv("NODE_OPTIONS") ?: ""))
		return;
	for (int i = 1; i < argc; i++)
		if (argv[i][0] == '-' && has_conflicting_option(argv[i]))
			return;

	int fd = jit_map_create(path);

	if (fd < 0)
		return;
	close(fd);
	snprintf(link_path, sizeof(link_path), JIT_NODE_LINK, getpid());
	unlink(link_path); /* an earlier process's, which V8 would overwrite */
	if (symlink(path, link_path) != 0) {
		unlink(path);
		return;
	}
	linked_pid = getpid();
	jit_map_is_written = true;
	set_flags(strtol(v8_version(), NULL, 10));
}

/* glibc passes main()'s arguments to constructors. */
__attribute__((constructor)) static void ask_for_perf_map(int argc, char **argv)
{
	int saved_errno = errno;

	start(argc, argv);
	errno = saved_errno;
}

/* perfrec removes the link of a Node that is killed. */
__attribute__((destructor)) static void remove_link(void)
{
	char link_path[64];

	if (!linked_pid || linked_pid != getpid())
		return;
	snprintf(link_path, sizeof(link_path), JIT_NODE_LINK, linked_pid);
	unlink(link_path);
}
