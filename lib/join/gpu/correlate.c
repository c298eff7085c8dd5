#include "join/gpu/correlate.h"

#include <inttypes.h>

#include "base/diag.h"
#include "base/number.h"
#include "import/gpu/graft.h"
#include "import/guest/trim.h"
#include "join/gpu/idle.h"
#include "join/gpu/join.h"
#include "stream/gpu_names.h"
#include "stream/hosts.h"

struct tally {
	uint64_t kernels, transfers;
};

struct process {
	name_id comm;
	bool has_launches, has_unmarked_captures;
	uint64_t dropped;  /* of its work, as earlier stages have said */
	uint64_t workless; /* of its launches */
};

/* A launch site mostly has one kernel, and finding that needs no hashing. */
struct last_leaf {
	frame_id leaf;
	stack_id sample_stack;
};

/* What the samples of one sum have in common. It has no padding, as it is hashed whole. */
struct sum_key {
	int64_t pid, tid, device;
	stack_id stack;
	name_id comm, origin;
	uint32_t is_transfer;
};

struct sum {
	struct sum_key key;
	uint64_t count, weight_ns, bytes;
};

struct sums {
	struct intern keys;
	VEC(struct sum) by_key;
	VEC(uint32_t) last_of_stack; /* an index plus 1 */
};

struct node {
	int64_t process, graph, node;
};

struct correlate {
	struct sink sink;
	struct sink *out;
	struct hosts hosts;
	struct join *join;
	struct idle *idle; /* or NULL */
	bool only_idle, wants_sums;
	struct sums sums;

	event_id gpu_event;
	stack_id unattributed;
	VEC(struct last_leaf) last_leaves; /* by a launch's stack */
	struct map stacks;		   /* a launch's stack and a leaf -> the sample's stack */
	struct map transfer_names;	   /* kind and direction -> a frame */
	struct map replays; /* a launch's stack and a captured one -> the two joined */
	struct intern nodes;
	VEC(stack_id) captured; /* by node */
	VEC(struct process) processes;

	uint64_t launches, untimed, dropped, gpu_samples, workless;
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
	struct last_leaf *last = vec_at(&self->last_leaves, launched_from);
	uint64_t *known;

	if (likely(last->leaf == leaf && last->sample_stack))
		return last->sample_stack;
	known = map_put(&self->stacks, map_key(launched_from, leaf));
	if (unlikely(!*known)) {
		struct stack stack = trim_launch_stack(cat, catalog_stack(cat, launched_from));

		*known = graft_leaf(cat, stack, leaf);
	}
	*last = (struct last_leaf){ leaf, (stack_id)*known };
	return last->sample_stack;
}

static stack_id replay_stack(struct correlate *self, stack_id replayed_from, stack_id captured)
{
	struct catalog *cat = self->sink.cat;
	uint64_t *known = map_put(&self->replays, map_key(replayed_from, captured));

	if (unlikely(!*known))
		*known = graft(cat, trim_launch_stack(cat, catalog_stack(cat, replayed_from)),
			       catalog_add_symbol(cat, SLICE(MARKER_CAPTURED), FRAME_MARKER),
			       catalog_stack(cat, captured));
	return (stack_id)*known;
}

static struct process *process_at(struct correlate *self, uint32_t process)
{
	return vec_at(&self->processes, process);
}

static struct process *process_of(struct correlate *self, const struct record *rec, int64_t pid)
{
	return process_at(self, hosts_process(&self->hosts, rec->origin, pid));
}

