#include "view/waiting.h"

#include <stdio.h>

#include "base/number.h"
#include "stream/wait_reason.h"

/* A busy thread runs for this much of its own time, and this much of what the busiest does. */
#define BUSY_OF_WALL 0.05
#define BUSY_OF_BUSIEST 0.25

/* A parked one spends this much of its time waiting to be called on, in waits of this length. */
#define PARKED_OF_WALL 0.9
#define PARKED_WAIT_NS (50 * NS_PER_MS)

/* One that lives for this much of the run, as a watchdog does, waits because the run goes on. */
#define LASTING_OF_RUN 0.9

/* Of main threads whose lives are this close in length, the first is the command's. */
#define SAME_LIFE 0.98

/* A thread that runs for this much of the run holds up those that wait for it. */
#define SATURATED_OF_RUN 0.85

/* What a wait is, by its stack alone. */
struct wait_traits {
	bool is_known;
	bool is_own;	    /* the user's code is on the stack */
	bool is_for_others; /* for another thread or process, and not for time or a device */
	bool is_for_work;   /* in a way that a thread with nothing to do waits */
	bool is_idle; /* a runtime's own thread waits there, however briefly, for its next job */
	bool is_on_condition, is_runnable, is_sleep, is_transfer, is_in_java_main;
	name_id reason;
};

struct thread_key {
	int64_t host, pid, tid;
};

struct thread_time {
	const struct thread_key *key;
	double running_ns, waiting_ns;
	double for_others_ns, for_work_ns, on_condition_ns, runnable_ns, sleep_ns, transfer_ns;
	bool runs_own_code, is_java_main, matters;
};

struct survey {
	const struct profile *profile;
	const struct catalog *cat;
	struct own *own;
	VEC(struct wait_traits) traits; /* by stack */
	struct intern keys;
	VEC(struct thread_time) threads;
	double busiest_ns, longest_ns, running_ns;
};

static void survey_fini(struct survey *survey)
{
	vec_fini(&survey->traits);
	intern_fini(&survey->keys);
	vec_fini(&survey->threads);
}

void waiting_fini(struct waiting *waiting)
{
	vec_fini(&waiting->reasons);
	vec_fini(&waiting->roles);
}

static bool is_among(const char *name, const char *const *names)
{
	while (*names && strcmp(name, *names))
		names++;
	return *names;
}

#define IS_AMONG(name, ...) is_among(name, (const char *const[]){ __VA_ARGS__, NULL })

/* A process that multiprocessing has forked keeps its parent's frames, which it never returns to.
 */
static bool has_own_code(const struct survey *survey, stack_id id)
{
	const struct catalog *cat = survey->cat;
	struct stack stack = catalog_stack(cat, id);
	size_t depth = own_depth(survey->own, stack, OWNER_USER);

	for (size_t i = depth; depth && i < stack.depth; i++)
		if (IS_AMONG(catalog_name(cat, catalog_frame(cat, stack.frames[i])->symbol).ptr,
			     "BaseProcess._bootstrap"))
			return false;
	return depth;
}

/* Whether the first code after libc's start of the thread is the CUDA driver's or CUPTI's. */
static bool is_in_cuda_thread(const struct catalog *cat, struct stack stack)
{
	for (size_t i = 0; i < stack.depth; i++) {
		dso_id dso = catalog_frame(cat, stack.frames[i])->dso;
		struct slice name = slice_basename(catalog_name(cat, catalog_dso(cat, dso)->path));

		if (!slice_starts_with(name, SLICE("libc.so")) &&
		    !slice_starts_with(name, SLICE("libpthread")))
			return i && (slice_starts_with(name, SLICE("libcuda.so")) ||
				     slice_starts_with(name, SLICE("libcupti")));
	}
	return false;
}

static struct wait_traits traits_of(struct survey *survey, stack_id id)
{
	struct wait_traits *traits = vec_at(&survey->traits, id);

	if (traits->is_known)
		return *traits;

