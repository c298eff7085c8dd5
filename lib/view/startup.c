#include "view/startup.h"

#include <fnmatch.h>

#include "base/number.h"
#include "stream/wait_reason.h"
#include "view/amount.h"

/* An end of the run is set apart only if it, and what is left, are large enough. */
#define SHORTEST_END_NS (100 * NS_PER_MS)
#define LEAST_END_SHARE 0.05
#define LEAST_STEADY_SHARE 0.1 /* for a run with no loop on the GPU */

/* How much the threads that libraries start count, beside the user's. They often spin at first. */
#define LIBRARY_THREAD_WEIGHT 0.05

/* The loop's weight that must have been seen, and how much other GPU work may come before. */
#define SEEN_OF_LOOP 0.99
#define MOST_BEFORE_LOOP 0.1
#define SHORTEST_LOOP_MS 50 /* a quick burst, such as of copies, is no loop */

enum chore { CHORE_UNTRIED, CHORE_NONE, CHORE_BOOT, CHORE_IMPORT, CHORE_COMPILE, CHORE_EXIT };

/* Shell patterns for a frame's source file, binary or name. */
static const struct {
	const char *pattern;
	enum chore chore;
} chores[] = {
	{ "Py_InitializeFromConfig", CHORE_BOOT },
	{ "JNI_CreateJavaVM", CHORE_BOOT },
	{ "node::InitializeOncePerProcess*", CHORE_BOOT },
	{ "node:internal/process/pre_execution", CHORE_BOOT },
	{ "<frozen importlib*", CHORE_IMPORT },
	{ "*ClassLoader.loadClass", CHORE_IMPORT },
	{ "*/kernel_require.rb", CHORE_IMPORT },
	{ "node:internal/modules/*helpers", CHORE_IMPORT }, /* require() */
	{ "*/torch/_dynamo/convert_frame.py", CHORE_COMPILE },
	{ "*/torch/_inductor/compile_*", CHORE_COMPILE },
	{ "*/triton/compiler/*", CHORE_COMPILE },
	{ "*/jax/_src/compiler.py", CHORE_COMPILE },
	{ "*/numba/core/compiler.py", CHORE_COMPILE },
	{ "*/libnvrtc*", CHORE_COMPILE },
	{ "*/libnvidia-ptxjitcompiler*", CHORE_COMPILE },
	{ "Py_FinalizeEx", CHORE_EXIT },
	{ "_Py_Finalize", CHORE_EXIT },
	{ "__run_exit_handlers", CHORE_EXIT },
	{ "exit", CHORE_EXIT },
};

/* A weight at a slot of time. */
struct moment {
	uint32_t slot_ms;
	double weight;
};

struct moments {
	VEC(struct moment) list;
	double sum;
};

struct search {
	const struct view *view;
	VEC(uint8_t) by_site, by_stack; /* an enum chore */
};

static void moments_fini(struct moments *moments)
{
	vec_fini(&moments->list);
}

static void search_fini(struct search *search)
{
	vec_fini(&search->by_site);
	vec_fini(&search->by_stack);
}

static void add_moment(struct moments *moments, uint32_t slot_ms, double weight)
{
	vec_push(&moments->list, (struct moment){ slot_ms, weight });
	moments->sum += weight;
}

static int compare_moments(const void *left, const void *right)
{
	return COMPARE(((const struct moment *)left)->slot_ms,
		       ((const struct moment *)right)->slot_ms);
}

/* The slot in which the weight so far reaches @share of the sum. */
static uint32_t quantile_of(struct moments *moments, double share)
{
	double so_far = 0;

	vec_sort(&moments->list, compare_moments);
	vec_for_each(&moments->list, moment)
		if ((so_far += moment->weight) >= share * moments->sum)
			return moment->slot_ms;
	return NO_SLOT;
}

static bool is_timed(const struct tally *tally, event_id event)
{
	return tally->key->event == event && tally->key->slot_ms != NO_SLOT;
}

static enum chore chore_of_frame(struct search *search, frame_id frame)
{
	const struct view *view = search->view;
	const struct site *site = view_site(view, frame);
	uint8_t *known = vec_at(&search->by_site, functions_frame_site(view->functions, frame));

