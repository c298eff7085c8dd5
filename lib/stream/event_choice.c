#include "stream/event_choice.h"

#include <inttypes.h>

#include "base/diag.h"
#include "base/number.h"
#include "stream/sink.h"

/* How long after its last sample in a process an event is taken to be still sampling it. */
#define SAMPLING_REACH_NS NS_PER_SECOND

/* The events that last sampled a process, in user mode and in the kernel. */
struct sampled_by {
	struct {
		event_id event;
		int64_t last_ns;
	} levels[2];
};

struct event_tally {
	uint64_t samples;
	bool seen, chosen;
	event_id view;
	bool has_chosen_twin; /* another chosen event has its quantity */
	bool is_named_apart;  /* from those: by "all", or by a name that means none of them */
};

void duplicates_fini(struct duplicates *duplicates)
{
	intern_fini(&duplicates->keys);
	vec_fini(&duplicates->by_key);
}

static bool is_in_kernel(const struct catalog *cat, const struct sample *sample)
{
	const struct event *event = catalog_event(cat, sample->event);
	struct stack stack = catalog_stack(cat, sample->stack);

	if (event->levels != LEVELS_ALL)
		return event->levels == LEVELS_KERNEL;
	return stack.depth &&
	       (catalog_frame(cat, stack.frames[stack.depth - 1])->flags & FRAME_KERNEL);
}

static bool is_within_reach(int64_t a_ns, int64_t b_ns)
{
	return a_ns == UNKNOWN || b_ns == UNKNOWN ||
	       (uint64_t)MAX(a_ns, b_ns) - (uint64_t)MIN(a_ns, b_ns) <= SAMPLING_REACH_NS;
}

bool duplicates_check(struct duplicates *duplicates, const struct catalog *cat,
		      const struct record *rec)
{
	const struct sample *sample = &rec->sample;
	const struct event *event = catalog_event(cat, sample->event);

	if (event->kind != EVENT_KIND_CPU && event->kind != EVENT_KIND_OTHER)
		return false;

	/* perf script prints only the tid unless it is asked for the pid. */
	const uint32_t key[] = { (uint32_t)(sample->pid == UNKNOWN ? sample->tid : sample->pid),
				 rec->origin, event->quantity, event->unit, event->pmu };
	struct sampled_by *by =
		vec_at(&duplicates->by_key, intern_add(&duplicates->keys, KEY_OF(key)));
	bool is_taken[2];

	for (int in_kernel = 0; in_kernel < 2; in_kernel++) {
		event_id other = by->levels[in_kernel].event;

		is_taken[in_kernel] =
			other && other != sample->event &&
			is_within_reach(by->levels[in_kernel].last_ns, sample->time_ns);
		if (!is_taken[in_kernel] &&
		    event->levels != (in_kernel ? LEVELS_USER : LEVELS_KERNEL)) {
			by->levels[in_kernel].event = sample->event;
			by->levels[in_kernel].last_ns = sample->time_ns;
		}
	}
	return (is_taken[false] || is_taken[true]) && is_taken[is_in_kernel(cat, sample)];
}

void event_choice_fini(struct event_choice *choice)
{
	vec_fini(&choice->tallies);
	vec_fini(&choice->order);
	duplicates_fini(&choice->duplicates);
}

series_id event_choice_add(struct event_choice *choice, const struct catalog *cat,
			   const struct record *sample)
{
	event_id event = sample->sample.event;
	struct event_tally *tally = vec_at(&choice->tallies, event);

	if (unlikely(!tally->seen))
		vec_push(&choice->order, event);
	tally->seen = true;
	tally->samples += sample->sample.count;
	return 2 * event +
	       (!choice->is_literal && duplicates_check(&choice->duplicates, cat, sample));
}

event_id event_choice_view(const struct event_choice *choice, series_id series)
{
	const struct event_tally *tally = &choice->tallies.items[series / 2];
	bool is_duplicate = series % 2 && !(choice->obeys_names && tally->is_named_apart);

	return tally->chosen && !(is_duplicate && tally->has_chosen_twin) ? tally->view : NO_VIEW;
}

static bool is_named(const struct catalog *cat, event_id event, const char *name)
{
	return slice_equal(catalog_event_name(cat, event), slice_of(name));
}

static bool is_wall_time(const struct catalog *cat, event_id event)
{
	enum event_kind kind = catalog_event_kind(cat, event);

	return (kind == EVENT_KIND_CPU || kind == EVENT_KIND_WAIT) &&
	       catalog_event_is_time(cat, event);
}

