#include "view/tree.h"

#include "base/number.h"
#include "view/event_words.h"
#include "view/finder.h"
#include "view/table.h"

/* The part of a row's weight that one child must have for the row to give way to it. */
#define PASSED_ON 0.98

#define NEAREST_CALLERS 6

/* Deeper rows are indented no further, and start with their depth. */
#define MOST_INDENTS 24

#define ROOT 0

enum direction { WHOLE_TREE, CALLERS, CALLEES };

/* A frame as the tree shows it. */
struct step {
	name_id name;
	bool is_landmark; /* it never gives way to its child */
};

struct node {
	struct step step;
	uint32_t parent;
	uint32_t depth;
	uint64_t self, total;
	uint32_t links; /* how many rows above it pass nearly all of their weight on to it */
	bool gives_way;
	VEC(uint32_t) shown_children;
};

struct tree {
	const struct view *view;
	const struct tree_options *options;
	VEC(struct node) nodes; /* each comes after its parent */
	struct map children;	/* by parent and name */
	VEC(struct step) steps; /* of the stack in hand */
};

static void tree_fini(struct tree *tree)
{
	vec_for_each(&tree->nodes, node)
		vec_fini(&node->shown_children);
	vec_fini(&tree->nodes);
	map_fini(&tree->children);
	vec_fini(&tree->steps);
}

/* A function that calls itself is one row, unless all frames are wanted. */
static void add_step(struct tree *tree, name_id name, bool is_landmark)
{
	if (tree->options->all_frames || !tree->steps.len ||
	    tree->steps.items[tree->steps.len - 1].name != name)
		vec_push(&tree->steps, (struct step){ name, is_landmark });
}

static void add_frame(struct tree *tree, frame_id frame, bool is_landmark)
{
	struct function function = *view_function(tree->view, frame);

	add_step(tree, tree->options->lines ? view_line_name(tree->view, frame) : function.name,
		 is_landmark || function.kind >= CODE_GPU);
}

/* Adds the frames of @stack that the tree shows, root first. */
static void add_frames(struct tree *tree, struct stack stack)
{
	const struct view *view = tree->view;
	size_t user_depth = own_depth(view->own, stack, OWNER_USER);
	size_t called = own_callee(view->own, stack);
	size_t library_depth = user_depth ? 0 : own_depth(view->own, stack, OWNER_LIBRARY);

	for (size_t i = 0; i < stack.depth; i++) {
		bool is_landmark = own_frame_owner(view->own, stack.frames[i]) == OWNER_USER ||
				   i == called || i + 1 == library_depth;

		if (is_landmark || !user_depth || tree->options->all_frames ||
		    view_function(view, stack.frames[i])->kind >= CODE_GPU)
			add_frame(tree, stack.frames[i], is_landmark);
	}
}

static void add_callees(struct tree *tree, struct finder *finder, struct stack stack)
{
	size_t at = 0;

	if (finder_finds_unowned(finder, stack)) {
		add_step(tree, catalog_add_string(tree->view->cat, NO_OWN_CODE), true);
		add_frames(tree, stack);
		return;
	}
	while (at < stack.depth && !finder_finds_frame(finder, stack.frames[at]))
		at++;
	if (at == stack.depth)
		return;

	struct stack below = { stack.frames + at, stack.depth - at };

	/* add_frames() would leave out a library's function that leads to the user's code. */
	if (!tree->options->all_frames)
		add_frame(tree, below.frames[0], true);
	add_frames(tree, below);
}

/* The depth through the frame by which @stack last entered what @finder finds, such as a package.
 */
static size_t depth_of_entry(struct own *own, struct finder *finder, struct stack stack)
{
	size_t depth = 0;

	for (size_t i = stack.depth; i--;) {
		if (finder_finds_frame(finder, stack.frames[i]))
			depth = i + 1;
		else if (depth && (own_frame_owner(own, stack.frames[i]) != OWNER_SYSTEM ||
				   own_frame_owner(own, stack.frames[depth - 1]) == OWNER_SYSTEM))
			break;
	}
	return depth;
}

