#include "join/merge/join.h"

#include <math.h>

#include "base/number.h"
#include "import/stacks/source.h"
#include "stream/origin.h"

/* How much CPU time may lie between a sample and its runtime stack: the more of these two. */
#define REACH_NS (100 * NS_PER_MS)
#define REACH_PERIODS 10
#define LONGEST_PERIOD_NS NS_PER_SECOND

/* So that the samples within reach are never many more than this. */
#define SAMPLES_IN_REACH 4096

/*
 * A profiler misses N periods' worth of one native path with a chance of e^-N. A merge with R
 * runs of one stack has R such chances, so it needs this many periods and ln R more.
 */
#define CERTAIN_PERIODS 10

/* The most CPU time that a sample of cycles or the like is taken to stand for. */
#define LONGEST_BEAT_NS (25 * NS_PER_MS)

/* How far the profiler's times may be off. */
#define CLOCK_ERROR_NS (10 * NS_PER_MS)

#define MAX_UNDECIDED 64

/* How much CPU time goes by before a stack of a thread that may have had no CPU is accepted. */
#define PATIENCE_PERIODS 4

/* What a thread may have been doing when the runtime profiler saw its stack. */
enum doubt { NO_DOUBT = 1, MAY_BE_PREEMPTED, MAY_SLEEP };

/* A sample of either profiler's, on perf's clock. */
struct entry {
	struct held_sample held;
	int64_t thread; /* the tid, or UNKNOWN for all that the runtime profiler does not name */
	enum doubt doubt;
};

/* One of perf's samples. */
struct cpu_sample {
	struct sample sample;
	int64_t cpu_ns;
	bool is_continuous; /* its thread was on a CPU all the time since the one before */
};

/* A stack that the runtime profiler saw, once or several times in a row. */
struct observation {
	stack_id stack; /* or 0 for none */
	int64_t start_ns, end_ns;
	enum doubt doubt;
};

/* The walk along one thread. */
struct walk {
	const struct merge_process *process;
	struct join_plan *plan;
	int64_t thread, period_ns, reach_ns;

	struct sample last; /* of perf's */
	int64_t last_gap_ns;
	int64_t exec_ns; /* when the thread's name last changed */

	struct observation current;
	int64_t since_current_ns; /* CPU time, up to the first that is pending */
	int64_t pending_ns;
};

struct joiner {
	const struct merge_inputs *inputs;
	struct join_plan *plans;
	struct grafter *grafter;
	struct sink *out;
	struct spool *entries;
	struct map doubts; /* by origin */
	bool is_writing;

	struct walk walk;
	VEC(struct cpu_sample) pending;	   /* since the current observation, waiting for the next */
	VEC(struct observation) undecided; /* since perf's last sample, waiting for its next */

	struct map run_ns; /* by native path: its CPU time since the runtime stack last changed */
	struct map best_periods; /* by runtime stack and native path: the most in any such run */
	uint64_t runs;
	double certain_periods;
};

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	const struct sample *one = &a->held.sample, *other = &b->held.sample;

	return COMPARE(a->held.process, b->held.process) ?: COMPARE(a->thread, b->thread) ?:
	       COMPARE(one->time_ns, other->time_ns) ?:
	       COMPARE(b->held.is_runtime, a->held.is_runtime) ?: COMPARE(one->tid, other->tid) ?:
	       COMPARE(one->stack, other->stack) ?: COMPARE(one->weight, other->weight);
}

struct joiner *joiner_new(const struct merge_inputs *inputs, struct join_plan *plans,
			  struct grafter *grafter, struct sink *out)
{
	struct joiner *joiner = xmalloc(sizeof(*joiner));

	*joiner = (struct joiner){ .inputs = inputs,
				   .plans = plans,
				   .grafter = grafter,
				   .out = out,
				   .entries = spool_new(sizeof(struct entry), compare_entries) };
	return joiner;
}

