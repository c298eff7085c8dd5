#include "view/ranking.h"

#include "base/map.h"
#include "base/number.h"
#include "view/amount.h"
#include "view/finder.h"
#include "view/module.h"

/* How much of a row's total must lead to code of a higher owner, or go to one callee, to prune it.
 */
#define LEADING 0.9
#define LEADING_IF_NATIVE 0.5 /* such as _start, which is above the start-up too */
#define PASSED_TO_CALLEE 0.98
#define MOST_KEPT 0.1 /* as its self weight */

#define NO_ROW UINT32_MAX

/* The rows that a frame counts in. */
struct frame_rows {
	bool is_known;
	uint32_t row, class_row;
};

/* Where a row's weight came from, and went. */
struct flow {
	const struct tally *last_counted, *last_led, *last_followed;
	uint64_t leading, to_one_callee, from_user;
};

struct ranker {
	struct ranking *ranking;
	const struct view *view;
	enum ranking_by by;
	struct map rows_by_name; /* one more than the row, or 0 */
	VEC(struct frame_rows) by_frame;
	VEC(struct flow) flows; /* by row */
	struct map calls;	/* the weight from one row to another */
};

static void ranker_fini(struct ranker *ranker)
{
	map_fini(&ranker->rows_by_name);
	vec_fini(&ranker->by_frame);
	vec_fini(&ranker->flows);
	map_fini(&ranker->calls);
}

const char *ranking_heading(enum ranking_by by)
{
	static const char *const headings[] = { "FUNCTION", "LINE", "BINARY",
						"FUNCTION", "LINE", "MODULE" };

	return headings[by];
}

static name_id row_name(const struct ranker *ranker, const struct site *site)
{
	struct functions *functions = ranker->view->functions;
	struct function function = functions->list.items[site->function];
	SCOPED(buf) text = { 0 };

	switch (ranker->by) {
	case RANK_LINES:
	case RANK_OWN_LINES:
		site_describe_fully(functions, site, &text);
		return catalog_add_name(functions->cat, buf_slice(&text));
	case RANK_BINARIES:
		buf_printf(&text, "[%s]", code_styles[function.kind].name);
		return catalog_dso(functions->cat, site->dso)->path
			       ?: catalog_add_name(functions->cat, buf_slice(&text));
	case RANK_MODULES:
		return module_of(functions, site);
	default:
		return function.name;
	}
}

static uint32_t row_named(struct ranker *ranker, name_id name, enum code_kind kind,
			  enum code_owner owner)
{
	/* A method that ran both interpreted and compiled is one row, and so is a mixed package. */
	enum code_kind family = kind == CODE_JIT ? CODE_RUNTIME : kind;
	uint64_t *number =
		map_put(&ranker->rows_by_name,
			map_key(name, ranker->by == RANK_MODULES || ranker->view->functions->by_name
					      ? 0
					      : family));

	if (!*number) {
		vec_push(&ranker->ranking->rows, (struct ranked){ .name = name, .kind = kind });
		vec_push(&ranker->flows, (struct flow){ 0 });
		*number = ranker->ranking->rows.len;
	}

	struct ranked *row = &ranker->ranking->rows.items[*number - 1];

	row->kind = MIN(row->kind, kind);
	row->owner = MAX(row->owner, owner);
	return (uint32_t)(*number - 1);
}

static struct frame_rows rows_of(struct ranker *ranker, frame_id frame)
{
	struct frame_rows *rows = vec_at(&ranker->by_frame, frame);

	if (likely(rows->is_known))
		return *rows;

	const struct site *site = view_site(ranker->view, frame);
	enum code_kind kind = ranker->view->functions->list.items[site->function].kind;
	enum code_owner owner = own_frame_owner(ranker->view->own, frame);
	name_id class =
		ranker->by == RANK_MODULES ? module_class_of(ranker->view->functions, site) : 0;

	*rows = (struct frame_rows){ true, NO_ROW, NO_ROW };
	if (owner == OWNER_USER || !ranks_own_code(ranker->by))
		rows->row = row_named(ranker, row_name(ranker, site), kind, owner);
	if (class)
		rows->class_row = row_named(ranker, class, kind, OWNER_USER);
	return *rows;
}

/* The row of a stack with none of the user's code: why its callers are missing, if it says so. */
static uint32_t unowned_row(struct ranker *ranker, struct stack stack)
{
	const struct view *view = ranker->view;
	name_id name = starts_with_marker(view->cat, stack)
			       ? catalog_frame(view->cat, stack.frames[0])->symbol
			       : catalog_add_string(view->cat, NO_OWN_CODE);

	return row_named(ranker, name, CODE_MARKER, OWNER_SYSTEM);
}

/* Whether a native library calls back into a script whose frames the stack does not have. */
static bool reenters_interpreter(const struct view *view, struct stack stack, size_t depth)
{
	if (view_function(view, stack.frames[depth - 1])->kind != CODE_NATIVE)
		return false;
	for (; depth < stack.depth; depth++) {
		struct slice name =
			catalog_name(view->cat, view_function(view, stack.frames[depth])->name);

		if (slice_equal(name, SLICE("rb_vm_exec")) ||
		    slice_equal(name, SLICE("_PyEval_EvalFrameDefault")))
			return true;
	}
	return false;
}

static uint32_t self_row(struct ranker *ranker, struct stack stack)
{
	size_t depth = stack.depth;

	if (ranks_own_code(ranker->by)) {
		depth = own_depth(ranker->view->own, stack, OWNER_USER);
		if (!depth)
			return unowned_row(ranker, stack);
	} else if (ranker->by == RANK_MODULES) {
		for (size_t i = stack.depth; i--;)
			if (rows_of(ranker, stack.frames[i]).class_row != NO_ROW)
				return rows_of(ranker, stack.frames[i]).class_row;
		depth = own_depth(ranker->view->own, stack, OWNER_LIBRARY) ?: depth;
		if (reenters_interpreter(ranker->view, stack, depth))
			depth = stack.depth;
	}
	return rows_of(ranker, stack.frames[depth - 1]).row;
}

