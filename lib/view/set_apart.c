/* set_apart.c - the summary's lines on start-up and the exit, which startup.c has found. */
#include "base/number.h"
#include "stream/wait_reason.h"
#include "view/amount.h"
#include "view/sections.h"

struct opening {
	const struct view *view;
	uint32_t end_ms;
	int64_t starter; /* see find_starter() */
};

static bool is_in_startup(const struct tally *tally, void *context)
{
	const struct opening *opening = context;
	struct stack stack = catalog_stack(opening->view->cat, tally->key->stack);

	return tally->key->slot_ms < opening->end_ms &&
	       !slice_equal(leaf_marker(opening->view->cat, stack), SLICE(WAIT_RUNNABLE));
}

/* The thread that ran most in start-up. Workers that wait for it to finish do not hold it up. */
static int64_t find_starter(struct opening *opening, event_id cpu)
{
	SCOPED(map) weights = { 0 };
	int64_t starter = UNKNOWN;
	uint64_t most = 0;

	vec_for_each(&opening->view->profile->tallies, tally) {
		if (tally->key->event != cpu || !is_in_startup(tally, opening))
			continue;

		uint64_t *weight = map_put(&weights, (uint64_t)tally->key->tid);

		*weight = number_add(*weight, tally->weight);
		starter = *weight > most ? tally->key->tid : starter;
		most = MAX(most, *weight);
	}
	return starter;
}

static bool is_of_starter(const struct tally *tally, void *context)
{
	const struct opening *opening = context;

	return tally->key->tid == opening->starter && is_in_startup(tally, context);
}

/* The costliest line of start-up, whether it ran or waited. */
static void print_startup_row(const struct sections *sections)
{
	const struct view *view = sections->view;
	struct opening opening = { view, sections->startup.from_ms, UNKNOWN };
	event_id cpu = profile_event_of_kind(view->profile, EVENT_KIND_CPU);
	event_id wait = profile_event_of_kind(view->profile, EVENT_KIND_WAIT);
	SCOPED(hotspots) running = { 0 };
	SCOPED(hotspots) waiting = { 0 };

	if (cpu == NO_VIEW)
		return;
	hotspots_build(&running, view, cpu, (struct tally_filter){ is_in_startup, &opening });
	opening.starter = find_starter(&opening, cpu);
	if (wait != NO_VIEW)
		hotspots_build(&waiting, view, wait,
			       (struct tally_filter){ is_of_starter, &opening });
	vec_for_each(&waiting.list, hotspot) {
		if (hotspot->site &&
		    (!running.list.len || hotspot->weight > running.list.items[0].weight)) {
			/* A wait that began before the recording can be longer than start-up. */
			uint64_t whole = sections->startup.length_ns;

			sections_print_row(sections, hotspot, wait,
					   hotspot->weight > whole ? waiting.weight : whole,
					   sections->options->source);
			return;
		}
	}
	if (running.list.len)
		sections_print_row(sections, running.list.items, cpu, running.weight,
				   sections->options->source);
}

static void describe_startup(const struct sections *sections)
{
	const struct startup *startup = &sections->startup;
	AUTO_FREE char *command =
		xasprintf("top --by own-line --to +%.10g", startup->from_ms / 1e3);
	SCOPED(buf) parts = { 0 };

	if (startup->importing)
		buf_printf(&parts, "; imports are %s of its CPU time",
			   amount_share(startup->importing, startup->cpu).text);
	if (startup->compiling)
		buf_printf(&parts,
			   parts.len ? ", compilation %s" : "; compilation is %s of its CPU time",
			   amount_share(startup->compiling, startup->cpu).text);
	sections_say(sections, "Start-up%s, set apart: the first %s%s",
		     startup->has_warm_up ? " and warm-up" : "",
		     amount_time(startup->length_ns).text, buf_string(&parts));
	if (startup->length_ns > startup->steady_ns || startup->importing < startup->cpu / 2)
		print_startup_row(sections);
	sections_suggest(sections, command, NULL, false);
}

static void describe_exit(const struct sections *sections)
{
	AUTO_FREE char *command = xasprintf("top --from +%.10g", sections->startup.to_ms / 1e3);

	sections_say(sections, "Exit, set apart: the last %s",
		     amount_time(sections->startup.exit_ns).text);
	sections_suggest(sections, command, NULL, false);
}

void sections_print_set_apart(const struct sections *sections)
{
	if (sections->startup.from_ms)
		describe_startup(sections);
	if (sections->startup.to_ms != NO_SLOT)
		describe_exit(sections);
}