/* The function itself, the library that the user's code called, and that code outwards. */
static void add_callers(struct tree *tree, struct finder *finder, struct stack stack)
{
	struct own *own = tree->view->own;

	if (finder_finds_unowned(finder, stack))
		add_step(tree, catalog_add_string(tree->view->cat, NO_OWN_CODE), true);
	else
		stack.depth = depth_of_entry(own, finder, stack);

	bool shows_all = tree->options->all_frames || !own_depth(own, stack, OWNER_USER);
	size_t called = own_callee(own, stack);

	for (size_t i = stack.depth; i--;) {
		enum code_owner owner = own_frame_owner(own, stack.frames[i]);
		bool is_landmark = owner == OWNER_USER || !tree->steps.len ||
				   (!shows_all && i == called && owner == OWNER_LIBRARY);

		if (is_landmark || shows_all ||
		    view_function(tree->view, stack.frames[i])->kind >= CODE_GPU)
			add_frame(tree, stack.frames[i], is_landmark);
	}
}

static void add_whole(struct tree *tree, struct stack stack, bool has_own_code)
{
	const struct view *view = tree->view;

	if (!has_own_code || tree->options->all_frames || starts_with_marker(view->cat, stack) ||
	    own_depth(view->own, stack, OWNER_USER))
		add_frames(tree, stack);
	else
		add_step(tree, catalog_add_string(view->cat, NO_OWN_CODE), true);
}

/* Adds @weight along the steps, and forgets them. */
static void add_path(struct tree *tree, uint64_t weight)
{
	uint32_t at = ROOT;

	vec_for_each(&tree->steps, step) {
		uint64_t *child = map_put(&tree->children, map_key(at, step->name));

		if (!*child) {
			*child = tree->nodes.len;
			vec_push(&tree->nodes,
				 (struct node){ .step = *step,
						.parent = at,
						.depth = (uint32_t)(step - tree->steps.items) });
		}
		at = (uint32_t)*child;
		tree->nodes.items[at].total = number_add(tree->nodes.items[at].total, weight);
	}
	tree->nodes.items[at].self = number_add(tree->nodes.items[at].self, weight);
	tree->steps.len = 0;
}

static void build(struct tree *tree, event_id event, enum direction direction,
		  struct finder *finder)
{
	const struct view *view = tree->view;
	bool has_own_code = direction == WHOLE_TREE && view_leads_with_own_code(view, event);

	vec_push(&tree->nodes, (struct node){ 0 });
	vec_for_each(&view->profile->tallies, tally) {
		if (tally->key->event != event || !tally->weight)
			continue;

		struct stack stack = frames_of(view->cat, tally->key->stack);

		if (direction == CALLERS)
			add_callers(tree, finder, stack);
		else if (direction == CALLEES)
			add_callees(tree, finder, stack);
		else
			add_whole(tree, stack, has_own_code);
		add_path(tree, tally->weight);
	}
}

/*
 * Of a chain of rows that each pass their weight on, the first and the last stay. Among callers it
 * is the nearest few, as the last would always be _start.
 */
static void skip_passing_rows(struct tree *tree, enum direction direction)
{
	struct node *nodes = tree->nodes.items;

	for (size_t i = 1; i < tree->nodes.len; i++) {
		struct node *parent = &nodes[nodes[i].parent];

		if (nodes[i].parent == ROOT ||
		    fraction_of(nodes[i].total, parent->total) < PASSED_ON)
			continue;
		nodes[i].links = parent->links + 1;
		if (direction == CALLERS)
			nodes[i].gives_way =
				nodes[i].links > NEAREST_CALLERS && !nodes[i].step.is_landmark;
		else
			parent->gives_way = parent->links && !parent->step.is_landmark;
	}
	for (size_t i = 1; i < tree->nodes.len; i++)
		if (nodes[nodes[i].parent].gives_way)
			nodes[i].parent = nodes[nodes[i].parent].parent;
}

/* Heaviest first. No row is heavier than its parent, and at equal weight the parent comes first. */
static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct tree *tree = context;
	const struct node *a = &tree->nodes.items[*(const uint32_t *)left];
	const struct node *b = &tree->nodes.items[*(const uint32_t *)right];

	return COMPARE(b->total, a->total)
		       ?: COMPARE(a->depth, b->depth)
		       ?: slice_compare(catalog_name(tree->view->cat, a->step.name),
					catalog_name(tree->view->cat, b->step.name));
}

/* Returns how many rows were heavy enough, but over the limit. */
static size_t choose_rows(struct tree *tree, uint64_t whole)
{
	VEC(uint32_t) rows = { 0 };

	for (uint32_t i = 1; i < tree->nodes.len; i++)
		if (!tree->nodes.items[i].gives_way &&
		    100 * fraction_of(tree->nodes.items[i].total, whole) >=
			    tree->options->min_percent)
			vec_push(&rows, i);
	if (rows.len)
		qsort_r(rows.items, rows.len, sizeof(*rows.items), compare_nodes, tree);

	size_t shown = table_rows_shown(rows.len, tree->options->limit),
	       left_out = rows.len - shown;

	for (size_t i = 0; i < shown; i++)
		vec_push(&tree->nodes.items[tree->nodes.items[rows.items[i]].parent].shown_children,
			 rows.items[i]);
	vec_fini(&rows);
	return left_out;
}