bool event_is_named_like(const struct catalog *cat, event_id event, const char *name)
{
	struct slice full = catalog_event_name(cat, event), wanted = slice_of(name);
	struct event_name parts = event_name_split(full);

	return slice_equal(full, wanted) || slice_equal(parts.event, wanted) ||
	       (parts.pmu.len && slice_equal(parts.pmu, wanted)) ||
	       !strcmp(event_kind_word(catalog_event_kind(cat, event)), name) ||
	       (!strcmp(name, EVENT_WALL) && is_wall_time(cat, event));
}

static bool is_meant_by(const struct event_choice *choice, const struct catalog *cat,
			event_id event, const char *name)
{
	if (!strcmp(name, "all"))
		return true;
	vec_for_each(&choice->order, other)
		if (is_named(cat, *other, name))
			return is_named(cat, event, name);
	return event_is_named_like(cat, event, name);
}

/* Runs that were printed with and without periods give one quantity two units. */
static bool measure_alike(const struct catalog *cat, event_id a, event_id b, bool by_count)
{
	const struct event *one = catalog_event(cat, a), *other = catalog_event(cat, b);

	return one->quantity == other->quantity && one->kind == other->kind &&
	       (by_count || one->unit == other->unit);
}

bool events_measure_alike(const struct catalog *cat, event_id a, event_id b)
{
	return measure_alike(cat, a, b, false);
}

static uint64_t parts_in_one(const struct catalog *cat, event_id event)
{
	struct slice unit = catalog_event_unit(cat, event);

	if (slice_equal(unit, SLICE(UNIT_BILLIONTHS)))
		return 1000000000;
	return slice_equal(unit, SLICE(UNIT_MILLIONTHS)) ? 1000000
							 : slice_equal(unit, SLICE(UNIT_COUNT));
}

uint64_t event_parts_in(const struct catalog *cat, event_id coarse, event_id fine)
{
	uint64_t few = parts_in_one(cat, coarse), many = parts_in_one(cat, fine);

	return few && many > few && measure_alike(cat, coarse, fine, true) ? many / few : 0;
}

static bool converts(const struct event_choice *choice, const struct catalog *cat, event_id a,
		     event_id b)
{
	return choice->converts_units && (event_parts_in(cat, a, b) || event_parts_in(cat, b, a));
}

/* What a profile is first of all about: CPU or GPU time, or else what perf was asked to count. */
static event_id leading_event(const struct event_choice *choice, const struct catalog *cat)
{
	if (choice->is_literal)
		return choice->order.items[0];
	vec_for_each(&choice->order, event)
		if (catalog_event_kind(cat, *event) <= EVENT_KIND_GPU)
			return *event;
	vec_for_each(&choice->order, event)
		if (catalog_event_kind(cat, *event) == EVENT_KIND_OTHER)
			return *event;
	return choice->order.items[0];
}

static void choose_alike(struct event_choice *choice, const struct catalog *cat, event_id like,
			 bool by_count)
{
	vec_for_each(&choice->order, event)
		if ((measure_alike(cat, *event, like, by_count) ||
		     converts(choice, cat, *event, like)) &&
		    (!choice->is_literal ||
		     catalog_event(cat, *event)->name == catalog_event(cat, like)->name))
			choice->tallies.items[*event].chosen = true;
}

static void choose_default(struct event_choice *choice, const struct catalog *cat, bool by_count)
{
	event_id lead = leading_event(choice, cat);
	bool leads_on_gpu = catalog_event_kind(cat, lead) == EVENT_KIND_GPU;

	choose_alike(choice, cat, lead, by_count);
	vec_for_each(&choice->order, other) {
		if (leads_on_gpu ? catalog_event_is_cpu_time(cat, *other)
				 : catalog_event_is_cpu_time(cat, lead) &&
					   catalog_event_kind(cat, *other) == EVENT_KIND_GPU) {
			choose_alike(choice, cat, *other, by_count);
			return;
		}
	}
}

static void assign_view(struct event_choice *choice, struct catalog *cat, event_id event,
			bool wants_wall)
{
	struct event_tally *tally = &choice->tallies.items[event];
	const struct event *own = catalog_event(cat, event);
	event_id finest = event;

	vec_for_each(&choice->order, other) {
		if (*other == event || !choice->tallies.items[*other].chosen)
			continue;
		tally->has_chosen_twin |= events_measure_alike(cat, event, *other);
		if (choice->converts_units && event_parts_in(cat, finest, *other))
			finest = *other;
	}
	if (finest != event)
		tally->view = finest;
	else if (wants_wall && is_wall_time(cat, event))
		tally->view = catalog_add_event(cat, SLICE(EVENT_WALL), SLICE(UNIT_NS));
	else if (tally->has_chosen_twin)
		tally->view = catalog_add_event_of_kind(cat, catalog_name(cat, own->quantity),
							catalog_name(cat, own->unit), own->kind);
	else
		tally->view = event;
}

