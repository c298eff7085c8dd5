#include "join/balance.h"

#include <math.h>

#include "base/file.h"
#include "recording/charges.h"
#include "stream/event_choice.h"
#include "stream/reader.h"

/* A smaller shortfall is the rounding of any run to whole periods, and is not worth a row. */
#define NOTABLE_SHORTFALL 0.01

/* The kernel tells its own time from the user's by what its timer interrupts, at 250 Hz or so. */
#define KERNEL_TICK_NS 4e6

struct process_total {
	int64_t pid;
	name_id comm;
	double charged_ns, charged_kernel_ns, sampled_ns;
	bool has_kernel_samples; /* its event takes in the kernel */
};

struct balance {
	struct sink charges, profile;
	struct sink *out;
	struct intern pids;
	VEC(struct process_total) totals; /* by number in @pids; the first is that of all others */
	struct duplicates duplicates;
	name_id origin;
	event_id clock; /* of the last CPU time in the profile */
	bool has_other_cpu_event;
};

static void balance_fini(struct balance *balance)
{
	intern_fini(&balance->pids);
	vec_fini(&balance->totals);
	duplicates_fini(&balance->duplicates);
}

static struct process_total *add_process(struct balance *balance, int64_t pid)
{
	struct process_total *total =
		vec_at(&balance->totals, intern_add(&balance->pids, KEY_OF(pid)));

	total->pid = pid;
	return total;
}

static void take_charge(struct sink *sink, const struct record *rec)
{
	struct balance *balance = CONTAINER_OF(sink, struct balance, charges);

	if (rec->kind == RECORD_LOST)
		sink_put(balance->out, rec);
	if (rec->kind != RECORD_SAMPLE)
		return;

	struct process_total *total = add_process(balance, rec->sample.pid);
	struct stack stack = catalog_stack(sink->cat, rec->sample.stack);
	name_id place = stack.depth ? catalog_frame(sink->cat, stack.frames[0])->symbol : 0;

	balance->origin = rec->origin;
	total->comm = rec->sample.comm;
	total->charged_ns += (double)rec->sample.weight;
	if (slice_equal(catalog_name(sink->cat, place), SLICE(CHARGED_IN_KERNEL)))
		total->charged_kernel_ns += (double)rec->sample.weight;
}

static void count_cpu_time(struct balance *balance, const struct record *rec)
{
	const struct catalog *cat = balance->out->cat;
	uint32_t number = intern_find(&balance->pids, KEY_OF(rec->sample.pid));
	struct process_total *total = &balance->totals.items[number == INTERN_ABSENT ? 0 : number];

	if (duplicates_check(&balance->duplicates, cat, rec))
		return;
	total->sampled_ns += (double)rec->sample.weight;
	total->has_kernel_samples |= catalog_event(cat, rec->sample.event)->levels != LEVELS_USER;
	balance->clock = rec->sample.event;
	balance->origin = rec->origin;
}

static void take_record(struct sink *sink, const struct record *rec)
{
	struct balance *balance = CONTAINER_OF(sink, struct balance, profile);

	sink_put(balance->out, rec);
	if (rec->kind != RECORD_SAMPLE)
		return;

	enum event_kind kind = catalog_event_kind(sink->cat, rec->sample.event);

	if (catalog_event_is_cpu_time(sink->cat, rec->sample.event))
		count_cpu_time(balance, rec);
	else if (kind == EVENT_KIND_CPU || kind == EVENT_KIND_OTHER)
		balance->has_other_cpu_event = true;
}

static void put_marker(struct balance *balance, const struct process_total *total,
		       const char *marker, double ns)
{
	struct catalog *cat = balance->out->cat;
	frame_id frame = catalog_add_symbol(cat, slice_of(marker), FRAME_MARKER);
	struct record rec = { .kind = RECORD_SAMPLE,
			      .origin = balance->origin,
			      .sample = SAMPLE_INIT };

	if (ns < 1)
		return;
	rec.sample.pid = total->pid;
	rec.sample.comm = total->comm;
	rec.sample.event = balance->clock;
	rec.sample.count = 0;
	rec.sample.weight = (uint64_t)MIN(round(ns), 0x1p63);
	rec.sample.stack = catalog_add_stack(cat, &frame, 1);
	sink_put(balance->out, &rec);
}

/* The kernel's figure is a count of ticks, and a difference within its error means nothing. */
static double kernel_part(const struct process_total *total, double unsampled_ns)
{
	double error_ns = 3 * sqrt(total->charged_kernel_ns * KERNEL_TICK_NS);

	if (total->has_kernel_samples)
		return 0;
	return unsampled_ns <= total->charged_kernel_ns + error_ns ? unsampled_ns
								   : total->charged_kernel_ns;
}

static void add_shortfalls(struct balance *balance)
{
	double charged_ns = 0, shortfall_ns = 0, sum_of_shortfalls_ns = 0;

	vec_for_each(&balance->totals, total) {
		charged_ns += total->charged_ns;
		shortfall_ns += total->charged_ns - total->sampled_ns;
		sum_of_shortfalls_ns += MAX(total->charged_ns - total->sampled_ns, 0);
	}
	if (shortfall_ns <= NOTABLE_SHORTFALL * charged_ns)
		return;
	vec_for_each(&balance->totals, total) {
		double unsampled_ns = MAX(total->charged_ns - total->sampled_ns, 0) * shortfall_ns /
				      sum_of_shortfalls_ns;
		double kernel_ns = kernel_part(total, unsampled_ns);

		put_marker(balance, total, MARKER_UNSAMPLED_KERNEL, kernel_ns);
		put_marker(balance, total, MARKER_UNSAMPLED, unsampled_ns - kernel_ns);
	}
}

static bool read_charges(struct balance *balance, const char *dir, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/" RECORDING_CPU_TIME, dir);

	if (!file_is_directory(dir))
		return error_set(err, "%s is not a recording directory", dir);
	if (access(path, F_OK))
		return true;

	AUTO(input) *in = input_open(path, err);

	if (!in || !reader_read(in, &balance->charges, 0, err))
		sink_lose(balance->out, UNKNOWN, "the time that was not sampled", "%s",
			  err->message);
	return true;
}

bool balance_run(const char *dir, struct cli_operands files, struct sink *out, struct error *err)
{
	SCOPED(balance) balance = { .charges = { .cat = out->cat, .put = take_charge },
				    .profile = { .cat = out->cat, .put = take_record },
				    .out = out };

	add_process(&balance, UNKNOWN);
	if (!read_charges(&balance, dir, err) ||
	    !reader_read_files(files, &balance.profile, 0, err))
		return false;
	/* Nanoseconds have no place in a profile of cycles or of page faults. */
	if (!balance.clock && balance.has_other_cpu_event)
		return true;
	if (!balance.clock)
		balance.clock = catalog_add_perf_event(out->cat, SLICE(EVENT_CPU_CLOCK));
	add_shortfalls(&balance);
	return true;
}