void joiner_free(struct joiner *joiner)
{
	if (!joiner)
		return;
	spool_free(joiner->entries);
	map_fini(&joiner->doubts);
	vec_fini(&joiner->pending);
	vec_fini(&joiner->undecided);
	map_fini(&joiner->run_ns);
	map_fini(&joiner->best_periods);
	free(joiner);
}

static enum doubt doubt_of(struct joiner *joiner, name_id origin)
{
	struct catalog *cat = joiner->out->cat;
	uint64_t *known = map_put(&joiner->doubts, origin);

	if (!*known) {
		struct slice measures = catalog_name(cat, origin_get(cat, origin, ORIGIN_MEASURES));

		*known = slice_equal(measures, SLICE(MEASURES_RUNNABLE)) ? MAY_BE_PREEMPTED
									 : NO_DOUBT;
		*known = slice_equal(measures, SLICE(MEASURES_WALL)) ? MAY_SLEEP : *known;
	}
	return (enum doubt)(*known);
}

void joiner_add(struct joiner *joiner, const struct held_sample *held)
{
	const struct merge_process *process = &joiner->inputs->processes.items[held->process];
	struct join_plan *plan = &joiner->plans[held->process];
	struct entry entry = { .held = *held, .thread = held->sample.tid };

	if (held->is_runtime) {
		entry.held.sample.time_ns += plan->offset_ns;
		entry.doubt = doubt_of(joiner, held->origin);
		/* A stack that weighs nothing stands for no CPU time. */
		if (held->sample.weight)
			spool_add(joiner->entries, &entry);
	} else if (held->sample.tid == UNKNOWN) {
		entry.thread = process->runtime.has_unknown_thread ? UNKNOWN : process->pid;
		spool_add(joiner->entries, &entry);
	} else if (merge_inputs_thread(joiner->inputs, held)->runtime.records) {
		spool_add(joiner->entries, &entry);
	} else if (process->runtime.has_unknown_thread && !plan->knows_threads) {
		entry.thread = UNKNOWN;
		spool_add(joiner->entries, &entry);
	} else {
		if (graft_is_interpreting(joiner->grafter, held->sample.stack))
			plan->unseen_weight = number_add(plan->unseen_weight, held->sample.weight);
		sample_put(joiner->out, held->origin, &held->sample);
	}
}

static void count_evidence(struct joiner *joiner, const struct cpu_sample *cpu, stack_id runtime)
{
	const struct walk *walk = &joiner->walk;
	int64_t tid = cpu->sample.tid;

	/* Stacks that name no thread prove nothing of any but the main one. */
	if (!cpu->is_continuous ||
	    (walk->thread == UNKNOWN && tid != UNKNOWN && tid != walk->process->pid))
		return;

	uint32_t path = graft_native_path(joiner->grafter, cpu->sample.stack);
	uint64_t *run_ns = map_put(&joiner->run_ns, path);

	*run_ns = number_add(*run_ns, (uint64_t)cpu->cpu_ns);

	uint64_t periods = *run_ns / (uint64_t)walk->period_ns;

	if (periods >= CERTAIN_PERIODS) {
		uint64_t *best = map_put(&joiner->best_periods, map_key(runtime, path));

		*best = MAX(*best, periods);
	}
}

static stack_id joined_stack(struct joiner *joiner, stack_id runtime, stack_id perf)
{
	uint32_t path = graft_native_path(joiner->grafter, perf);
	const uint64_t *periods = map_get(&joiner->best_periods, map_key(runtime, path));

	if (path == GRAFT_OUTSIDE || !graft_has_code(joiner->grafter, runtime))
		return perf;
	if (periods && (double)*periods >= joiner->certain_periods)
		return graft_stacks(joiner->grafter, runtime, perf);
	return runtime;
}

/* @runtime is 0 if no stack is within reach. */
static void assign(struct joiner *joiner, const struct cpu_sample *cpu, stack_id runtime)
{
	struct join_plan *plan = joiner->walk.plan;
	struct sample joined = cpu->sample;

	if (!joiner->is_writing) {
		if (runtime)
			count_evidence(joiner, cpu, runtime);
		return;
	}
	if (runtime) {
		joined.stack = joined_stack(joiner, runtime, joined.stack);
	} else {
		joined.stack = graft_mark(joiner->grafter, plan->unseen, joined.stack);
		plan->unseen_weight = number_add(plan->unseen_weight, joined.weight);
	}
	sample_put(joiner->out, joiner->walk.process->perf.origin, &joined);
}