	struct stack stack = frames_of(survey->cat, id);
	const struct frame *leaf = catalog_frame(survey->cat, stack.frames[stack.depth - 1]);
	name_id reason = leaf->flags & FRAME_MARKER
				 ? leaf->symbol
				 : catalog_add_string(survey->profile->sink.cat, WAIT_OTHER);
	const char *name = catalog_name(survey->cat, reason).ptr;

	*traits = (struct wait_traits){ true, has_own_code(survey, id), .reason = reason };
	traits->is_runnable = !strcmp(name, WAIT_RUNNABLE);
	traits->is_sleep = !strcmp(name, WAIT_SLEEP);
	traits->is_transfer = IS_AMONG(name, WAIT_NETWORK, WAIT_DISK);
	traits->is_for_others =
		IS_AMONG(name, WAIT_LOCK, WAIT_CHILD, WAIT_PIPE, WAIT_POLL, WAIT_SIGNAL);
	traits->is_for_work =
		traits->is_for_others || IS_AMONG(name, WAIT_TERMINAL, WAIT_GPU, MARKER_UNSAMPLED);
	for (size_t i = 0; i < stack.depth; i++) {
		struct slice symbol = catalog_name(
			survey->cat, catalog_frame(survey->cat, stack.frames[i])->symbol);

		traits->is_on_condition |= (slice_search(symbol, SLICE("pthread_cond_")) ||
					    slice_search(symbol, SLICE("PerThreadSemWait"))) &&
					   !strcmp(name, WAIT_LOCK);
		traits->is_idle |= traits->is_for_others &&
				   (IS_AMONG(symbol.ptr, "_pin_memory_loop", "uv_cond_wait") ||
				    slice_search(symbol, SLICE(">::WaitForWork")));
		traits->is_idle |= IS_AMONG(symbol.ptr, "runtime.sysmon", "runtime.stopm") ||
				   slice_search(symbol, SLICE("autograd::ReadyQueue::pop"));
		traits->is_in_java_main |= IS_AMONG(symbol.ptr, "JavaMain");
		traits->is_for_work |= IS_AMONG(symbol.ptr, "accept", "accept4", "__libc_accept");
	}
	traits->is_idle |= is_in_cuda_thread(survey->cat, stack);
	traits->is_idle &= !traits->is_own;
	return *traits;
}

static struct thread_time *thread_of(struct survey *survey, const struct tally *tally)
{
	/* CPU time that is known only by process goes to its first thread. */
	struct thread_key key = { tally->key->host, tally->key->pid,
				  tally->key->tid == UNKNOWN ? tally->key->pid : tally->key->tid };
	uint32_t number = intern_add(&survey->keys, KEY_OF(key));
	struct thread_time *thread = vec_at(&survey->threads, number);

	thread->key = (const void *)intern_key(&survey->keys, number).ptr;
	return thread;
}

static bool is_wait(const struct survey *survey, const struct tally *tally)
{
	return catalog_event_kind(survey->cat, profile_tally_event(survey->profile, tally)) ==
	       EVENT_KIND_WAIT;
}

static bool is_cpu_time(const struct survey *survey, const struct tally *tally)
{
	return catalog_event_is_cpu_time(survey->cat, profile_tally_event(survey->profile, tally));
}

static void add_tally(struct survey *survey, const struct tally *tally)
{
	double weight_ns = (double)tally->weight;

	if (is_cpu_time(survey, tally)) {
		struct thread_time *thread = thread_of(survey, tally);

		thread->running_ns += weight_ns;
		survey->running_ns += weight_ns;
		thread->runs_own_code =
			thread->runs_own_code || has_own_code(survey, tally->key->stack);
		survey->busiest_ns = MAX(survey->busiest_ns, thread->running_ns);
	} else if (is_wait(survey, tally)) {
		struct thread_time *thread = thread_of(survey, tally);
		struct wait_traits traits = traits_of(survey, tally->key->stack);

		thread->waiting_ns += weight_ns;
		thread->runnable_ns += traits.is_runnable * weight_ns;
		thread->sleep_ns += traits.is_sleep * weight_ns;
		thread->transfer_ns += (traits.is_transfer && !traits.is_for_work) * weight_ns;
		thread->runs_own_code |= traits.is_own;
		thread->is_java_main |= traits.is_in_java_main;
		thread->for_others_ns += traits.is_for_others * weight_ns;
		thread->on_condition_ns += (traits.is_on_condition || traits.is_idle) * weight_ns;
		/* A library's timer or watchdog sleeps, and its server listens. */
		if ((traits.is_for_work || !traits.is_own) && !traits.is_runnable &&
		    tally->weight / PARKED_WAIT_NS >= tally->count)
			thread->for_work_ns += weight_ns;
	}
}