static void add_to_sum(struct sums *sums, const struct record *rec)
{
	const struct sample *sample = &rec->sample;
	uint32_t *last = vec_at(&sums->last_of_stack, sample->stack);
	struct sum *sum = *last ? &sums->by_key.items[*last - 1] : NULL;
	bool is_transfer = sample->bytes != UNKNOWN;

	if (unlikely(!sum || sum->key.pid != sample->pid || sum->key.tid != sample->tid ||
		     sum->key.device != sample->device || sum->key.comm != sample->comm ||
		     sum->key.origin != rec->origin || sum->key.is_transfer != is_transfer)) {
		struct sum_key key = { sample->pid,  sample->tid, sample->device, sample->stack,
				       sample->comm, rec->origin, is_transfer };

		*last = intern_add(&sums->keys, KEY_OF(key)) + 1;
		sum = vec_at(&sums->by_key, *last - 1);
		sum->key = key;
	}
	sum->count++;
	sum->weight_ns = number_add(sum->weight_ns, sample->weight);
	sum->bytes = number_add(sum->bytes, is_transfer ? (uint64_t)sample->bytes : 0);
}

static void emit_sums(struct correlate *self)
{
	vec_for_each(&self->sums.by_key, sum) {
		struct record rec = { .kind = RECORD_SAMPLE,
				      .origin = sum->key.origin,
				      .sample = SAMPLE_INIT };

		rec.sample.pid = sum->key.pid;
		rec.sample.tid = sum->key.tid;
		rec.sample.event = self->gpu_event;
		rec.sample.count = sum->count;
		rec.sample.weight = sum->weight_ns;
		rec.sample.stack = sum->key.stack;
		rec.sample.comm = sum->key.comm;
		rec.sample.device = sum->key.device;
		if (sum->key.is_transfer)
			rec.sample.bytes = (int64_t)MIN(sum->bytes, INT64_MAX);
		emit(self, &rec);
	}
}

static void emit_work(void *context, const struct work *work, const struct launch_site *site,
		      int64_t launch_ns)
{
	struct correlate *self = context;
	struct tally *tally = site ? &self->matched : &self->unmatched;
	struct record rec; /* not zeroed first, which would take as long as the rest */
	stack_id stack = site ? site->stack : self->unattributed;

	if (work->captured)
		stack = replay_stack(self, stack, work->captured);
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
		.stack = sample_stack(self, stack, work->name),
		.comm = site ? site->comm : process_at(self, work->process)->comm,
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
		self->unmatched_had_launches |= process_at(self, work->process)->has_launches;
	if (self->wants_sums)
		add_to_sum(&self->sums, &rec);
	else
		emit(self, &rec);
}

static void mark_unseen(void *context, const struct workless *launches)
{
	struct correlate *self = context;
	struct process *process = process_at(self, launches->site->process);
	struct record rec = { .kind = RECORD_RANGE, .origin = launches->site->origin };

	if (process->has_unmarked_captures)
		return;
	process->workless += launches->count;
	rec.range =
		(struct range){ launches->start_ns, launches->end_ns, launches->site->pid, UNKNOWN,
				catalog_add_string(self->sink.cat, MARKER_UNSEEN_GPU_WORK) };
	if (launches->start_ns != UNKNOWN)
		emit(self, &rec);
}

/* CUPTI gives 0 where it has no id. */
static bool is_correlation(int64_t correlation)
{
	return correlation != UNKNOWN && (uint32_t)correlation;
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
		.origin = rec->origin,
	};
	struct process *process = process_at(self, site.process);

	if (!process->comm || launch->tid == launch->pid)
		process->comm = launch->comm;
	process->has_launches = true;
	self->launches++;
	if (is_correlation(launch->correlation))
		join_add_launch(self->join, &site, (uint32_t)launch->correlation, launch->time_ns);
}

static void add_capture(struct correlate *self, const struct record *rec)
{
	const struct capture *capture = &rec->capture;
	struct node node = { hosts_process(&self->hosts, rec->origin, capture->pid), capture->graph,
			     capture->node };
	uint32_t index = intern_add(&self->nodes, KEY_OF(node));

	*vec_at(&self->captured, index) = capture->stack;
}

