/*
 * Weights. A clock's sample stands for its period. A tick's stands for about one tick, but ticks
 * are few, and a loop can keep step with them. The time that they stand for together is known much
 * better: it is what the kernel charged the threads, less what the clocks' samples weigh. So the
 * samples of a process are held back in batches, and that time is shared among the batch's ticks.
 * Each thread's books are balanced by themselves, so that none takes up another's error. Threads
 * too brief to be sure of a sample are balanced together.
 *
 * The ticks' own count bounds it. Time beyond the upper bound is left to be shown as unsampled.
 * Below the lower bound the clocks have run ahead, as they do while a hypervisor has the CPU, and
 * their samples are scaled down.
 */
#include "import/sampler/samples.h"

#include <inttypes.h>
#include <math.h>

#include "base/file.h"
#include "base/listing.h"
#include "base/number.h"
#include "import/sampler/stacks.h"
#include "recording/recording.h"
#include "stream/origin.h"

#define BATCH_TICKS 256 /* of one thread */
#define BATCH_SAMPLES 16384

/* A thread is brief if its time is less than this many of the batch's samples weigh. */
#define BRIEF_SAMPLES 12

/* Of the ticks' own estimate, with some ticks more for batches that have few. */
#define LEAST_TICK_SHARE 0.25
#define MOST_TICK_SHARE 2.0
#define SPARE_TICKS 8

/* A thread ends anywhere in a period, so by chance its clock is off by about this many. */
#define NOISE_PERIODS 1

struct held_sample {
	struct sample sample;
	uint32_t account;
	bool is_tick;
};

/* One thread's part of a batch, or that of all the brief ones. */
struct account {
	size_t ticks, ended_threads;
	double charged_ns, clock_ns, tick_ns, longest_period_ns;
};

struct importer {
	struct sink *sink;
	struct sampler_stacks stacks;
	struct sampled_intervals *intervals;
	struct map interval_numbers; /* by thread and start */
	name_id origin;
	event_id event;

	/* The process that is being read. */
	uint32_t pid;
	bool has_clock, has_samples;
	VEC(struct held_sample) batch;
	VEC(struct account) accounts;
	struct map account_numbers; /* by thread, counted from 1 */
	bool is_batch_full;

	struct {
		size_t processes;
		uint32_t last_pid;
		name_id first_name;
		uint32_t first_flags;
	} obstacles[OBSTACLE_COUNT];
};

static const char *const obstacle_texts[OBSTACLE_COUNT] = {
	[OBSTACLE_SIGNAL_TAKEN] = "has its own use for SIGURG, the in-process sampler's signal",
	[OBSTACLE_SIGNAL_BLOCKED] = "blocked SIGURG, the in-process sampler's signal",
	[OBSTACLE_SMALL_SIGNAL_STACK] = "has an alternate signal stack too small for a sample",
	[OBSTACLE_SECCOMP] = "entered a sandbox, which might forbid the sampler's system calls",
	[OBSTACLE_PID_NAMESPACE] = "is in another pid namespace, or cannot see /proc",
	[OBSTACLE_UNKNOWN_PYTHON] = "is not one of the standard builds of CPython 3.9 to 3.14",
	[OBSTACLE_SANITIZER] = "runs under a sanitizer",
	[OBSTACLE_GO] = "is a Go program",
	[OBSTACLE_NO_RESOURCES] = "could not be given a timer for each thread (see `ulimit -i`)",
	[OBSTACLE_NO_CLOCK_EVENT] = "could not open a perf event for each thread (see `ulimit -l`)",
	[OBSTACLE_MEMORY_LIMIT] = "has a limit on its memory of under 2 GiB (see `ulimit -v -d`)",
	[OBSTACLE_LOCKED_MEMORY] = "locks all its memory, which would include the sampler's",
};

static struct importer importer_of(const struct sampler_options *options, struct binaries *binaries,
				   struct sink *sink, struct sampled_intervals *intervals)
{
	return (struct importer){
		.sink = sink,
		.stacks = { .cat = sink->cat, .binaries = binaries, .options = options },
		.intervals = intervals,
		.origin = origin_set(sink->cat, 0, "clock", SLICE("monotonic")),
		.event = catalog_add_event(sink->cat, SLICE(EVENT_CPU_CLOCK), SLICE(UNIT_NS)),
	};
}

