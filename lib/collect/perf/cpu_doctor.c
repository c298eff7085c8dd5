#include "collect/perf/cpu_doctor.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/install.h"
#include "base/number.h"
#include "collect/kernel.h"
#include "collect/perf/perf_plan.h"
#include "collect/sampler/sampler_collector.h"
#include "supervise/child.h"

#define PATIENCE_NS (20 * NS_PER_SECOND)

/* Appends what @argv prints, or if it fails how. */
static bool run(const char *const *argv, struct buf *to)
{
	struct session session = { .options = &(struct record_options){ 0 } };
	struct error err;
	struct child *child = child_start(&session, &(struct child_spec){ .argv = argv }, &err);
	bool succeeded = child && child_wait(child, PATIENCE_NS) && child_succeeded(child);

	if (!child)
		buf_add(to, slice_of(err.message));
	else if (succeeded)
		child_messages(child, to);
	else if (child->ended)
		child_describe_end(child, to);
	else
		buf_add(to, SLICE("hangs"));
	child_free(child);
	vec_fini(&session.children);
	return succeeded;
}

static bool check_perf(struct doctor *doctor)
{
	SCOPED(perf_list) perfs;
	SCOPED(buf) said = { 0 };

	perf_list_init(&perfs);
	if (perfs.len && run((const char *[]){ perfs.paths[0], "version", NULL }, &said)) {
		doctor_find(doctor, VERDICT_OK, "perf", "%.*s, at %s",
			    SLICE_ARGS(slice_trim(buf_slice(&said))), perfs.paths[0]);
		return true;
	}
	if (perfs.len)
		doctor_find(doctor, VERDICT_FAILED, "perf", "%s: %s", perfs.paths[0],
			    buf_string(&said));
	else
		doctor_find(doctor, VERDICT_FAILED, "perf", "not found");
	doctor_advise(doctor, "install linux-perf, or name a working perf in PERFPIPE_PERF");
	return false;
}

/* The other checks may all pass, and this perf and this kernel still disagree about a flag. */
static void check_trial(struct doctor *doctor)
{
	AUTO_FREE char *perfrec = install_path("libexec/perfpipe/perfrec");
	struct error err;
	AUTO_FREE char *scratch = file_make_scratch(&err);
	SCOPED(buf) said = { 0 };

	if (!scratch) {
		doctor_find(doctor, VERDICT_LIMITED, "trial", "%s", err.message);
		return;
	}
	if (run((const char *[]){ perfrec, "--strict", "--mode=cpu", "-o", scratch, "true", NULL },
		&said))
		doctor_find(doctor, VERDICT_OK, "trial", "perfrec recorded a command");
	else
		doctor_find(doctor, VERDICT_FAILED, "trial", "perfrec %s", buf_string(&said));
	file_remove_tree(scratch);
}

static bool check_sampling(struct doctor *doctor, enum verdict otherwise, const char *subject,
			   pid_t pid, const char *what)
{
	SCOPED(buf) why = { 0 };

	if (kernel_allows(KERNEL_USER_SAMPLES, pid)) {
		doctor_find(doctor, VERDICT_OK, subject, "perf can sample %s", what);
		return true;
	}
	kernel_explain_refusal(pid, errno, &why);
	doctor_find(doctor, otherwise, subject, "perf cannot sample %s", what);
	doctor_advise(doctor, "%s", buf_string(&why));
	return false;
}

/* To those who may not see them, /proc/kallsyms gives every address as zeros. */
static bool kernel_addresses_are_visible(void)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	bool are_visible = false;
	char line[512];

	/* The first symbols are per-CPU offsets, and may truly be zero. */
	for (int i = 0; symbols && i < 100 && !are_visible && fgets(line, sizeof(line), symbols);
	     i++)
		are_visible = line[strspn(line, "0")] != ' ';
	if (symbols)
		fclose(symbols);
	return are_visible;
}

static void check_kernel_frames(struct doctor *doctor)
{
	if (!kernel_allows(KERNEL_KERNEL_SAMPLES, 0)) {
		doctor_find(doctor, VERDICT_LIMITED, "kernel frames",
			    "time in the kernel is counted, but has no frames");
		doctor_advise(doctor, "run as root, or `sysctl kernel.perf_event_paranoid=1`");
	} else if (!kernel_addresses_are_visible()) {
		doctor_find(doctor, VERDICT_LIMITED, "kernel frames",
			    "sampled, but they have no names");
		doctor_advise(doctor, "run as root, or `sysctl kernel.kptr_restrict=0`");
	} else {
		doctor_find(doctor, VERDICT_OK, "kernel frames", "sampled and named");
	}
}

static void check_limits(struct doctor *doctor)
{
	uint64_t rate_hz = kernel_max_rate_hz();
	unsigned pages = kernel_ring_pages(DWARF_RING_PAGES, false);

	doctor_find(doctor, rate_hz < FP_FIRST_HZ ? VERDICT_LIMITED : VERDICT_OK, "rate",
		    "up to %" PRIu64 " Hz", rate_hz);
	if (rate_hz < FP_FIRST_HZ)
		doctor_advise(
			doctor,
			"for short programs, `sysctl kernel.perf_event_max_sample_rate=100000`");
	doctor_find(doctor, pages <= SMALL_RING_PAGES ? VERDICT_LIMITED : VERDICT_OK, "buffers",
		    "%u KiB a CPU for DWARF stacks", pages * (unsigned)(getpagesize() >> 10));
	if (pages <= SMALL_RING_PAGES && geteuid())
		doctor_advise(
			doctor,
			"if samples are lost, raise `ulimit -l` or kernel.perf_event_mlock_kb");
}

void cpu_check(struct doctor *doctor)
{
	struct error err;
	bool has_perf = check_perf(doctor), has_sampler = sampler_is_installed(&err);

	if (!check_sampling(doctor, has_sampler ? VERDICT_LIMITED : VERDICT_FAILED, "permission", 0,
			    "your own processes")) {
		if (has_sampler)
			check_trial(doctor);
		return;
	}
	if (has_perf)
		check_trial(doctor);
	check_sampling(doctor, VERDICT_LIMITED, "-a, --cgroup", KERNEL_ALL_CPUS,
		       "the whole system");
	check_kernel_frames(doctor);
	if (kernel_allows(KERNEL_CYCLES, 0))
		doctor_find(doctor, VERDICT_OK, "events",
			    "cpu-clock, and hardware events such as cycles");
	else
		doctor_find(doctor, VERDICT_OK, "events",
			    "cpu-clock; no hardware events, so -e cycles falls back to it");
	check_limits(doctor);
}
