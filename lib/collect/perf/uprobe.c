/* Through tracefs, as the kernel's Documentation/trace/uprobetracer.rst describes. */
#include "collect/perf/uprobe.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "base/install.h"
#include "base/listing.h"
#include "base/number.h"
#include "collect/cuda/cuda_collector.h"
#include "collect/kernel.h"
#include "guest/layout.h"
#include "supervise/process.h"

#define GROUP_PREFIX "perfpipe_"

#ifdef __aarch64__
#define FIRST_ARGUMENT "%x0"
#else
#define FIRST_ARGUMENT "%di"
#endif

struct uprobe {
	const char *tracefs;
	char *group, *event;
	void (*marker)(uint32_t correlation);
	int keeper_fd;
};

/* Opened to append, since truncating this file removes everyone's probes. */
static bool tell_kernel(const char *tracefs, const char *command)
{
	AUTO_FREE char *path = xasprintf("%s/uprobe_events", tracefs);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);

	return fd >= 0 && file_write_all(fd, slice_of(command));
}

static void remove_group(const char *tracefs, const char *group)
{
	AUTO_FREE char *command = xasprintf("-:%s/launch\n", group);

	tell_kernel(tracefs, command);
}

/* The kernel refuses to remove one that is in use, so another namespace's recording is safe. */
static void remove_leftovers(const char *tracefs)
{
	AUTO_FREE char *events = xasprintf("%s/events", tracefs);
	SCOPED(listing) groups = { 0 };
	struct error ignored;

	listing_init(&groups, events, &ignored);
	vec_for_each(&groups, group) {
		struct slice name = slice_of(*group);
		uint64_t pid;

		if (slice_strip_prefix(&name, SLICE(GROUP_PREFIX)) && number_parse(name, &pid) &&
		    ((pid_t)pid == getpid() || !process_is_alive((pid_t)pid)))
			remove_group(tracefs, *group);
	}
}

static const char *find_tracefs(struct error *err)
{
	if (!access("/sys/kernel/tracing/uprobe_events", W_OK))
		return "/sys/kernel/tracing";
	if (!access("/sys/kernel/debug/tracing/uprobe_events", W_OK))
		return "/sys/kernel/debug/tracing";
	if (geteuid())
		error_set(err, "a uprobe needs root");
	else
		error_set(err, "there is no writable /sys/kernel/tracing/uprobe_events; try "
			       "`mount -t tracefs nodev /sys/kernel/tracing`");
	return NULL;
}

/* Turns the address in *@data into an offset in the file of the object that holds it. */
static int find_file_offset(struct dl_phdr_info *object, size_t size, void *data)
{
	uint64_t *place = data;

	(void)size;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];
		uint64_t inside = *place - object->dlpi_addr - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && inside < segment->p_filesz) {
			*place = segment->p_offset + inside;
			return 1;
		}
	}
	return 0;
}

/* The library does nothing until CUDA calls it, and cannot be unloaded. */
static bool load_marker(struct uprobe *probe, const char *library, uint64_t *file_off,
			struct error *err)
{
	void *loaded = dlopen(library, RTLD_NOW);

	probe->marker = loaded ? dlsym(loaded, RAW_MARKER_FUNCTION) : NULL;
	if (!probe->marker)
		return error_set(err, "%s", dlerror());
	*file_off = (uintptr_t)probe->marker;
	dl_iterate_phdr(find_file_offset, file_off);
	return true;
}

static bool add_probe(struct uprobe *probe, struct error *err)
{
	AUTO_FREE char *library = install_path(CUDA_INJECTION_LIBRARY);
	uint64_t file_off = 0;

	if (!load_marker(probe, library, &file_off, err))
		return false;

	/* The kernel splits the command at spaces, which the library's own path may have. */
	AUTO_CLOSE int fd = open(library, O_RDONLY | O_CLOEXEC);
	AUTO_FREE char *command =
		xasprintf("p:%s/launch /proc/self/fd/%d:0x%" PRIx64 " id=%s:u32\n", probe->group,
			  fd, file_off, FIRST_ARGUMENT);

	return (fd >= 0 && tell_kernel(probe->tracefs, command)) ||
	       error_errno(err, "the kernel refused a uprobe on %s", library);
}

/* A counter of hits, or -1. */
static int open_counter(const struct uprobe *probe, pid_t pid, int cpu)
{
	AUTO_FREE char *path = xasprintf("%s/events/%s/launch/id", probe->tracefs, probe->group);
	SCOPED(buf) text = { 0 };
	uint64_t id;

	if (!file_read(path, &text) || !number_parse(slice_trim(buf_slice(&text)), &id))
		return -1;

	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .config = id };

	return kernel_open_event(&attr, pid, cpu);
}

/*
 * The kernel keeps its breakpoint in a process while an event of the probe names one of its live
 * threads. But it swaps inherited events between threads, so those that remain can all name threads
 * that have ended, and later launches would be missed. An event for a CPU keeps every breakpoint.
 */
static bool keep_breakpoints(struct uprobe *probe, struct error *err)
{
	probe->keeper_fd = open_counter(probe, KERNEL_ALL_CPUS, sched_getcpu());
	return probe->keeper_fd >= 0 || error_errno(err, "cannot open the uprobe's event");
}

struct uprobe *uprobe_new(struct error *err)
{
	const char *tracefs = find_tracefs(err);

	if (!tracefs)
		return NULL;
	remove_leftovers(tracefs);

	AUTO(uprobe) *probe = xmalloc(sizeof(*probe));

	*probe = (struct uprobe){ tracefs, .group = xasprintf(GROUP_PREFIX "%d", getpid()),
				  .keeper_fd = -1 };
	probe->event = xasprintf("%s:launch", probe->group);
	return add_probe(probe, err) && keep_breakpoints(probe, err) ? TAKE(probe) : NULL;
}

void uprobe_free(struct uprobe *probe)
{
	if (!probe)
		return;
	auto_close(&probe->keeper_fd);
	remove_group(probe->tracefs, probe->group);
	free(probe->group);
	free(probe->event);
	free(probe);
}

const char *uprobe_event(const struct uprobe *probe)
{
	return probe->event;
}

bool uprobe_self_test(const struct uprobe *probe, struct error *err)
{
	AUTO_CLOSE int counter = open_counter(probe, 0, KERNEL_ANY_CPU);
	uint64_t hits = 0;

	/* The filter checks the argument: only every other call passes it. */
	if (counter < 0 || ioctl(counter, PERF_EVENT_IOC_SET_FILTER, "id == 4000000007"))
		return error_errno(err, "cannot open the uprobe's event");
	for (uint32_t call = 0; call < UPROBE_TEST_CALLS; call++) {
		probe->marker(4000000007);
		probe->marker(call);
	}
	if (read(counter, &hits, sizeof(hits)) != sizeof(hits))
		return error_errno(err, "cannot read the uprobe's event");
	return hits == UPROBE_TEST_CALLS ||
	       error_set(err, "the uprobe fired with the right id %" PRIu64 " times in %d", hits,
			 UPROBE_TEST_CALLS);
}