static void importer_fini(struct importer *importer)
{
	sampler_stacks_fini(&importer->stacks);
	map_fini(&importer->interval_numbers);
	vec_fini(&importer->batch);
	vec_fini(&importer->accounts);
	map_fini(&importer->account_numbers);
}

static struct account *account_of(struct importer *importer, uint32_t tid)
{
	uint64_t *number = map_put(&importer->account_numbers, tid);

	if (!*number)
		*number = importer->accounts.len + 1;
	return vec_at(&importer->accounts, *number - 1);
}

static void account_add(struct account *to, const struct account *from)
{
	to->ticks += from->ticks;
	to->ended_threads += from->ended_threads;
	to->charged_ns += from->charged_ns;
	to->clock_ns += from->clock_ns;
	to->tick_ns += from->tick_ns;
	to->longest_period_ns = MAX(to->longest_period_ns, from->longest_period_ns);
}

/* What the weight of one of @account's samples is multiplied by. */
static double account_scale(const struct account *account, bool is_tick)
{
	double estimate_ns = account->tick_ns, charged_ns = account->charged_ns;
	double spare_ns = account->ticks ? SPARE_TICKS * estimate_ns / (double)account->ticks : 0;
	double ticks_ns = MIN(MAX(charged_ns - account->clock_ns,
				  MIN(LEAST_TICK_SHARE * estimate_ns, charged_ns / 2)),
			      MOST_TICK_SHARE * estimate_ns + spare_ns);
	double noise_ns = NOISE_PERIODS * account->longest_period_ns *
			  sqrt((double)account->ended_threads + 1);
	double clock_ns = MIN(account->clock_ns + noise_ns, charged_ns - ticks_ns);

	return is_tick ? ticks_ns / estimate_ns : clock_ns / account->clock_ns;
}

static double least_own_account_ns(const struct importer *importer)
{
	double weight_ns = 0;

	vec_for_each(&importer->accounts, account)
		weight_ns += account->clock_ns + account->tick_ns;
	return BRIEF_SAMPLES * weight_ns / (double)MAX(importer->batch.len, 1);
}

static void flush_batch(struct importer *importer)
{
	double least_ns = least_own_account_ns(importer);
	struct account brief = { 0 };

	vec_for_each(&importer->accounts, account)
		if (account->charged_ns < least_ns)
			account_add(&brief, account);
	vec_for_each(&importer->batch, held) {
		struct record rec = { RECORD_SAMPLE, importer->origin, 0, .sample = held->sample };
		const struct account *own = &importer->accounts.items[held->account];
		double scale =
			account_scale(own->charged_ns < least_ns ? &brief : own, held->is_tick);

		rec.sample.weight = (uint64_t)MIN((double)rec.sample.weight * scale, 0x1p62);
		if (rec.sample.weight)
			sink_put(importer->sink, &rec);
	}
	importer->batch.len = importer->accounts.len = 0;
	importer->is_batch_full = false;
	map_fini(&importer->account_numbers);
}

static void finish_process(struct importer *importer)
{
	struct catalog *cat = importer->sink->cat;
	struct label label = { importer->pid, catalog_add_string(cat, LABEL_SAMPLER),
			       catalog_add_string(cat, importer->has_clock ? "clock" : "timer") };

	flush_batch(importer);
	if (importer->has_samples)
		sink_put(importer->sink,
			 &(struct record){ RECORD_LABEL, importer->origin, 0, .label = label });
	importer->has_clock = importer->has_samples = false;
}

static int64_t time_of(uint64_t ns)
{
	return (int64_t)MIN(ns, INT64_MAX);
}

static bool is_user_only(const struct importer *importer)
{
	return importer->stacks.header.flags & HEADER_USER_ONLY;
}