/* Whether the first pending sample belongs to @next rather than to the current observation. */
static bool is_nearer_to(const struct walk *walk, const struct cpu_sample *cpu,
			 const struct observation *next)
{
	int64_t time_ns = cpu->sample.time_ns;

	if (!next->stack || walk->pending_ns > walk->reach_ns)
		return false;
	return !walk->current.stack || walk->since_current_ns >= walk->reach_ns ||
	       next->start_ns - time_ns < time_ns - walk->current.end_ns;
}

/* Gives the current observation the pending samples that are its own, but leaves @keep_ns of them.
 */
static void assign_to_current(struct joiner *joiner, const struct observation *next,
			      int64_t keep_ns)
{
	struct walk *walk = &joiner->walk;
	size_t done = 0;

	vec_for_each(&joiner->pending, cpu) {
		if (walk->pending_ns <= keep_ns || is_nearer_to(walk, cpu, next))
			break;
		assign(joiner, cpu,
		       walk->since_current_ns < walk->reach_ns ? walk->current.stack : 0);
		walk->since_current_ns = MIN(walk->since_current_ns + cpu->cpu_ns, MAX_TIME_NS);
		walk->pending_ns -= cpu->cpu_ns;
		done++;
	}
	joiner->pending.len -= done;
	if (done)
		memmove(joiner->pending.items, joiner->pending.items + done,
			joiner->pending.len * sizeof(struct cpu_sample));
}

/* Deals the pending samples out, and goes on from @next, which may have no stack. */
static void advance(struct joiner *joiner, struct observation next)
{
	struct walk *walk = &joiner->walk;

	assign_to_current(joiner, &next, 0);
	if (next.stack != walk->current.stack) {
		map_fini(&joiner->run_ns);
		joiner->runs++;
	}
	vec_for_each(&joiner->pending, cpu)
		assign(joiner, cpu, next.stack);
	joiner->pending.len = 0;
	walk->pending_ns = walk->since_current_ns = 0;
	walk->current = next;
}

/*
 * A stack counts if perf shows that its thread ran then. A sleeping thread's never does. Nor should
 * a preempted one's, as the scheduler mostly stops a thread at a system call, but it beats none.
 */
static void decide_observations(struct joiner *joiner, bool was_running)
{
	const struct walk *walk = &joiner->walk;

	vec_for_each(&joiner->undecided, seen) {
		bool is_needed = !walk->current.stack ||
				 walk->pending_ns >= PATIENCE_PERIODS * walk->period_ns;

		if (was_running || seen->doubt == NO_DOUBT ||
		    (seen->doubt == MAY_BE_PREEMPTED && is_needed))
			advance(joiner, *seen);
	}
	joiner->undecided.len = 0;
}

static void take_observation(struct joiner *joiner, const struct entry *entry)
{
	const struct sample *sample = &entry->held.sample;
	uint64_t lasted_ns = sample->weight - sample->weight / MAX(sample->count, 1);
	int64_t room_ns = MAX_TIME_NS - MAX(sample->time_ns, 0);

	/* A stack that was read just before an exec can be dated just after it. */
	if (sample->time_ns - CLOCK_ERROR_NS < joiner->walk.exec_ns)
		return;
	if (joiner->undecided.len == MAX_UNDECIDED)
		decide_observations(joiner, false);
	vec_push(&joiner->undecided,
		 (struct observation){ sample->stack, sample->time_ns,
				       sample->time_ns + (int64_t)MIN(lasted_ns, (uint64_t)room_ns),
				       entry->doubt });
}