	if (*known)
		return (enum chore) * known;

	name_id names[] = { site->file, catalog_dso(view->cat, site->dso)->path, site->symbol };

	*known = CHORE_NONE;
	for (size_t i = 0; i < ARRAY_LEN(chores); i++)
		for (size_t j = 0; j < ARRAY_LEN(names); j++)
			if (!fnmatch(chores[i].pattern, catalog_name(view->cat, names[j]).ptr, 0) &&
			    own_frame_owner(view->own, frame) != OWNER_USER)
				*known = (uint8_t)chores[i].chore;
	return (enum chore) * known;
}

/* The outermost counts: what a compiler imports is compilation. */
static enum chore chore_of_stack(struct search *search, stack_id id)
{
	struct stack stack = catalog_stack(search->view->cat, id);
	uint8_t *known = vec_at(&search->by_stack, id);

	if (!*known) {
		*known = CHORE_NONE;
		for (size_t i = 0; i < stack.depth && *known == CHORE_NONE; i++)
			*known = (uint8_t)chore_of_frame(search, stack.frames[i]);
	}
	return (enum chore) * known;
}

/* Whether the user's own code chose to wait here, which is as much its work as running is. */
static bool is_own_wait(const struct view *view, const struct tally *tally)
{
	struct stack stack = catalog_stack(view->cat, tally->key->stack);

	return catalog_event_kind(view->cat, tally->key->event) == EVENT_KIND_WAIT &&
	       !slice_equal(leaf_marker(view->cat, stack), SLICE(WAIT_RUNNABLE)) &&
	       own_depth(view->own, stack, OWNER_USER);
}

/* Returns the last slot of start-up, or the first of the exit; or NO_SLOT. */
static uint32_t edge_of_chores(struct search *search, event_id cpu, bool of_exit)
{
	const struct view *view = search->view;
	bool has_own_code = view_own_weight(view, cpu);
	SCOPED(moments) moments = { 0 };
	double lead = 0, best = 0;
	uint32_t edge = NO_SLOT;

	vec_for_each(&view->profile->tallies, tally) {
		if (tally->key->slot_ms == NO_SLOT ||
		    (tally->key->event != cpu && !is_own_wait(view, tally)))
			continue;

		enum chore chore = chore_of_stack(search, tally->key->stack);
		struct stack stack = catalog_stack(view->cat, tally->key->stack);
		uint32_t order = of_exit ? ~tally->key->slot_ms : tally->key->slot_ms;
		double weight = (double)tally->weight;

		if (chore != CHORE_NONE && (chore == CHORE_EXIT) == of_exit)
			add_moment(&moments, order, weight);
		else if (!has_own_code || own_depth(view->own, stack, OWNER_USER))
			add_moment(&moments, order, -weight);
		else
			add_moment(&moments, order, -weight * LIBRARY_THREAD_WEIGHT);
	}
	vec_sort(&moments.list, compare_moments);
	for (size_t i = 0; i < moments.list.len; i++) {
		const struct moment *moment = &moments.list.items[i];

		lead += moment->weight;
		if (lead > best &&
		    (i + 1 == moments.list.len || moment[1].slot_ms != moment->slot_ms)) {
			best = lead;
			edge = of_exit ? ~moment->slot_ms : moment->slot_ms;
		}
	}
	return edge;
}

/* When one stack had GPU work. */
struct lifetime {
	uint32_t first_ms, last_ms;
	double weight;
};