static void extend_interval(struct importer *importer, const struct sample_taken *taken)
{
	uint64_t *number =
		map_put(&importer->interval_numbers, taken->since_ns ^ (uint64_t)taken->tid << 40);
	struct sampled_interval *interval;

	if (!*number) {
		vec_push(&importer->intervals->list,
			 (struct sampled_interval){ importer->pid, taken->tid,
						    time_of(taken->since_ns), 0,
						    is_user_only(importer) });
		*number = importer->intervals->list.len;
	}
	interval = &importer->intervals->list.items[*number - 1];
	interval->end_ns = MAX(interval->end_ns, time_of(taken->time_ns));
}

static struct slice text_in(const char *field, size_t size)
{
	return (struct slice){ field, strnlen(field, size) };
}

static void hold_sample(struct importer *importer, struct account *account,
			const struct sample_taken *taken)
{
	struct held_sample held = { SAMPLE_INIT, (uint32_t)(account - importer->accounts.items),
				    taken->head.kind == SAMPLE_TICK };

	held.sample.time_ns = time_of(taken->time_ns);
	held.sample.pid = importer->pid;
	held.sample.tid = taken->tid;
	held.sample.cpu = taken->cpu == UINT32_MAX ? UNKNOWN : taken->cpu;
	held.sample.event = importer->event;
	held.sample.weight = taken->weight_ns;
	held.sample.stack =
		sampler_stacks_find(&importer->stacks, taken->node, held.sample.time_ns);
	held.sample.comm =
		catalog_add_name(importer->sink->cat, text_in(taken->comm, sizeof(taken->comm)));
	vec_push(&importer->batch, held);

	*(held.is_tick ? &account->tick_ns : &account->clock_ns) += (double)taken->weight_ns;
	account->ticks += held.is_tick;
	if (!held.is_tick)
		account->longest_period_ns =
			MAX(account->longest_period_ns, (double)taken->weight_ns);
	importer->is_batch_full |=
		account->ticks >= BATCH_TICKS || importer->batch.len >= BATCH_SAMPLES;
	importer->has_clock |= !held.is_tick;
	importer->has_samples = true;
}

static bool add_taken(struct importer *importer, struct slice record)
{
	struct sample_taken taken;

	if (record.len < sizeof(taken))
		return false;
	memcpy(&taken, record.ptr, sizeof(taken));
	/* A record with no time of its own shares a tick with the one before it. */
	if (taken.cpu_ns && importer->is_batch_full)
		flush_batch(importer);
	extend_interval(importer, &taken);

	struct account *account = account_of(importer, taken.tid);

	account->charged_ns += (double)taken.cpu_ns;
	if (taken.head.kind == SAMPLE_END)
		account->ended_threads++;
	else if (taken.weight_ns)
		hold_sample(importer, account, &taken);
	return true;
}

static bool add_record(struct importer *importer, enum sample_kind kind, struct slice record)
{
	if (kind >= SAMPLE_MODULE && kind <= SAMPLE_TRUNCATED)
		return sampler_stacks_define(&importer->stacks, kind, record);
	if (kind >= SAMPLE_CLOCK && kind <= SAMPLE_END)
		return add_taken(importer, record);
	if (kind == SAMPLE_FORGET)
		sampler_stacks_restart(&importer->stacks, &importer->stacks.header);
	return kind != 0;
}

/* The next whole record within @left bytes, which is not consumed; or none. */
static struct slice peek_record(struct input *in, uint64_t left, struct sample_head *head)
{
	struct slice bytes = input_peek(in, sizeof(*head)), none = { 0 };

	if (left < sizeof(*head) || bytes.len < sizeof(*head))
		return none;
	memcpy(head, bytes.ptr, sizeof(*head));
	if (head->size % 8 || head->size > left)
		return none;
	bytes = slice_head(input_peek(in, head->size), head->size);
	return bytes.len < head->size ? none : bytes;
}

/* Returns how many bytes could not be read. Ids are counted, so nothing after damage can be. */
static uint64_t read_records(struct importer *importer, struct input *in, uint64_t left)
{
	struct sample_head head;

	for (struct slice bytes; (bytes = peek_record(in, left, &head)).len; left -= bytes.len) {
		if (!add_record(importer, head.kind, bytes))
			break;
		input_consume(in, bytes.len);
	}
	return left;
}