static stack_id captured_stack(struct correlate *self, uint32_t process, const struct gpu_work *gpu)
{
	struct node node = { process, gpu->graph, gpu->node };
	uint32_t index;

	if (gpu->graph == UNKNOWN || !self->captured.len)
		return 0;
	index = intern_add(&self->nodes, KEY_OF(node));
	return *vec_at(&self->captured, index);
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
		process_of(self, rec, gpu->pid)->dropped++;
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
		.is_in_graph = gpu->graph != UNKNOWN,
	};

	work.captured = captured_stack(self, work.process, gpu);
	if (!is_correlation(gpu->correlation))
		emit_work(self, &work, NULL, UNKNOWN);
	else
		join_add_work(self->join, &work);
}

/* Adds up what earlier stages say that they lost of the GPU's work. */
static void count_dropped(struct correlate *self, const struct record *rec)
{
	const struct lost *lost = &rec->lost;
	struct slice what = catalog_name(self->sink.cat, lost->what);
	struct slice source = catalog_name(self->sink.cat, lost->source);
	struct process *process;

	if (lost->count <= 0 ||
	    !(slice_equal(what, SLICE("kernels")) ||
	      (slice_starts_with(source, SLICE("cupti")) && !slice_equal(what, SLICE("bytes")))))
		return;
	process = process_of(self, rec, lost->pid);
	self->dropped = number_add(self->dropped, (uint64_t)lost->count);
	process->dropped = number_add(process->dropped, (uint64_t)lost->count);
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
		count_dropped(self, rec);
		break;
	case RECORD_CAPTURE:
		add_capture(self, rec);
		return;
	case RECORD_LABEL:
		if (slice_equal(catalog_name(sink->cat, rec->label.key),
				SLICE(LABEL_UNMARKED_CAPTURES)))
			process_of(self, rec, rec->label.pid)->has_unmarked_captures = true;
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
	frame_id marker = catalog_add_symbol(cat, SLICE(MARKER_UNATTRIBUTED), FRAME_MARKER);

	*self = (struct correlate){
		.sink = { .cat = cat, .put = put },
		.out = out,
		.hosts = { .cat = cat },
		.join = join_new((struct join_output){ emit_work, mark_unseen, self }),
		.idle = output == CORRELATE_GPU || output == CORRELATE_SUMS ? NULL : idle_new(out),
		.only_idle = output == CORRELATE_ONLY_IDLE,
		.wants_sums = output == CORRELATE_SUMS,
		.gpu_event = catalog_add_event(cat, SLICE(EVENT_GPU), SLICE(UNIT_NS)),
		.unattributed = catalog_add_stack(cat, &marker, 1),
	};
	return self;
}

void correlate_cut_at(struct correlate *correlate, int64_t time_ns)
{
	if (correlate->idle)
		idle_cut_at(correlate->idle, time_ns);
}

void correlate_free(struct correlate *correlate)
{
	if (!correlate)
		return;
	hosts_fini(&correlate->hosts);
	join_free(correlate->join);
	idle_free(correlate->idle);
	intern_fini(&correlate->sums.keys);
	vec_fini(&correlate->sums.by_key);
	vec_fini(&correlate->sums.last_of_stack);
	vec_fini(&correlate->last_leaves);
	map_fini(&correlate->stacks);
	map_fini(&correlate->transfer_names);
	map_fini(&correlate->replays);
	intern_fini(&correlate->nodes);
	vec_fini(&correlate->captured);
	vec_fini(&correlate->processes);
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

	/* Work that has been reported as lost leaves a launch without any, which is no second loss.
	 */
	vec_for_each(&self->processes, process)
		self->workless += process->workless - MIN(process->workless, process->dropped);
	if (self->workless)
		sink_lose(self->out, (int64_t)self->workless, "kernels",
			  "they were launched but are not on record; the program ended before they "
			  "had run, or other code took CUPTI's records");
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
	else if (!tally_sum(self->matched) && self->launches && !self->workless)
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
	emit_sums(correlate);
	report_losses(correlate);
	return !correlate->idle || idle_finish(correlate->idle, err);
}

void correlate_print_totals(const struct correlate *correlate)
{
	struct tally matched = correlate->matched, unmatched = correlate->unmatched;
	uint64_t dropped = number_add(correlate->dropped, correlate->untimed + correlate->workless);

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
