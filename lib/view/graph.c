#include "view/graph.h"

#include "base/number.h"

void graph_fini(struct graph *graph)
{
	vec_fini(&graph->paths);
	intern_fini(&graph->keys);
	vec_fini(&graph->scratch);
}

struct path *graph_path(struct graph *graph, stack_id id, name_id comm)
{
	struct stack stack = catalog_stack(graph->functions->cat, id);
	size_t depth = stack.depth + !!comm;

	vec_at(&graph->scratch, stack.depth);

	site_id *sites = graph->scratch.items;

	if (comm)
		sites[graph->reversed ? depth - 1 : 0] =
			functions_thread_site(graph->functions, comm);
	for (size_t i = 0; i < stack.depth; i++)
		sites[graph->reversed ? stack.depth - 1 - i : depth - stack.depth + i] =
			functions_frame_site(graph->functions, stack.frames[i]);

	uint32_t number = intern_add(&graph->keys,
				     (struct slice){ (const char *)sites, depth * sizeof(*sites) });
	struct path *path = vec_at(&graph->paths, number);

	path->sites = (const void *)intern_key(&graph->keys, number).ptr;
	path->depth = depth;
	path->number = number;
	path->stack = id;
	return path;
}

void graph_add(struct graph *graph, const struct profile *profile, event_id event,
	       enum graph_side side)
{
	vec_for_each(&profile->tallies, tally) {
		if (tally->key->event != event)
			continue;

		struct path *path = graph_path(graph, tally->key->stack, tally->key->comm);

		if (side == SIDE_EARLIER) {
			path->earlier = number_add(path->earlier, tally->weight);
		} else {
			path->weight = number_add(path->weight, tally->weight);
			path->count = number_add(path->count, tally->count);
		}
	}
}

static int compare_names(const void *left, const void *right, void *functions)
{
	function_id a = *(const function_id *)left, b = *(const function_id *)right;

	return slice_compare(functions_name(functions, a), functions_name(functions, b))
		       ?: COMPARE(a, b);
}

/* For each site, the place of its function among all, by name. The caller frees it. */
static uint32_t *place_sites(struct functions *functions)
{
	uint32_t count = (uint32_t)functions->list.len;
	AUTO_FREE function_id *sorted = xcalloc(count, sizeof(*sorted));
	AUTO_FREE uint32_t *function_places = xcalloc(count, sizeof(*function_places));
	uint32_t *places = xcalloc(intern_count(&functions->sites), sizeof(*places));

	for (function_id id = 0; id < count; id++)
		sorted[id] = id;
	qsort_r(sorted, count, sizeof(*sorted), compare_names, functions);
	for (uint32_t place = 0; place < count; place++)
		function_places[sorted[place]] = place;
	for (site_id id = 0; id < intern_count(&functions->sites); id++)
		places[id] = function_places[functions_site(functions, id)->function];
	return places;
}

static int compare_paths(const void *left, const void *right, void *context)
{
	const struct path *a = left, *b = right;
	const uint32_t *places = context;
	int by_site = 0;

	for (size_t i = 0; i < MIN(a->depth, b->depth); i++) {
		if (a->sites[i] == b->sites[i])
			continue;
		if (places[a->sites[i]] != places[b->sites[i]])
			return COMPARE(places[a->sites[i]], places[b->sites[i]]);
		by_site = by_site ?: COMPARE(a->sites[i], b->sites[i]);
	}
	return COMPARE(a->depth, b->depth) ?: by_site;
}

void graph_sort(struct graph *graph)
{
	AUTO_FREE uint32_t *places = place_sites(graph->functions);

	if (graph->paths.len)
		qsort_r(graph->paths.items, graph->paths.len, sizeof(struct path), compare_paths,
			places);
}