/* Returns the slot in which the loop's first round ended, or NO_SLOT if there is no loop. */
static uint32_t end_of_warm_up(const struct view *view, event_id gpu)
{
	VEC(struct lifetime) by_stack = { 0 };
	SCOPED(moments) work = { 0 };
	SCOPED(moments) loop = { 0 };
	double before_loop = 0;

	vec_for_each(&view->profile->tallies, tally) {
		if (!is_timed(tally, gpu) || !tally->weight)
			continue;

		struct lifetime *life = vec_at(&by_stack, tally->key->stack);
		uint32_t slot_ms = tally->key->slot_ms;

		life->first_ms = life->weight > 0 ? MIN(life->first_ms, slot_ms) : slot_ms;
		life->last_ms = MAX(life->last_ms, slot_ms);
		life->weight += (double)tally->weight;
		add_moment(&work, slot_ms, (double)tally->weight);
	}

	uint32_t middle_ms = quantile_of(&work, 0.5);

	vec_for_each(&by_stack, life) {
		if (life->last_ms < middle_ms)
			before_loop += life->weight;
		else if (life->first_ms < middle_ms &&
			 life->last_ms - life->first_ms >= SHORTEST_LOOP_MS)
			add_moment(&loop, life->first_ms, life->weight);
	}
	vec_fini(&by_stack);
	if (loop.sum < work.sum / 2 || before_loop > MOST_BEFORE_LOOP * work.sum)
		return NO_SLOT;
	return quantile_of(&loop, SEEN_OF_LOOP);
}

static void weigh_chores(struct startup *startup, struct search *search, event_id cpu)
{
	vec_for_each(&search->view->profile->tallies, tally) {
		if (tally->key->event != cpu || tally->key->slot_ms >= startup->from_ms)
			continue;

		enum chore chore = chore_of_stack(search, tally->key->stack);

		startup->cpu = number_add(startup->cpu, tally->weight);
		if (chore == CHORE_IMPORT)
			startup->importing = number_add(startup->importing, tally->weight);
		if (chore == CHORE_COMPILE)
			startup->compiling = number_add(startup->compiling, tally->weight);
	}
}

/* How much of the run lies before a slot. Slots count from the range's start, not the earliest
 * sample. */
static uint64_t time_before(const struct profile *profile, uint32_t slot_ms)
{
	const struct time_range *range = &profile->range;
	struct interval all = profile_interval(profile);
	__int128 start_ns = (__int128)range->start_ns +
			    (range->start_offset_ns == UNKNOWN ? 0 : range->start_offset_ns);
	__int128 before_ns = start_ns + slot_ms * NS_PER_MS - all.first_ns;

	return (uint64_t)MIN(MAX(before_ns, 0), interval_ns(all));
}

static bool is_large_end(uint64_t end_ns, uint64_t run_ns)
{
	return end_ns >= SHORTEST_END_NS && fraction_of(end_ns, run_ns) >= LEAST_END_SHARE;
}

/* A total of a minute would fall on one side of an edge, and its idle time on the other. */
static bool has_coarse_times(const struct profile *profile)
{
	vec_for_each(&profile->places, place)
		if (place->looked_up && place->clock.grain_ns)
			return true;
	return false;
}

struct startup startup_find(const struct view *view)
{
	const struct profile *profile = view->profile;
	event_id cpu = profile_event_of_kind(profile, EVENT_KIND_CPU);
	uint64_t run_ns = interval_ns(profile_interval(profile));
	SCOPED(search) search = { .view = view };
	uint32_t warm_ms = end_of_warm_up(view, profile_event_of_kind(profile, EVENT_KIND_GPU));
	uint32_t last_ms = warm_ms == NO_SLOT ? edge_of_chores(&search, cpu, false) : warm_ms;
	uint32_t exit_ms = edge_of_chores(&search, cpu, true);
	struct startup whole = { .to_ms = NO_SLOT }, found = whole;

	if (has_coarse_times(profile))
		return whole;
	if (last_ms != NO_SLOT && is_large_end(time_before(profile, last_ms), run_ns)) {
		found.from_ms = profile_slot_after(profile, last_ms);
		found.length_ns = time_before(profile, found.from_ms);
		found.has_warm_up = warm_ms != NO_SLOT;
		weigh_chores(&found, &search, cpu);
	}
	if (exit_ms != NO_SLOT && is_large_end(run_ns - time_before(profile, exit_ms), run_ns)) {
		found.to_ms = exit_ms;
		found.exit_ns = run_ns - time_before(profile, exit_ms);
	}
	if (found.length_ns >= run_ns - found.exit_ns)
		return whole;
	found.steady_ns = run_ns - found.exit_ns - found.length_ns;
	return found.has_warm_up || fraction_of(found.steady_ns, run_ns) >= LEAST_STEADY_SHARE
		       ? found
		       : whole;
}
