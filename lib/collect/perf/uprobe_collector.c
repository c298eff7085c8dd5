#include "collect/perf/uprobe_collector.h"

#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/install.h"
#include "collect/kernel.h"
#include "collect/perf/perf_process.h"
#include "collect/perf/uprobe.h"

#define SOURCE "uprobe"
#define FLUSH_INTERVAL_NS (500 * NS_PER_MS)

/* Launches come in bursts, and each copies this much stack: PyTorch's are deep. */
#define DWARF_CALL_GRAPH "dwarf,32768"
#define ALL_RINGS_MIB 256

struct uprobe_collector {
	struct collector base;
	struct uprobe *probe;
	struct perf_process *perf;
	int64_t flushed_ns;
};

static struct uprobe_collector *uprobe_of(struct collector *base)
{
	return CONTAINER_OF(base, struct uprobe_collector, base);
}

static void report_fallback(struct session *session, const char *reason)
{
	session_lose(session, SOURCE, "uprobe launch stacks", "%s; the in-process stacks stand in",
		     reason);
}

/* Stacks of only some launches would leave the other kernels with none. */
static void give_up(struct uprobe_collector *self, const char *reason)
{
	AUTO_FREE char *path = session_path(self->base.session, "launches.data");

	perf_process_free(TAKE(self->perf));
	unlink(path);
	report_fallback(self->base.session, reason);
	self->base.state = COLLECTOR_DONE;
}

static int ring_mib(void)
{
	int mib = 64;

	while (mib > 8 && mib * get_nprocs() > ALL_RINGS_MIB)
		mib /= 2;
	return mib;
}

static bool start_perf(struct uprobe_collector *self, struct error *err)
{
	struct session *session = self->base.session;
	AUTO_FREE char *path = session_path(session, "launches.data");
	AUTO_FREE char *target = xasprintf("--pid=%d", session->launcher);
	AUTO_FREE char *ring = xasprintf("--mmap-pages=%dM", ring_mib());
	/* Frame pointers do not lead through the CUDA driver, so they are used only on request. */
	bool uses_fp = session->options->call_graph == CALL_GRAPH_FP;
	const char *args[] = {
		"--event",
		uprobe_event(self->probe),
		"--call-graph",
		uses_fp ? "fp" : DWARF_CALL_GRAPH,
		"--clockid=CLOCK_MONOTONIC",
		"--compression-level=1",
		"--no-buildid-cache",
		"--no-bpf-event",
		ring,
		target,
		kernel_allows(KERNEL_BUILD_ID_MMAP, 0) ? "--buildid-mmap" : NULL,
		NULL,
	};
	SCOPED(perf_list) perfs;

	perf_list_init(&perfs);
	if (!perfs.len)
		return error_set(err, "there is no perf");
	self->perf = perf_process_start(
		session, &(struct perf_spec){ .perf = perfs.paths[0], .path = path, .args = args },
		err);
	return self->perf;
}

static void uprobe_start(struct collector *base)
{
	struct error err;

	if (!start_perf(uprobe_of(base), &err))
		give_up(uprobe_of(base), err.message);
}

static void uprobe_step(struct collector *base)
{
	struct uprobe_collector *self = uprobe_of(base);
	SCOPED(buf) how = { 0 };

	perf_process_poll(self->perf);
	if (!self->perf->child->ended) {
		if (base->state == COLLECTOR_STARTING && perf_process_is_ready(self->perf))
			base->state = COLLECTOR_READY;
		if (base->state == COLLECTOR_READY &&
		    clock_now_ns() - self->flushed_ns >= FLUSH_INTERVAL_NS) {
			self->flushed_ns = clock_now_ns();
			perf_process_flush(self->perf);
		}
	} else if (base->state == COLLECTOR_STOPPING && perf_process_ended_well(self->perf)) {
		base->state = COLLECTOR_DONE;
	} else {
		perf_process_describe_end(self->perf, &how);
		give_up(self, buf_string(&how));
	}
}

static void uprobe_stop(struct collector *base)
{
	perf_process_stop(uprobe_of(base)->perf);
}

static void uprobe_collector_free(struct collector *base)
{
	struct uprobe_collector *self = uprobe_of(base);

	if (self->perf && base->state == COLLECTOR_STARTING)
		unlink(self->perf->path);
	perf_process_free(self->perf);
	uprobe_free(self->probe);
	free(self);
}

static const struct collector_ops uprobe_ops = {
	.name = SOURCE,
	.is_auxiliary = true,
	.start = uprobe_start,
	.step = uprobe_step,
	.stop = uprobe_stop,
	.free = uprobe_collector_free,
};

struct collector *uprobe_collector_new(struct session *session)
{
	AUTO_FREE char *gpu_folder = session_path(session, "gpu");
	struct error err;

	if (session->options->launch_stacks != LAUNCH_STACKS_UPROBE)
		return NULL;
	/* The CUDA collector comes earlier in the list, and makes that folder. */
	if (access(gpu_folder, F_OK)) {
		session_note(session, SOURCE, "no uprobe is set, as the GPU is not being recorded");
		return NULL;
	}

	AUTO(uprobe) *probe = uprobe_new(&err);

	if (!probe || !uprobe_self_test(probe, &err)) {
		report_fallback(session, err.message);
		return NULL;
	}

	struct uprobe_collector *self = xmalloc(sizeof(*self));

	*self = (struct uprobe_collector){ .base = { .ops = &uprobe_ops, .session = session },
					   .probe = TAKE(probe) };
	return &self->base;
}

void uprobe_check(struct doctor *doctor)
{
	struct error err;
	AUTO(uprobe) *probe = uprobe_new(&err);

	if (probe && uprobe_self_test(probe, &err))
		doctor_find(doctor, VERDICT_OK, SOURCE, "fired with the right id %d times in %d",
			    UPROBE_TEST_CALLS, UPROBE_TEST_CALLS);
	else
		doctor_find(doctor, VERDICT_ABSENT, SOURCE,
			    "%s; only --launch-stacks uprobe uses it", err.message);
}