static void count_obstacles(struct importer *importer, const struct sample_header *header)
{
	for (size_t i = 0; i < OBSTACLE_COUNT; i++) {
		if (!(header->obstacles >> i & 1) || importer->obstacles[i].last_pid == header->pid)
			continue;
		if (!importer->obstacles[i].processes++) {
			importer->obstacles[i].first_name = catalog_add_name(
				importer->sink->cat, text_in(header->comm, sizeof(header->comm)));
			importer->obstacles[i].first_flags = header->flags;
		}
		importer->obstacles[i].last_pid = header->pid;
	}
}

static bool read_header(struct input *in, struct sample_header *header, struct error *err)
{
	struct slice bytes = input_peek(in, sizeof(*header));

	if (bytes.len < sizeof(*header) || !slice_starts_with(bytes, SLICE(SAMPLE_MAGIC)))
		return error_set(err, "%s is cut, or is not the sampler's", input_name(in));
	memcpy(header, bytes.ptr, sizeof(*header));
	if (header->version > SAMPLE_VERSION)
		return error_set(err,
				 "%s is of version %" PRIu32 ", and this perfpipe reads up to %d; "
				 "use a newer one",
				 input_name(in), header->version, SAMPLE_VERSION);
	if (header->size < sizeof(*header) || header->size > UINT16_MAX ||
	    header->end < header->size || input_peek(in, header->size).len < header->size)
		return error_set(err, "%s has a damaged header", input_name(in));
	input_consume(in, header->size);
	return true;
}

static const char *stop_outcome(uint32_t flags)
{
	if (!(flags & HEADER_PERF_RUNS))
		return "so that time was not sampled";
	return flags & HEADER_PYTHON ? "so perf's stacks stand for that time, with no Python frames"
				     : "so perf's stacks stand for that time";
}

static void read_file(struct importer *importer, struct input *in)
{
	struct slice first = input_peek(in, 1);
	struct sample_header header = { 0 };
	struct error err;
	uint64_t unread;

	/* The process ended, or the disk filled, as the file was made. It never had a sample. */
	if (!input_damage(in) && (!first.len || !first.ptr[0]))
		return;
	if (!read_header(in, &header, &err)) {
		sink_lose(importer->sink, UNKNOWN, "samples", "%s", err.message);
		return;
	}
	if (header.pid != importer->pid)
		finish_process(importer);
	importer->pid = header.pid;
	sampler_stacks_restart(&importer->stacks, &header);
	count_obstacles(importer, &header);
	unread = read_records(importer, in, header.end - header.size);
	if (unread)
		sink_lose(importer->sink, time_of(unread), "bytes", "%s is cut or damaged",
			  input_name(in));
	if (header.write_errno && (header.flags & HEADER_PERF_RUNS))
		sink_advise(importer->sink, "%s could not grow (%s), %s", input_name(in),
			    strerror((int)header.write_errno), stop_outcome(header.flags));
	else if (header.write_errno)
		sink_lose(importer->sink, UNKNOWN, "later samples", "%s could not grow: %s",
			  input_name(in), strerror((int)header.write_errno));
}

static const char *outcome_of(enum sample_obstacle obstacle, uint32_t flags)
{
	if (obstacle == OBSTACLE_UNKNOWN_PYTHON)
		return "so its stacks have native frames only";
	if (obstacle == OBSTACLE_NO_CLOCK_EVENT)
		return "so some threads were sampled only at the kernel's ticks";
	return stop_outcome(flags);
}

static void finish(struct importer *importer)
{
	finish_process(importer);
	for (size_t i = 0; i < OBSTACLE_COUNT; i++) {
		size_t processes = importer->obstacles[i].processes;
		AUTO_FREE char *others = xasprintf(" (one of %zu such processes)", processes);

		if (processes)
			sink_advise(
				importer->sink, "%s%s %s, %s",
				catalog_name(importer->sink->cat, importer->obstacles[i].first_name)
					.ptr,
				processes > 1 ? others : "", obstacle_texts[i],
				outcome_of((enum sample_obstacle)i,
					   importer->obstacles[i].first_flags));
	}
}

