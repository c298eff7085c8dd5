#include "join/gpu/correlate.h"

#include <inttypes.h>

#include "base/diag.h"
#include "base/number.h"
#include "import/guest/trim.h"
#include "join/gpu/graft.h"
#include "join/gpu/idle.h"
#include "join/gpu/join.h"
#include "stream/hosts.h"

struct tally {
	uint64_t kernels, transfers;
};

struct correlate {
	struct sink sink;
	struct sink *out;
	struct hosts hosts;
	struct join *join;
	struct idle *idle; /* or NULL */
	bool only_idle;

	event_id gpu_event;
	stack_id unattributed;
	struct map stacks;	   /* a launch's stack and a leaf -> the sample's stack */
	struct map transfer_names; /* kind and direction -> a frame */
	VEC(name_id) comms;	   /* by process */
	VEC(bool) has_launches;	   /* by process */

	uint64_t launches, untimed, dropped, gpu_samples;
	struct tally matched, unmatched;
	bool unmatched_had_launches; /* in its own process */
};

static uint64_t tally_sum(struct tally tally)
{
	return tally.kernels + tally.transfers;
}

static void emit(struct correlate *self, const struct record *rec)
{
	if (self->idle && !idle_add(self->idle, rec))
		return;
	if (!self->only_idle || rec->kind != RECORD_SAMPLE)
		sink_put(self->out, rec);
}

static stack_id sample_stack(struct correlate *self, stack_id launched_from, frame_id leaf)
{
	struct catalog *cat = self->sink.cat;
	uint64_t *known = map_put(&self->stacks, map_key(launched_from, leaf));

	if (unlikely(!*known)) {
		struct stack stack = trim_launch_stack(cat, catalog_stack(cat, launched_from));

		*known = graft_leaf(cat, stack, leaf);
	}
	return (stack_id)*known;
}

static void emit_work(void *context, const struct work *work, const struct launch_site *site,
		      int64_t launch_ns)
{
	struct correlate *self = context;
	struct tally *tally = site ? &self->matched : &self->unmatched;
	struct record rec; /* not zeroed first, which would take as long as the rest */

	rec.kind = RECORD_SAMPLE;
	rec.origin = work->origin;
	rec.rest = 0;
	rec.sample = (struct sample){
		.time_ns = work->start_ns,
		.pid = site ? site->pid : hosts_process_pid(&self->hosts, work->process),
		.tid = site ? site->tid : UNKNOWN,
		.cpu = UNKNOWN,
		.event = self->gpu_event,
		.count = 1,
		.weight = (uint64_t)(work->end_ns - work->start_ns),
		.stack = sample_stack(self, site ? site->stack : self->unattributed, work->name),
		.comm = site ? site->comm : *vec_at(&self->comms, work->process),
		.device = work->device,
		.stream = work->stream,
		.launch_ns = site ? launch_ns : UNKNOWN,
		.bytes = work->bytes,
	};
	if (work->bytes == UNKNOWN)
		tally->kernels++;
	else
		tally->transfers++;
	if (!site)
		self->unmatched_had_launches |= *vec_at(&self->has_launches, work->process);
	emit(self, &rec);
}

static void add_launch(struct correlate *self, const struct record *rec)
{
	const struct launch *launch = &rec->launch;
	struct launch_site site = {
		.pid = launch->pid,
		.tid = launch->tid,
		.process = hosts_process(&self->hosts, rec->origin, launch->pid),
		.stack = launch->stack,
		.comm = launch->comm,
	};
	name_id *comm = vec_at(&self->comms, site.process);

	if (!*comm || launch->tid == launch->pid)
		*comm = launch->comm;
	*vec_at(&self->has_launches, site.process) = true;
	self->launches++;
	if (launch->correlation != UNKNOWN)
		join_add_launch(self->join, &site, (uint32_t)launch->correlation, launch->time_ns);
}

/* "memset", or such as "memcpy HtoD". */
static frame_id transfer_name(struct correlate *self, const struct record *rec)
{
	struct catalog *cat = self->sink.cat;
	name_id direction = rec->kind == RECORD_MEMCPY ? rec->gpu.direction : 0;
	uint64_t *known = map_put(&self->transfer_names, map_key(rec->kind, direction));

	if (unlikely(!*known)) {
		SCOPED(buf) name = { 0 };

		buf_add(&name, rec->kind == RECORD_MEMCPY ? SLICE("memcpy") : SLICE("memset"));
		if (direction)
			buf_add_byte(&name, ' ');
		buf_add(&name, catalog_name(cat, direction));
		*known = catalog_add_symbol(cat, buf_slice(&name), FRAME_GPU);
	}
	return (frame_id)*known;
}

/* A stage that wrote the name out by hand gave it no flag. */
static frame_id kernel_name(struct catalog *cat, frame_id name)
{
	if (likely(catalog_frame(cat, name)->flags & FRAME_GPU))
		return name;

	struct frame frame = *catalog_frame(cat, name);

	frame.flags |= FRAME_GPU;
	return catalog_add_frame(cat, &frame);
}

