#include "collect/runtime/runtime_kind.h"

#include <ctype.h>
#include <limits.h>
#include <signal.h>

#include "base/number.h"

const struct runtime_facts runtime_facts[RUNTIME_KINDS] = {
	[RUNTIME_PYTHON] = { "Python", "py-spy", "Sampling process", "py-spy is not installed" },
	[RUNTIME_RUBY] = { "Ruby", "rbspy", "is recording traces", "rbspy is not installed" },
	[RUNTIME_JAVA] = { "Java", "asprof", "Profiling for",
			   "async-profiler is not installed, and the JVM wrote no perf map" },
	[RUNTIME_NODE] = { "Node", NULL, NULL, "Node was started without --perf-basic-prof" },
};

/* "python", "python3.13t" and "ruby3.1", but not "python-lint" or "node_exporter". */
static bool is_program(struct slice name, struct slice program)
{
	return slice_strip_prefix(&name, program) &&
	       (!name.len || isdigit((unsigned char)name.ptr[0]));
}

enum runtime_kind runtime_of_path(struct slice path)
{
	struct slice name = slice_basename(path);

	if (is_program(name, SLICE("python")) || is_program(name, SLICE("platform-python")))
		return RUNTIME_PYTHON;
	if (is_program(name, SLICE("ruby")))
		return RUNTIME_RUBY;
	if (is_program(name, SLICE("java")))
		return RUNTIME_JAVA;
	if (is_program(name, SLICE("node")) || is_program(name, SLICE("nodejs")))
		return RUNTIME_NODE;
	return RUNTIME_UNKNOWN;
}

enum runtime_kind runtime_of_executable(pid_t pid)
{
	AUTO_FREE char *link = xasprintf("/proc/%d/exe", pid);
	char target[PATH_MAX];
	ssize_t len = readlink(link, target, sizeof(target));
	struct slice path = { target, len > 0 ? (size_t)len : 0 };

	slice_strip_suffix(&path, SLICE(" (deleted)"));
	return runtime_of_path(path);
}

enum runtime_kind runtime_of_libraries(pid_t pid)
{
	SCOPED(buf) maps = { 0 };

	process_read(pid, "maps", &maps);
	if (slice_search(buf_slice(&maps), SLICE("/libjvm.so")))
		return RUNTIME_JAVA;
	if (slice_search(buf_slice(&maps), SLICE("/libpython")))
		return RUNTIME_PYTHON;
	if (slice_search(buf_slice(&maps), SLICE("/libruby")))
		return RUNTIME_RUBY;
	return RUNTIME_UNKNOWN;
}

static bool file_mentions(pid_t pid, const char *name, struct slice text)
{
	SCOPED(buf) content = { 0 };

	return process_read(pid, name, &content) && slice_search(buf_slice(&content), text);
}

static bool catches_signal(pid_t pid, int signal)
{
	SCOPED(buf) status = { 0 };
	uint64_t mask;

	return number_parse_hex(process_status(pid, SLICE("SigCgt:"), &status), &mask) &&
	       (mask >> (signal - 1) & 1);
}

static bool has_thread_named(pid_t pid, struct slice name)
{
	SCOPED(pid_list) threads = { 0 };

	process_list_threads(pid, &threads);
	vec_for_each(&threads, tid)
		if (file_mentions(*tid, "comm", name))
			return true;
	return false;
}

enum jvm_attach runtime_jvm_attach(pid_t pid, bool is_old)
{
	struct slice refusal = SLICE("+DisableAttachMechanism");

	if (file_mentions(pid, "cmdline", refusal) || file_mentions(pid, "environ", refusal))
		return JVM_ATTACH_REFUSED;
	/* With -Xrs it never catches SIGQUIT, and listens from the start instead. */
	if (has_thread_named(pid, SLICE("Attach Listener")))
		return JVM_ATTACH_SAFE;
	/* JDK 8 gives its threads no names. */
	if (catches_signal(pid, SIGQUIT) &&
	    (is_old || has_thread_named(pid, SLICE("Signal Dispatch"))))
		return JVM_ATTACH_SAFE;
	return JVM_ATTACH_NOT_YET;
}