void sampler_read_input(struct input *in, const struct sampler_options *options,
			struct binaries *binaries, struct sink *sink,
			struct sampled_intervals *intervals)
{
	SCOPED(importer) importer = importer_of(options, binaries, sink, intervals);

	read_file(&importer, in);
	finish(&importer);
}

int64_t sampler_last_time_ns(const char *path)
{
	struct sample_header header = { 0 };
	struct error ignored;
	AUTO(input) *in = input_open(path, &ignored);
	struct sample_taken taken;
	uint64_t last_ns = 0;

	if (!in || !read_header(in, &header, &ignored))
		return 0;

	uint64_t left = header.end - header.size;

	for (struct slice bytes; (bytes = peek_record(in, left, &taken.head)).len;
	     left -= bytes.len) {
		if (taken.head.kind >= SAMPLE_CLOCK && taken.head.kind <= SAMPLE_END &&
		    bytes.len >= sizeof(taken)) {
			memcpy(&taken, bytes.ptr, sizeof(taken));
			last_ns = MAX(last_ns, taken.time_ns);
		}
		input_consume(in, bytes.len);
	}
	return time_of(last_ns);
}

/* People compress old recordings in place. */
static bool is_sample_file(struct slice name)
{
	if (!slice_strip_suffix(&name, SLICE(".gz")))
		slice_strip_suffix(&name, SLICE(".zst"));
	return slice_ends_with(name, SLICE(SAMPLE_SUFFIX));
}

static void read_folder(const char *recording, const struct sampler_options *options,
			struct binaries *binaries, struct sink *sink,
			struct sampled_intervals *intervals)
{
	SCOPED(importer) importer = importer_of(options, binaries, sink, intervals);
	AUTO_FREE char *folder = xasprintf("%s/" RECORDING_SAMPLER, recording);
	AUTO_FREE char *kernel_path = xasprintf("%s/" SAMPLE_KERNEL_NAME, folder);
	SCOPED(listing) names = { 0 };
	SCOPED(buf) kernel = { 0 };
	struct error err;

	sink->origin = importer.origin;
	if (file_is_directory(folder) && !listing_init(&names, folder, &err))
		sink_lose(sink, UNKNOWN, "samples", "%s", err.message);
	if (file_read(kernel_path, &kernel))
		sampler_stacks_add_kernel(&importer.stacks, slice_of(buf_string(&kernel)));
	vec_for_each(&names, name) {
		if (!is_sample_file(slice_of(*name)))
			continue;

		AUTO_FREE char *path = xasprintf("%s/%s", folder, *name);
		AUTO(input) *in = input_open(path, &err);

		if (in)
			read_file(&importer, in);
		else
			sink_lose(sink, UNKNOWN, "samples", "%s", err.message);
	}
	finish(&importer);
}

void sampler_read_recording(const char *recording, const struct sampler_options *options,
			    const struct binary_search *search, struct sink *sink,
			    struct sampled_intervals *intervals)
{
	AUTO_FREE char *symbols = recording_symbols_dir(recording);
	struct binary_search where = *search;

	if (!where.saved_dir && symbols) {
		where.saved_dir = symbols;
		where.is_foreign = recording_has(recording, RECORDING_PACK_MARK);
	}

	AUTO(binaries) *binaries = binaries_new(&where);

	read_folder(recording, options, binaries, sink, intervals);
	binaries_report(binaries, sink);
}

bool sampler_save_binaries(const char *recording, const struct binary_search *search,
			   const char *to_dir, struct error *err)
{
	const struct sampler_options options = { .show_interpreter = true };
	AUTO(catalog) *cat = catalog_new();
	AUTO(binaries) *binaries = binaries_new(search);
	struct sampled_intervals intervals = { 0 };
	struct sink sink = null_sink(cat);

	read_folder(recording, &options, binaries, &sink, &intervals);
	vec_fini(&intervals.list);
	return binaries_save(binaries, to_dir, err);
}