static double wall_ns(const struct thread_time *thread)
{
	return thread->running_ns + thread->waiting_ns;
}

static bool is_busy(const struct survey *survey, const struct thread_time *thread)
{
	return thread->running_ns > BUSY_OF_WALL * wall_ns(thread) &&
	       thread->running_ns >= BUSY_OF_BUSIEST * survey->busiest_ns;
}

/* It sleeps for as long as the run takes, and meanwhile others work without a pause. */
static bool is_heartbeat(const struct survey *survey, const struct thread_time *thread)
{
	return thread->key->tid != thread->key->pid &&
	       thread->sleep_ns >= PARKED_OF_WALL * (wall_ns(thread) - thread->runnable_ns) &&
	       wall_ns(thread) >= LASTING_OF_RUN * survey->longest_ns &&
	       survey->running_ns >= SATURATED_OF_RUN * survey->longest_ns;
}

static bool is_parked(const struct survey *survey, const struct thread_time *thread)
{
	double most_ns = PARKED_OF_WALL * (wall_ns(thread) - thread->runnable_ns);

	return !is_busy(survey, thread) &&
	       (MAX(thread->on_condition_ns, thread->for_work_ns) >= most_ns ||
		is_heartbeat(survey, thread));
}

static struct thread_time *find_first_thread(const struct survey *survey)
{
	struct thread_time *first = NULL;
	double longest_ns = 0;

	vec_for_each(&survey->threads, thread)
		if (thread->key->tid == thread->key->pid)
			longest_ns = MAX(longest_ns, wall_ns(thread));
	vec_for_each(&survey->threads, thread)
		if (thread->key->tid == thread->key->pid &&
		    wall_ns(thread) >= SAME_LIFE * longest_ns &&
		    (!first || thread->key->pid < first->key->pid))
			first = thread;
	return first;
}

static bool waits_for_others(const struct thread_time *thread)
{
	return thread->for_others_ns >= wall_ns(thread) / 2;
}

/*
 * A shell script or Java's launcher only starts the program and waits for it. The main thread is
 * then the program's, if there is just one such.
 */
static struct thread_time *find_main_thread(const struct survey *survey)
{
	struct thread_time *first = find_first_thread(survey), *program = NULL;

	if (!first || first->runs_own_code || is_busy(survey, first) || !waits_for_others(first))
		return first;
	vec_for_each(&survey->threads, thread) {
		if (!thread->runs_own_code || wall_ns(thread) < survey->longest_ns / 2 ||
		    (thread->key->tid != thread->key->pid && !thread->is_java_main))
			continue;
		if (program)
			return first;
		program = thread;
	}
	return program ?: first;
}

static bool tells_the_story(const struct survey *survey, const struct thread_time *main_thread)
{
	return (main_thread->runs_own_code || is_busy(survey, main_thread)) &&
	       !is_parked(survey, main_thread) && !waits_for_others(main_thread);
}

/* Whether the chosen threads are at work for long enough to be what the run waits for. */
static bool chosen_fill_the_run(const struct survey *survey)
{
	double chosen_ns = 0;

	vec_for_each(&survey->threads, thread)
		chosen_ns += thread->matters * wall_ns(thread);
	return chosen_ns >= survey->longest_ns / 2;
}