static void add_work(struct correlate *self, const struct record *rec)
{
	const struct gpu_work *gpu = &rec->gpu;
	bool is_kernel = rec->kind == RECORD_KERNEL;

	if (gpu->start_ns < 0 || gpu->end_ns <= 0 || gpu->end_ns < gpu->start_ns) {
		self->untimed++;
		return;
	}

	struct work work = {
		.start_ns = gpu->start_ns,
		.end_ns = gpu->end_ns,
		.device = gpu->device,
		.stream = gpu->stream,
		.bytes = is_kernel ? UNKNOWN : MAX(gpu->bytes, 0),
		.process = hosts_process(&self->hosts, rec->origin, gpu->pid),
		.correlation = (uint32_t)gpu->correlation,
		.origin = rec->origin,
		.name = is_kernel ? kernel_name(self->sink.cat, gpu->name)
				  : transfer_name(self, rec),
	};

	if (gpu->correlation == UNKNOWN)
		emit_work(self, &work, NULL, UNKNOWN);
	else
		join_add_work(self->join, &work);
}

/* Adds up what earlier stages say that they lost of the GPU's work. */
static void count_dropped(struct correlate *self, const struct lost *lost)
{
	struct slice what = catalog_name(self->sink.cat, lost->what);
	struct slice source = catalog_name(self->sink.cat, lost->source);

	if (lost->count > 0 &&
	    (slice_equal(what, SLICE("kernels")) ||
	     (slice_starts_with(source, SLICE("cupti")) && !slice_equal(what, SLICE("bytes")))))
		self->dropped = number_add(self->dropped, (uint64_t)lost->count);
}

static void put(struct sink *sink, const struct record *rec)
{
	struct correlate *self = CONTAINER_OF(sink, struct correlate, sink);

	switch (rec->kind) {
	case RECORD_LAUNCH:
		add_launch(self, rec);
		return;
	case RECORD_KERNEL:
	case RECORD_MEMCPY:
	case RECORD_MEMSET:
		add_work(self, rec);
		return;
	case RECORD_SAMPLE:
		self->gpu_samples += rec->sample.event == self->gpu_event;
		break;
	case RECORD_LOST:
		count_dropped(self, &rec->lost);
		break;
	default:
		break;
	}
	emit(self, rec);
}

struct correlate *correlate_new(struct sink *out, enum correlate_output output)
{
	struct catalog *cat = out->cat;
	struct correlate *self = xmalloc(sizeof(*self));
	frame_id marker = catalog_add_symbol(cat, SLICE("[unattributed]"), FRAME_MARKER);

	*self = (struct correlate){
		.sink = { .cat = cat, .put = put },
		.out = out,
		.hosts = { .cat = cat },
		.join = join_new(emit_work, self),
		.idle = output == CORRELATE_GPU ? NULL : idle_new(out),
		.only_idle = output == CORRELATE_ONLY_IDLE,
		.gpu_event = catalog_add_event(cat, SLICE(EVENT_GPU), SLICE(UNIT_NS)),
		.unattributed = catalog_add_stack(cat, &marker, 1),
	};
	return self;
}

void correlate_free(struct correlate *correlate)
{
	if (!correlate)
		return;
	hosts_fini(&correlate->hosts);
	join_free(correlate->join);
	idle_free(correlate->idle);
	map_fini(&correlate->stacks);
	map_fini(&correlate->transfer_names);
	vec_fini(&correlate->comms);
	vec_fini(&correlate->has_launches);
	free(correlate);
}

struct sink *correlate_sink(struct correlate *correlate)
{
	return &correlate->sink;
}

static const char *why_nothing_matched(const struct correlate *self)
{
	if (!self->launches)
		return "the input has no launch records. Another profiler may hold CUPTI's one "
		       "subscription, the uprobe may not have fired, or a stage dropped them";
	if (!self->unmatched_had_launches)
		return "the launches are of other processes than the kernels. They may be from "
		       "different runs or hosts, or from either side of a pid namespace";
	return "the launches have other correlation ids than the kernels. They may be from "
	       "different runs, or the probe read the wrong argument";
}

static void report_losses(struct correlate *self)
{
	int64_t unmatched = (int64_t)tally_sum(self->unmatched);

	if (self->untimed)
		sink_lose(self->out, (int64_t)self->untimed, "GPU records",
			  "they have no start or end time, or end before they start");
	if (unmatched && tally_sum(self->matched))
		sink_lose(self->out, unmatched, "launch stacks",
			  "that GPU work has no launch record, and is under [unattributed]");
	else if (unmatched)
		sink_lose(
			self->out, unmatched, "launch stacks",
			"WARNING: NO KERNEL MATCHED A LAUNCH, so all are under [unattributed]: %s",
			why_nothing_matched(self));
	else if (!tally_sum(self->matched) && self->launches)
		sink_note(self->out,
			  "WARNING: %" PRIu64 " launches but no GPU work: the program may have "
			  "been killed before any finished, or another profiler took CUPTI's "
			  "records",
			  self->launches);
}

bool correlate_finish(struct correlate *correlate, struct error *err)
{
	if (!join_finish(correlate->join, err))
		return false;
	report_losses(correlate);
	return !correlate->idle || idle_finish(correlate->idle, err);
}

void correlate_print_totals(const struct correlate *correlate)
{
	struct tally matched = correlate->matched, unmatched = correlate->unmatched;
	uint64_t dropped = number_add(correlate->dropped, correlate->untimed);

	if (tally_sum(matched) || tally_sum(unmatched) || dropped)
		diag_print("kernels: %" PRIu64 " matched, %" PRIu64 " unmatched; "
			   "copies and memsets: %" PRIu64 " matched, %" PRIu64 " unmatched; "
			   "%" PRIu64 " records dropped",
			   matched.kernels, unmatched.kernels, matched.transfers,
			   unmatched.transfers, dropped);
	else if (!correlate->launches && !correlate->gpu_samples)
		diag_print(
			"the input has no GPU work; that comes from `perfpipe cupti-dump DIR/gpu`");
}
