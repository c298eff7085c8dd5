#include "view/hotspots.h"

#include "base/number.h"
#include "stream/wait_reason.h"
#include "view/event_words.h"
#include "view/finder.h"

/* Of a chain of calls. */
#define MOST_CALLS 6
#define MOST_CHARACTERS 68

struct builder {
	struct hotspots *hotspots;
	const struct view *view;
	event_id event;
	bool leads_with_own_code;
	struct map by_place;	     /* one more than the index, or 0 */
	struct map callees, reasons; /* the weight, by index and name */
};

static void builder_fini(struct builder *builder)
{
	map_fini(&builder->by_place);
	map_fini(&builder->callees);
	map_fini(&builder->reasons);
}

void hotspots_fini(struct hotspots *hotspots)
{
	vec_fini(&hotspots->list);
}

bool ends_in_wait(const struct catalog *cat, struct stack stack)
{
	static const char *const reasons[] = {
		WAIT_SLEEP,	 WAIT_LOCK,	WAIT_GIL,      WAIT_DISK,
		WAIT_NETWORK,	 WAIT_PIPE,	WAIT_TERMINAL, WAIT_CHILD,
		WAIT_GPU,	 WAIT_RUNNABLE, WAIT_POLL,     WAIT_SIGNAL,
		WAIT_PAGE_FAULT, WAIT_STOPPED,	WAIT_OTHER,    "[waiting for this launch]"
	};
	struct slice marker = leaf_marker(cat, stack);

	for (size_t i = 0; marker.len && i < ARRAY_LEN(reasons); i++)
		if (slice_equal(marker, slice_of(reasons[i])))
			return true;
	return false;
}

/* "... > ProcSleep > WaitLatch": the innermost named calls that are not the system's. Or 0. */
static name_id last_calls(const struct view *view, struct stack stack)
{
	name_id calls[MOST_CALLS];
	size_t count = 0, characters = 0;
	SCOPED(buf) text = { 0 };

	for (size_t i = stack.depth; i--;) {
		name_id name = view_function(view, stack.frames[i])->name;

		if (own_frame_owner(view->own, stack.frames[i]) == OWNER_SYSTEM ||
		    catalog_name(view->cat, name).ptr[0] == '[' ||
		    (count && calls[count - 1] == name))
			continue;
		characters += catalog_name(view->cat, name).len + strlen(" > ");
		if (count == MOST_CALLS || (count && characters > MOST_CHARACTERS)) {
			buf_add(&text, SLICE("... > "));
			break;
		}
		calls[count++] = name;
	}
	while (count--) {
		buf_add(&text, catalog_name(view->cat, calls[count]));
		buf_add(&text, count ? SLICE(" > ") : SLICE(""));
	}
	return catalog_add_name(view->cat, buf_slice(&text));
}

/* @stack has none of the user's code, and no reason at its end. */
static name_id unowned_place(const struct builder *builder, struct stack stack)
{
	const struct view *view = builder->view;
	enum event_kind kind = catalog_event_kind(view->cat, builder->event);
	bool is_work = event_is_sampled(view->cat, builder->event) || kind == EVENT_KIND_GPU ||
		       kind == EVENT_KIND_ENERGY;

	if (is_work && builder->leads_with_own_code)
		return starts_with_marker(view->cat, stack)
			       ? view_function(view, stack.frames[0])->name
			       : catalog_add_string(view->cat, NO_OWN_CODE);
	if (is_work)
		return view_function(view, stack.frames[stack.depth - 1])->name;

	size_t depth = own_depth(view->own, stack, OWNER_LIBRARY) ?: stack.depth;

	return last_calls(view, stack) ?: view_function(view, stack.frames[depth - 1])->name;
}

static void add_weight(struct map *weights, size_t index, name_id name, uint64_t weight)
{
	uint64_t *sum = map_put(weights, map_key((uint32_t)index, name));

	*sum = number_add(*sum, weight);
}

/* For GPU work that is the kernel, and otherwise what the user's code called. */
static name_id callee_of(const struct view *view, struct stack stack)
{
	frame_id leaf = stack.frames[stack.depth - 1];
	size_t called = own_callee(view->own, stack);

	if (catalog_frame(view->cat, leaf)->flags & FRAME_GPU)
		return view_function(view, leaf)->name;
	if (called == stack.depth || !view_site(view, stack.frames[called])->symbol)
		return 0;
	return view_function(view, stack.frames[called])->name;
}

static void add_tally(struct builder *builder, const struct tally *tally)
{
	const struct view *view = builder->view;
	struct stack stack = frames_of(view->cat, tally->key->stack);
	name_id reason = 0;

	if (stack.depth > 1 && ends_in_wait(view->cat, stack))
		reason = view_function(view, stack.frames[--stack.depth])->name;

	size_t depth = builder->leads_with_own_code ? own_depth(view->own, stack, OWNER_USER) : 0;
	name_id place = depth ? view_line_name(view, stack.frames[depth - 1])
			      : unowned_place(builder, stack);
	uint64_t *known = map_put(&builder->by_place, place);

	if (!*known)
		*known = builder->hotspots->list.len + 1;

	struct hotspot *hotspot = vec_at(&builder->hotspots->list, *known - 1);

	hotspot->place = place;
	hotspot->count = number_add(hotspot->count, tally->count);
	hotspot->weight = number_add(hotspot->weight, tally->weight);
	builder->hotspots->weight = number_add(builder->hotspots->weight, tally->weight);
	add_weight(&builder->reasons, *known - 1, reason, tally->weight);
	if (!depth)
		return;
	hotspot->site = view_site(view, stack.frames[depth - 1]);
	add_weight(&builder->callees, *known - 1, callee_of(view, stack), tally->weight);
}

/* A callee or a reason is named if it has over half of the weight. */
static void name_majorities(struct hotspots *hotspots, const struct map *weights, bool are_reasons)
{
	size_t position = 0;

	for (const struct map_entry *entry; (entry = map_next(weights, &position));) {
		struct hotspot *hotspot = &hotspots->list.items[entry->key >> 32];

		if (entry->value <= hotspot->weight / 2)
			continue;
		*(are_reasons ? &hotspot->reason : &hotspot->callee) = (name_id)entry->key;
		*(are_reasons ? &hotspot->reason_weight : &hotspot->callee_weight) = entry->value;
	}
}

static int compare_hotspots(const void *left, const void *right, void *cat)
{
	const struct hotspot *a = left, *b = right;

	return COMPARE(b->weight, a->weight)
		       ?: slice_compare(catalog_name(cat, a->place), catalog_name(cat, b->place));
}

void hotspots_build(struct hotspots *hotspots, const struct view *view, event_id event,
		    struct tally_filter filter)
{
	SCOPED(builder) builder = { .hotspots = hotspots, .view = view, .event = event };

	builder.leads_with_own_code = filter.accepts || !event_is_sampled(view->cat, event)
					      ? view_own_weight(view, event)
					      : view_leads_with_own_code(view, event);
	vec_for_each(&view->profile->tallies, tally)
		if (tally->key->event == event && tally->weight &&
		    (!filter.accepts || filter.accepts(tally, filter.context)))
			add_tally(&builder, tally);
	name_majorities(hotspots, &builder.callees, false);
	name_majorities(hotspots, &builder.reasons, true);
	if (hotspots->list.len)
		qsort_r(hotspots->list.items, hotspots->list.len, sizeof(struct hotspot),
			compare_hotspots, view->cat);
}