/* Two samples that are a period apart, give or take the timer's jitter, had no pause between. */
static struct cpu_sample make_cpu_sample(struct joiner *joiner, const struct sample *sample)
{
	struct walk *walk = &joiner->walk;
	bool follows = walk->last.time_ns != UNKNOWN && walk->last.tid == sample->tid;
	int64_t gap_ns = follows ? sample->time_ns - walk->last.time_ns : INT64_MAX;
	int64_t cpu_ns = catalog_event_is_time(joiner->out->cat, sample->event)
				 ? (int64_t)MIN(sample->weight, (uint64_t)walk->reach_ns)
				 : MIN(MIN(walk->last_gap_ns, gap_ns), LONGEST_BEAT_NS);

	walk->last = *sample;
	walk->last_gap_ns = gap_ns;
	return (struct cpu_sample){ *sample, MAX(cpu_ns, walk->reach_ns / SAMPLES_IN_REACH),
				    gap_ns <= cpu_ns + cpu_ns / 8 };
}

static void take_cpu_sample(struct joiner *joiner, const struct sample *sample)
{
	struct walk *walk = &joiner->walk;
	int64_t attached_ns = walk->process->runtime.first_ns + walk->plan->offset_ns;
	bool has_exec = walk->last.time_ns != UNKNOWN && walk->last.tid == sample->tid &&
			walk->last.comm != sample->comm;
	struct cpu_sample cpu = make_cpu_sample(joiner, sample);

	decide_observations(joiner, cpu.is_continuous);
	/* An exec shows as a new name. The stacks before it are of another program. */
	if (has_exec) {
		advance(joiner, (struct observation){ 0 });
		walk->exec_ns = sample->time_ns;
	}
	if (sample->time_ns + walk->period_ns < attached_ns) {
		assign(joiner, &cpu, 0);
	} else if (walk->current.stack && sample->time_ns <= walk->current.end_ns) {
		assign(joiner, &cpu, walk->current.stack);
	} else {
		vec_push(&joiner->pending, cpu);
		walk->pending_ns += cpu.cpu_ns;
		if (walk->pending_ns > 2 * walk->reach_ns)
			assign_to_current(joiner, &(struct observation){ 0 }, walk->reach_ns);
	}
}

static void end_walk(struct joiner *joiner)
{
	if (!joiner->walk.process)
		return;
	decide_observations(joiner, false);
	advance(joiner, (struct observation){ 0 });
}

static void start_walk(struct joiner *joiner, const struct entry *entry)
{
	const struct merge_process *process = &joiner->inputs->processes.items[entry->held.process];
	uint64_t mean_ns = process->runtime.weight / MAX(process->runtime.count, 1);
	int64_t period_ns = MAX(DEFAULT_PERIOD_NS, (int64_t)MIN(mean_ns, LONGEST_PERIOD_NS));

	joiner->walk = (struct walk){
		.process = process,
		.plan = &joiner->plans[process->number],
		.thread = entry->thread,
		.period_ns = period_ns,
		.reach_ns = MAX(REACH_NS, REACH_PERIODS * period_ns),
		.last = SAMPLE_INIT,
		.exec_ns = INT64_MIN,
	};
}

static void walk_all(struct joiner *joiner)
{
	const struct walk *walk = &joiner->walk;

	joiner->walk = (struct walk){ 0 };
	spool_rewind(joiner->entries);
	for (const struct entry *entry; (entry = spool_next(joiner->entries));) {
		if (!walk->process || walk->process->number != entry->held.process ||
		    walk->thread != entry->thread) {
			end_walk(joiner);
			start_walk(joiner, entry);
		}
		if (entry->held.is_runtime)
			take_observation(joiner, entry);
		else
			take_cpu_sample(joiner, &entry->held.sample);
	}
	end_walk(joiner);
}

bool joiner_finish(struct joiner *joiner, struct error *err)
{
	walk_all(joiner);
	joiner->certain_periods = CERTAIN_PERIODS + log((double)MAX(joiner->runs, 1));
	joiner->is_writing = true;
	walk_all(joiner);
	return spool_ok(joiner->entries, err);
}