/* Returns false if there is no such row, or if it has counted @tally already. */
static bool add_to_total(struct ranker *ranker, uint32_t number, const struct tally *tally)
{
	if (number == NO_ROW || ranker->flows.items[number].last_counted == tally)
		return false;

	struct ranked *row = &ranker->ranking->rows.items[number];

	ranker->flows.items[number].last_counted = tally;
	row->total = number_add(row->total, tally->weight);
	row->total_count = number_add(row->total_count, tally->count);
	return true;
}

static void count_tally(struct ranker *ranker, const struct tally *tally)
{
	struct stack stack = frames_of(ranker->view->cat, tally->key->stack);

	for (size_t i = 0; i < stack.depth; i++) {
		struct frame_rows rows = rows_of(ranker, stack.frames[i]);

		add_to_total(ranker, rows.row, tally);
		add_to_total(ranker, rows.class_row, tally);
	}

	uint32_t number = self_row(ranker, stack);
	struct ranked *row = &ranker->ranking->rows.items[number];

	add_to_total(ranker, number, tally);
	row->self = number_add(row->self, tally->weight);
	row->self_count = number_add(row->self_count, tally->count);
}

/* A function that recurses is taken at its innermost frame. */
static void follow_tally(struct ranker *ranker, const struct tally *tally)
{
	struct own *own = ranker->view->own;
	struct stack stack = frames_of(ranker->view->cat, tally->key->stack);
	size_t called = own_callee(own, stack);
	enum code_owner below = OWNER_SYSTEM;
	uint32_t callee = NO_ROW;

	for (size_t i = stack.depth; i--; callee = rows_of(ranker, stack.frames[i]).row) {
		uint32_t number = rows_of(ranker, stack.frames[i]).row;
		struct flow *flow = &ranker->flows.items[number];
		enum code_owner owner = own_frame_owner(own, stack.frames[i]);

		below = MAX(below, owner);
		if (owner < below && flow->last_led != tally) {
			flow->last_led = tally;
			flow->leading = number_add(flow->leading, tally->weight);
		}
		if (i == called)
			flow->from_user = number_add(flow->from_user, tally->weight);
		if (flow->last_followed != tally && callee != NO_ROW) {
			uint64_t *passed = map_put(&ranker->calls, map_key(number, callee));

			*passed = number_add(*passed, tally->weight);
			flow->to_one_callee = MAX(flow->to_one_callee, *passed);
		}
		flow->last_followed = tally;
	}
}

static bool only_passes_on(const struct ranked *row, const struct flow *flow)
{
	if (row->owner == OWNER_USER || row->kind >= CODE_GPU ||
	    fraction_of(row->self, row->total) > MOST_KEPT)
		return false;
	return fraction_of(flow->leading, row->total) >=
		       (row->kind == CODE_NATIVE ? LEADING_IF_NATIVE : LEADING) ||
	       (fraction_of(flow->to_one_callee, row->total) >= PASSED_TO_CALLEE &&
		flow->from_user < row->total / 2);
}

struct row_order {
	const struct catalog *cat;
	enum ranking_order first;
};

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct ranked *a = left, *b = right;
	const struct row_order *order = context;
	int by_self = COMPARE(b->self, a->self), by_total = COMPARE(b->total, a->total);
	int by_weight = order->first == ORDER_SELF ? by_self ?: by_total : by_total ?: by_self;

	if (by_weight)
		return by_weight;
	return slice_compare(catalog_name(order->cat, a->name), catalog_name(order->cat, b->name))
		       ?: COMPARE(a->kind, b->kind);
}

static void for_each_tally(struct ranker *ranker, event_id event,
			   void (*visit)(struct ranker *, const struct tally *))
{
	vec_for_each(&ranker->view->profile->tallies, tally)
		if (tally->key->event == event)
			visit(ranker, tally);
}

static void sort_rows(struct ranking *ranking, const struct catalog *cat, enum ranking_order order)
{
	if (ranking->rows.len)
		qsort_r(ranking->rows.items, ranking->rows.len, sizeof(struct ranked), compare_rows,
			&(struct row_order){ cat, order });
}

void ranking_build(struct ranking *ranking, const struct view *view, event_id event,
		   enum ranking_by by, enum ranking_order order)
{
	SCOPED(ranker) ranker = { .ranking = ranking, .view = view, .by = by };

	ranking->rows.len = 0;
	for_each_tally(&ranker, event, count_tally);
	sort_rows(ranking, view->cat, order);
}

void ranking_build_pruned(struct ranking *ranking, const struct view *view, event_id event,
			  enum ranking_by by)
{
	SCOPED(ranker) ranker = { .ranking = ranking, .view = view, .by = by };
	size_t kept = 0;

	ranking->rows.len = 0;
	for_each_tally(&ranker, event, count_tally);
	if (by == RANK_FUNCTIONS || by == RANK_LINES)
		for_each_tally(&ranker, event, follow_tally);
	for (size_t i = 0; i < ranking->rows.len; i++)
		if (!only_passes_on(&ranking->rows.items[i], &ranker.flows.items[i]))
			ranking->rows.items[kept++] = ranking->rows.items[i];
	ranking->rows.len = kept;
	sort_rows(ranking, view->cat, ORDER_TOTAL);
}

void ranking_fini(struct ranking *ranking)
{
	vec_fini(&ranking->rows);
}
