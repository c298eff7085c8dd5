#include "import/perfdata/event_name.h"

#include <inttypes.h>

#include "base/buf.h"

/* Each list is in the order of its enum in <linux/perf_event.h>. */
static const char *const hardware[] = {
	"cycles",
	"instructions",
	"cache-references",
	"cache-misses",
	"branches",
	"branch-misses",
	"bus-cycles",
	"stalled-cycles-frontend",
	"stalled-cycles-backend",
	"ref-cycles",
};

static const char *const software[] = {
	"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
	"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
	"emulation-faults", "dummy",	    "bpf-output",   "cgroup-switches",
};

static const char *const caches[] = {
	"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node",
};

static const char *const cache_operations[][2] = {
	{ "loads", "load-misses" },
	{ "stores", "store-misses" },
	{ "prefetches", "prefetch-misses" },
};

static void add_base_name(struct buf *name, uint32_t type, uint64_t config)
{
	uint32_t generic = (uint32_t)config; /* the upper half chooses among hybrid cores */
	uint32_t cache = generic & 0xff, operation = generic >> 8 & 0xff, is_miss = generic >> 16;

	if (type == PERF_TYPE_HARDWARE && generic < ARRAY_LEN(hardware))
		buf_printf(name, "%s", hardware[generic]);
	else if (type == PERF_TYPE_SOFTWARE && config < ARRAY_LEN(software))
		buf_printf(name, "%s", software[config]);
	else if (type == PERF_TYPE_HW_CACHE && cache < ARRAY_LEN(caches) &&
		 operation < ARRAY_LEN(cache_operations) && is_miss <= 1)
		buf_printf(name, "%s-%s", caches[cache], cache_operations[operation][is_miss]);
	else if (type == PERF_TYPE_TRACEPOINT)
		buf_printf(name, "tracepoint-%" PRIu64, config);
	else if (type == PERF_TYPE_RAW)
		buf_printf(name, "r%" PRIx64, config);
	else
		buf_printf(name, "pmu%" PRIu32 "/config=0x%" PRIx64 "/", type, config);
}

char *event_name_from_attr(const struct perf_event_attr *attr)
{
	SCOPED(buf) name = { 0 };
	bool is_one_side = attr->exclude_kernel != attr->exclude_user;

	add_base_name(&name, attr->type, attr->config);
	if (is_one_side || attr->precise_ip)
		buf_add_byte(&name, ':');
	if (is_one_side)
		buf_add_byte(&name, attr->exclude_kernel ? 'u' : 'k');
	buf_add(&name, slice_head(SLICE("ppp"), attr->precise_ip));
	return xstrdup(buf_string(&name));
}