/* Threads that read or download outside the user's code may be all that the main thread awaits. */
static void choose_awaited(struct survey *survey, const struct thread_time *main_thread)
{
	double others_ns = 0;

	vec_for_each(&survey->threads, thread)
		others_ns += (thread->matters && thread != main_thread) * wall_ns(thread);
	if (others_ns < survey->longest_ns / 2)
		vec_for_each(&survey->threads, thread)
			thread->matters |= thread->transfer_ns > wall_ns(thread) / 2;
}

static void choose_threads(struct survey *survey, struct thread_time *main_thread)
{
	bool follows_main = main_thread && tells_the_story(survey, main_thread);

	vec_for_each(&survey->threads, thread)
		thread->matters = follows_main ? thread == main_thread || is_busy(survey, thread)
					       : !is_parked(survey, thread);
	if (main_thread && waits_for_others(main_thread))
		choose_awaited(survey, main_thread);
	/* An installed program that sleeps or downloads looks parked, until nothing is left. */
	if (!chosen_fill_the_run(survey))
		vec_for_each(&survey->threads, thread)
			thread->matters |= !waits_for_others(thread) &&
					   (thread->key->tid == thread->key->pid || !main_thread);
	if (main_thread)
		main_thread->matters |=
			!chosen_fill_the_run(survey) ||
			(main_thread->runs_own_code && waits_for_others(main_thread));
	else if (!chosen_fill_the_run(survey))
		vec_for_each(&survey->threads, thread)
			thread->matters = true;
}

/* A worker that runs the user's tasks is parked while it waits in its pool's own code. */
static bool is_between_tasks(const struct thread_time *thread,
			     const struct thread_time *main_thread, struct wait_traits traits)
{
	return thread != main_thread &&
	       (traits.is_idle ||
		(thread->runs_own_code && !traits.is_own && traits.is_for_others));
}

static void add_reason(struct waiting *waiting, name_id name, uint64_t weight_ns)
{
	waiting->waiting_ns = number_add(waiting->waiting_ns, weight_ns);
	vec_for_each(&waiting->reasons, reason) {
		if (reason->name == name) {
			reason->weight_ns = number_add(reason->weight_ns, weight_ns);
			return;
		}
	}
	vec_push(&waiting->reasons, (struct wait_reason){ name, weight_ns });
}

static int heaviest_first(const void *left, const void *right)
{
	const struct wait_reason *a = left, *b = right;

	return COMPARE(b->weight_ns, a->weight_ns) ?: COMPARE(a->name, b->name);
}

static void say_whose(struct waiting *waiting, bool has_main, bool has_busy)
{
	size_t others = waiting->thread_count - has_main;

	if (!others)
		snprintf(waiting->whose, sizeof(waiting->whose), "the main thread");
	else if (has_main)
		snprintf(waiting->whose, sizeof(waiting->whose), "the main thread and %zu other%s",
			 others, others == 1 ? "" : "s");
	else if (!has_busy)
		snprintf(waiting->whose, sizeof(waiting->whose), "%zu thread%s", others,
			 others == 1 ? "" : "s");
	else if (others == 1)
		snprintf(waiting->whose, sizeof(waiting->whose), "the busy thread");
	else
		snprintf(waiting->whose, sizeof(waiting->whose), "the %zu busy threads", others);
}

static void count_tally(struct waiting *waiting, struct survey *survey, const struct tally *tally,
			const struct thread_time *main_thread)
{
	if (is_cpu_time(survey, tally) && thread_of(survey, tally)->matters)
		waiting->running_ns = number_add(waiting->running_ns, tally->weight);
	if (!is_wait(survey, tally))
		return;

	const struct thread_time *thread = thread_of(survey, tally);
	struct wait_traits traits = traits_of(survey, tally->key->stack);
	enum wait_role *role = vec_at(&waiting->roles, (size_t)(tally - waiting->tallies));

	if (is_between_tasks(thread, main_thread, traits) ||
	    (!thread->matters && is_parked(survey, thread))) {
		*role = ROLE_PARKED;
		waiting->parked_ns = number_add(waiting->parked_ns, tally->weight);
	} else if (thread->matters) {
		*role = ROLE_COUNTED;
		add_reason(waiting, traits.reason, tally->weight);
	} else if (traits.is_own && !traits.is_for_others &&
		   wall_ns(thread) < LASTING_OF_RUN * survey->longest_ns) {
		*role = ROLE_ERRAND;
	}
}

