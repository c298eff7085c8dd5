#include "view/ranking.h"

#include "base/map.h"
#include "base/number.h"

struct ranker {
	struct ranking *ranking;
	struct functions *functions;
	enum ranking_by by;
	struct map rows_by_name;		/* one more than the row, or 0 */
	VEC(uint32_t) rows_by_frame;		/* likewise */
	VEC(const struct tally *) last_counted; /* by row */
};

static void ranker_fini(struct ranker *ranker)
{
	map_fini(&ranker->rows_by_name);
	vec_fini(&ranker->rows_by_frame);
	vec_fini(&ranker->last_counted);
}

/* The name and kind that @site is counted under. */
static struct function heading_of(const struct ranker *ranker, const struct site *site)
{
	struct catalog *cat = ranker->functions->cat;
	struct function heading = ranker->functions->list.items[site->function];

	if (ranker->by == RANK_LINES && site->file) {
		SCOPED(buf) text = { 0 };

		buf_add(&text, catalog_name(cat, heading.name));
		buf_printf(&text, " (%s:%u)", catalog_name(cat, site->file).ptr, site->line);
		heading.name = catalog_add_name(cat, buf_slice(&text));
	} else if (ranker->by == RANK_BINARIES) {
		AUTO_FREE char *kind = xasprintf("[%s]", code_styles[heading.kind].name);

		heading.name = catalog_dso(cat, site->dso)->path ?: catalog_add_string(cat, kind);
	}
	return heading;
}

static uint32_t row_of(struct ranker *ranker, frame_id frame)
{
	uint32_t *known = vec_at(&ranker->rows_by_frame, frame);

	if (likely(*known))
		return *known - 1;

	site_id site = functions_frame_site(ranker->functions, frame);
	struct function heading = heading_of(ranker, functions_site(ranker->functions, site));
	/* A method that ran both interpreted and compiled is one row, of the runtime's kind. */
	enum code_kind family = heading.kind == CODE_JIT ? CODE_RUNTIME : heading.kind;
	uint64_t *row = map_put(&ranker->rows_by_name, map_key(heading.name, family));

	if (!*row) {
		vec_push(&ranker->ranking->rows,
			 (struct ranked){ .name = heading.name, .kind = heading.kind });
		vec_push(&ranker->last_counted, NULL);
		*row = ranker->ranking->rows.len;
	} else if (heading.kind == CODE_RUNTIME) {
		ranker->ranking->rows.items[*row - 1].kind = CODE_RUNTIME;
	}
	*known = (uint32_t)*row;
	return *known - 1;
}

static void count_tally(struct ranker *ranker, const struct tally *tally)
{
	struct stack stack = frames_of(ranker->functions->cat, tally->key->stack);

	for (size_t i = 0; i < stack.depth; i++) {
		uint32_t number = row_of(ranker, stack.frames[i]);
		struct ranked *row = &ranker->ranking->rows.items[number];

		if (ranker->last_counted.items[number] != tally) {
			ranker->last_counted.items[number] = tally;
			row->total = number_add(row->total, tally->weight);
			row->total_count = number_add(row->total_count, tally->count);
		}
		if (i + 1 == stack.depth) {
			row->self = number_add(row->self, tally->weight);
			row->self_count = number_add(row->self_count, tally->count);
		}
	}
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

void ranking_build(struct ranking *ranking, const struct profile *profile,
		   struct functions *functions, event_id event, enum ranking_by by,
		   enum ranking_order order)
{
	SCOPED(ranker) ranker = { .ranking = ranking, .functions = functions, .by = by };

	ranking->rows.len = 0;
	vec_for_each(&profile->tallies, tally)
		if (tally->key->event == event)
			count_tally(&ranker, tally);
	if (ranking->rows.len)
		qsort_r(ranking->rows.items, ranking->rows.len, sizeof(struct ranked), compare_rows,
			&(struct row_order){ functions->cat, order });
}

void ranking_fini(struct ranking *ranking)
{
	vec_fini(&ranking->rows);
}