static bool check_units(const struct event_choice *choice, const struct catalog *cat,
			struct error *err)
{
	const event_id *first = NULL;

	vec_for_each(&choice->order, event) {
		if (!choice->tallies.items[*event].chosen)
			continue;
		if (!first)
			first = event;
		if (catalog_event(cat, *event)->unit != catalog_event(cat, *first)->unit &&
		    !converts(choice, cat, *event, *first))
			return error_set(err,
					 "cannot add %s (%s) to %s (%s): their units differ; "
					 "choose one with --event, or weigh by --count",
					 catalog_event_name(cat, *event).ptr,
					 catalog_event_unit(cat, *event).ptr,
					 catalog_event_name(cat, *first).ptr,
					 catalog_event_unit(cat, *first).ptr);
	}
	return true;
}

static void choose_named(struct event_choice *choice, const struct catalog *cat, const char *name)
{
	vec_for_each(&choice->order, event) {
		struct event_tally *tally = &choice->tallies.items[*event];

		if (!is_meant_by(choice, cat, *event, name))
			continue;
		tally->chosen = tally->is_named_apart = true;
		vec_for_each(&choice->order, other)
			if (*other != *event && strcmp(name, "all") &&
			    events_measure_alike(cat, *event, *other) &&
			    is_meant_by(choice, cat, *other, name))
				tally->is_named_apart = false;
	}
}

bool event_choice_settle(struct event_choice *choice, struct catalog *cat,
			 const struct cli_words *names, bool by_count, struct error *err)
{
	bool wants_wall = false;

	if (!names->len && choice->order.len)
		choose_default(choice, cat, by_count);
	vec_for_each(names, name) {
		wants_wall |= !strcmp(*name, EVENT_WALL);
		choose_named(choice, cat, *name);
	}
	vec_for_each(&choice->order, event)
		assign_view(choice, cat, *event, wants_wall);
	return by_count || check_units(choice, cat, err);
}

uint64_t event_choice_scale(const struct event_choice *choice, const struct catalog *cat,
			    series_id series)
{
	return event_parts_in(cat, series / 2, choice->tallies.items[series / 2].view) ?: 1;
}

/* Appends "cycles (12 samples), ..." for the events that were, or were not, @chosen. */
static void list_events(const struct event_choice *choice, const struct catalog *cat, bool chosen,
			struct buf *to)
{
	vec_for_each(&choice->order, event) {
		const struct event_tally *tally = &choice->tallies.items[*event];
		struct slice name = catalog_event_name(cat, *event);

		if (tally->chosen == chosen)
			buf_printf(to, "%s%s (%" PRIu64 " sample%s)", to->len ? ", " : "",
				   name.len ? name.ptr : "an unnamed event", tally->samples,
				   tally->samples == 1 ? "" : "s");
	}
}

static bool matches_any(const struct event_choice *choice, const struct catalog *cat,
			const char *name)
{
	vec_for_each(&choice->order, event)
		if (is_meant_by(choice, cat, *event, name))
			return true;
	return false;
}

/* What perfrec records beside CPU and GPU time is in nearly every profile, and is no news. */
static bool left_out_surprise(const struct event_choice *choice, const struct catalog *cat)
{
	vec_for_each(&choice->order, event) {
		enum event_kind kind = catalog_event_kind(cat, *event);
		struct slice name = catalog_event_name(cat, *event);
		bool is_routine =
			slice_equal(name, SLICE(EVENT_WAIT)) ||
			(kind != EVENT_KIND_GPU_IDLE && slice_starts_with(name, SLICE("gpu-")));
		bool is_in_summary = kind != EVENT_KIND_CPU && kind != EVENT_KIND_OTHER;

		if (!choice->tallies.items[*event].chosen && !is_routine &&
		    !(is_in_summary && sink_is_quiet("note")))
			return true;
	}
	return false;
}

void event_choice_explain(const struct event_choice *choice, const struct catalog *cat,
			  const struct cli_words *names)
{
	SCOPED(buf) kept = { 0 };
	SCOPED(buf) left = { 0 };

	list_events(choice, cat, true, &kept);
	list_events(choice, cat, false, &left);
	if (!names->len && left_out_surprise(choice, cat))
		diag_print("showing %s; left out %s; choose with --event", buf_string(&kept),
			   buf_string(&left));
	vec_for_each(names, name)
		if (choice->order.len && !matches_any(choice, cat, *name))
			diag_print("no event is named %s; the input has %s%s%s", *name,
				   buf_string(&kept), kept.len && left.len ? ", " : "",
				   buf_string(&left));
}