static uint64_t joining_ns(const struct waiting *waiting, const struct thread_time *main_thread)
{
	if (!main_thread || !main_thread->matters || !waits_for_others(main_thread))
		return 0;

	double others_ns =
		(double)waiting->running_ns + (double)waiting->waiting_ns - wall_ns(main_thread);

	return (uint64_t)MIN(MAX(MIN(main_thread->for_others_ns, others_ns), 0), 0x1p63);
}

/* The share of the run for which one thread ran, if the others' waits are mostly for such a one. */
static double saturation(const struct survey *survey, const struct waiting *waiting)
{
	double for_others_ns = 0, busiest = 0;

	vec_for_each(&survey->threads, thread) {
		double share = thread->running_ns / survey->longest_ns;

		if (!thread->matters)
			continue;
		for_others_ns += thread->for_others_ns;
		if (share + thread->runnable_ns / survey->longest_ns >= SATURATED_OF_RUN)
			busiest = MAX(busiest, share);
	}
	return for_others_ns > (double)waiting->waiting_ns / 2 ? busiest : 0;
}

static bool has_waits(const struct survey *survey)
{
	vec_for_each(&survey->profile->tallies, tally)
		if (is_wait(survey, tally))
			return true;
	return false;
}

void waiting_build(struct waiting *waiting, const struct profile *profile, struct own *own)
{
	SCOPED(survey) survey = { .profile = profile, .cat = profile->sink.cat, .own = own };

	*waiting = (struct waiting){ .tallies = profile->tallies.items };
	if (!has_waits(&survey))
		return;
	vec_for_each(&profile->tallies, tally)
		add_tally(&survey, tally);
	vec_for_each(&survey.threads, thread)
		survey.longest_ns = MAX(survey.longest_ns, wall_ns(thread));

	struct thread_time *main_thread = find_main_thread(&survey);
	bool has_busy = false;

	choose_threads(&survey, main_thread);
	vec_for_each(&profile->tallies, tally)
		count_tally(waiting, &survey, tally, main_thread);
	vec_for_each(&survey.threads, thread) {
		waiting->thread_count += thread->matters;
		has_busy |= thread->matters && thread->running_ns > survey.longest_ns / 100;
	}
	waiting->joining_ns = MIN(joining_ns(waiting, main_thread), waiting->waiting_ns);
	waiting->saturation = saturation(&survey, waiting);
	vec_sort(&waiting->reasons, heaviest_first);
	say_whose(waiting, main_thread && main_thread->matters, has_busy);
}

static enum wait_role role_of(const struct waiting *waiting, const struct tally *tally)
{
	size_t index = (size_t)(tally - waiting->tallies);

	return index < waiting->roles.len ? waiting->roles.items[index] : ROLE_NONE;
}

bool waiting_counts(const struct waiting *waiting, const struct tally *tally)
{
	return role_of(waiting, tally) == ROLE_COUNTED;
}

bool waiting_is_comparable(const struct waiting *waiting, const struct tally *tally)
{
	return waiting_counts(waiting, tally) || role_of(waiting, tally) == ROLE_ERRAND;
}

static bool is_not_parked(const struct tally *tally, void *waiting)
{
	return role_of(waiting, tally) != ROLE_PARKED;
}

uint64_t waiting_drop_parked(struct profile *profile, struct own *own)
{
	SCOPED(waiting) waiting = { 0 };

	waiting_build(&waiting, profile, own);
	if (waiting.parked_ns)
		profile_filter(profile, is_not_parked, &waiting);
	return waiting.parked_ns;
}
