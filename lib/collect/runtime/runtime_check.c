/* runtime_check.c - doctor's lines about the runtime profilers. */
#include "base/file.h"
#include "base/install.h"
#include "base/number.h"
#include "collect/runtime/runtime_collector.h"
#include "collect/runtime/runtime_kind.h"

static const struct {
	const char *without, *advice;
} absences[RUNTIME_KINDS] = {
	[RUNTIME_PYTHON] = { "a Python that perfpipe did not start, as with -p, shows no Python "
			     "functions",
			     "pip install py-spy" },
	[RUNTIME_RUBY] = { "CPU profiles show the interpreter and no Ruby methods",
			   "cargo install rbspy, or conda install -c conda-forge rbspy" },
	[RUNTIME_JAVA] = { "Java methods have names once they are compiled",
			   "for interpreted ones, put async-profiler's bin/ on PATH and use "
			   "--runtime auto" },
};

static bool check_profiler(struct doctor *doctor, enum runtime_kind kind)
{
	const char *name = runtime_facts[kind].profiler;
	AUTO_FREE char *path = install_search_path(name);

	if (path) {
		doctor_find(doctor, VERDICT_OK, name, "%s", path);
		return true;
	}
	doctor_find(doctor, VERDICT_ABSENT, name, "not on PATH: %s", absences[kind].without);
	doctor_advise(doctor, "%s", absences[kind].advice);
	return false;
}

/* The levels are in the kernel's Documentation/admin-guide/LSM/Yama.rst. */
static void check_ptrace(struct doctor *doctor)
{
	SCOPED(buf) text = { 0 };
	uint64_t scope = 0;

	if (file_read("/proc/sys/kernel/yama/ptrace_scope", &text))
		number_parse(slice_trim(buf_slice(&text)), &scope);
	if (!scope || (scope < 3 && !geteuid())) {
		doctor_find(doctor, VERDICT_OK, "ptrace", "py-spy and rbspy may read %s",
			    geteuid() ? "your own processes" : "any process");
	} else if (scope == 1) {
		doctor_find(doctor, VERDICT_LIMITED, "ptrace",
			    "py-spy and rbspy may read the command, but not its children or a -p "
			    "process");
		doctor_advise(doctor, "sudo sysctl kernel.yama.ptrace_scope=0, or run as root");
	} else {
		doctor_find(doctor, VERDICT_LIMITED, "ptrace",
			    "py-spy and rbspy may read no process");
		doctor_advise(doctor, "set kernel.yama.ptrace_scope to 0%s",
			      scope == 2 ? ", or run as root" : " and reboot");
	}
}

void runtime_check(struct doctor *doctor)
{
	bool has_pyspy = check_profiler(doctor, RUNTIME_PYTHON);
	bool has_rbspy = check_profiler(doctor, RUNTIME_RUBY);

	check_profiler(doctor, RUNTIME_JAVA);
	if (has_pyspy || has_rbspy)
		check_ptrace(doctor);
}