static void add_row(struct table *table, const struct tree *tree, const struct node *node,
		    size_t depth, uint64_t whole, enum direction direction)
{
	SCOPED(buf) name = { 0 };

	table_row(table, TONE_PLAIN);
	table_weight(table, node->total);
	table_share(table, fraction_of(node->total, whole));
	if (direction == CALLERS || (!node->self && !table->tsv))
		table_blank(table);
	else
		table_share(table, fraction_of(node->self, whole));
	if (table->tsv)
		table_count(table, depth);
	else
		buf_printf(&name, "%*s", 2 * (int)MIN(depth, MOST_INDENTS), "");
	if (!table->tsv && depth > MOST_INDENTS)
		buf_printf(&name, "%zu: ", depth);
	buf_add(&name, catalog_name(tree->view->cat, node->step.name));
	table_text(table, buf_slice(&name));
}

/* Stacks can be too deep for recursion. */
static void add_rows(struct table *table, const struct tree *tree, uint64_t whole,
		     enum direction direction)
{
	struct visit {
		const struct node *node;
		size_t children_done;
	};
	VEC(struct visit) path = { 0 };

	vec_push(&path, (struct visit){ &tree->nodes.items[ROOT], 0 });
	while (path.len) {
		struct visit *visit = &path.items[path.len - 1];

		if (visit->children_done == visit->node->shown_children.len) {
			path.len--;
			continue;
		}

		const struct node *child =
			&tree->nodes
				 .items[visit->node->shown_children.items[visit->children_done++]];

		add_row(table, tree, child, path.len - 1, whole, direction);
		vec_push(&path, (struct visit){ child, 0 });
	}
	vec_fini(&path);
}

/* Returns false if no stack of @event is in the tree. */
static bool print_tree(struct tree *tree, struct table *table, event_id event,
		       enum direction direction, struct finder *finder)
{
	static const char *const names[] = { "FUNCTION", "CALLERS", "CALLEES" };
	const struct view *view = tree->view;
	const char *self = direction == CALLERS ? "" : "SELF%";
	const char *shown[] = { "TOTAL", "TOTAL%", self, names[direction], NULL };
	const char *values[] = { "TOTAL", "TOTAL%", self, "DEPTH", names[direction], NULL };
	uint64_t whole = profile_total(view->profile, event).weight;
	SCOPED(buf) title = { 0 };

	build(tree, event, direction, finder);
	if (tree->nodes.len == 1)
		return false;
	if (!tree->options->all_frames)
		skip_passing_rows(tree, direction);

	/* The root's self weight is that of the stacks that the pattern did not find. */
	size_t left_out = choose_rows(tree, whole - MIN(whole, tree->nodes.items[ROOT].self));

	profile_describe_event(view->profile, event, &title);
	table_start(table, catalog_event_name(view->cat, event),
		    catalog_event_unit(view->cat, event), buf_slice(&title),
		    table->tsv ? values : shown);
	add_rows(table, tree, whole, direction);
	table_finish(table, left_out);
	return true;
}

static bool print_trees(const struct view *view, const struct tree_options *options,
			enum direction direction, struct table *table, struct error *err)
{
	const struct cli_words *names =
		direction == CALLERS ? &options->callers : &options->callees;
	SCOPED(finder) finder = { .functions = view->functions, .own = view->own };
	bool found = !view->profile->events.len;

	if (!finder_compile(&finder, names, err))
		return false;
	if (names->len)
		finder_prefer_whole_names(&finder);
	vec_for_each(&view->profile->events, event) {
		SCOPED(tree) tree = { .view = view, .options = options };

		found |= print_tree(&tree, table, *event, direction, &finder);
	}
	return found || !names->len ||
	       error_set(err, "no stack has a function that matches '%s'; perfpipe top lists them",
			 names->items[0]);
}

bool tree_print(const struct view *view, const struct tree_options *options, struct output *out,
		struct error *err)
{
	SCOPED(table) table = { .out = out, .tsv = options->tsv };

	if (!options->callers.len && !options->callees.len)
		return print_trees(view, options, WHOLE_TREE, &table, err);
	return (!options->callers.len || print_trees(view, options, CALLERS, &table, err)) &&
	       (!options->callees.len || print_trees(view, options, CALLEES, &table, err));
}
