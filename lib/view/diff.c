#include "view/diff.h"

#include <math.h>

#include "base/diag.h"
#include "view/noise.h"
#include "view/table.h"

#define REGRESSIONS_NAMED 10
#define SMALLEST_SHOWN_CHANGE 0.0005

/* What the rounding of doubles can add to a change, which must not tip one that is at the limit. */
#define ROUNDING 1e-12

/* One function's self or total weight, as fractions of the whole. */
struct change {
	double before, after;
	double noise; /* the largest difference that chance would make */
};

struct changed {
	name_id name;
	struct change by[2]; /* by enum ranking_order */
};

struct changes {
	const struct comparison *comparison;
	const struct event_pair *pair;
	enum ranking_order order;
	VEC(struct changed) rows;
};

static void changes_fini(struct changes *changes)
{
	vec_fini(&changes->rows);
}

static double growth_of(const struct change *change)
{
	double growth = change->after - change->before;

	return fabs(growth) < ROUNDING ? 0 : growth;
}

/* The variance of a measured @share, in grains. Shares of a whole hold each other back. */
static double spread_of(double share, bool absolute)
{
	return absolute ? share : fmax(0, share * (1 - share));
}

/*
 * Each side's grain is a sample's weight as a fraction of the whole. The usual test pools the
 * sides, but then one sample of a rare function in a short recording stands out against a long
 * one. Taken apart, a side with no sample of it would seem exact. So the larger variance counts.
 */
static double variance_of(const struct change *change, double before_grain, double after_grain,
			  bool absolute)
{
	double grains = before_grain + after_grain;

	if (grains == 0)
		return 0;

	double pooled = (change->before * after_grain + change->after * before_grain) / grains;

	return fmax(spread_of(pooled, absolute) * grains,
		    spread_of(change->before, absolute) * before_grain +
			    spread_of(change->after, absolute) * after_grain);
}

static void estimate_noise(struct changes *changes)
{
	const struct comparison *comparison = changes->comparison;
	const struct event_pair *pair = changes->pair;
	double before_grain = noise_grain(comparison->before, pair->before) * pair->before_scale;
	double after_grain = noise_grain(comparison->after, pair->after) * pair->after_scale;
	double sigmas = noise_sigmas(2 * changes->rows.len * comparison->pairs.len);

	vec_for_each(&changes->rows, row)
		for (struct change *change = row->by; change < row->by + 2; change++)
			change->noise = sigmas * sqrt(variance_of(change, before_grain, after_grain,
								  comparison->absolute));
}

/* @names numbers the rows. */
static void add_side(struct changes *changes, struct intern *names, const struct ranking *ranking,
		     bool is_after)
{
	double scale = is_after ? changes->pair->after_scale : changes->pair->before_scale;

	vec_for_each(&ranking->rows, ranked) {
		struct changed *row =
			vec_at(&changes->rows, intern_add(names, KEY_OF(ranked->name)));
		struct change *self = &row->by[ORDER_SELF], *total = &row->by[ORDER_TOTAL];

		row->name = ranked->name;
		*(is_after ? &self->after : &self->before) = (double)ranked->self * scale;
		*(is_after ? &total->after : &total->before) = (double)ranked->total * scale;
	}
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct changed *a = left, *b = right;
	const struct changes *changes = context;
	const struct catalog *cat = changes->comparison->after->sink.cat;

	for (unsigned i = 0; i < 2; i++) {
		double of_a = growth_of(&a->by[changes->order ^ i]);
		double of_b = growth_of(&b->by[changes->order ^ i]);
		int order = COMPARE(round(fabs(of_b) / ROUNDING), round(fabs(of_a) / ROUNDING))
				    ?: COMPARE(of_b > 0, of_a > 0);

		if (order)
			return order;
	}
	return slice_compare(catalog_name(cat, a->name), catalog_name(cat, b->name));
}

static struct changes changes_of(const struct comparison *comparison, const struct event_pair *pair,
				 enum ranking_order order)
{
	struct catalog *cat = comparison->after->sink.cat;
	struct changes changes = { comparison, pair, order, { 0 } };
	AUTO(functions) *functions = functions_new(cat);
	SCOPED(ranking) ranking = { 0 };
	SCOPED(intern) names = { 0 };

	struct error err;
	AUTO(own) *own = own_new(functions, NULL, &err);

	functions->by_name = true;
	ranking_build(&ranking,
		      &(struct view){ cat, (struct profile *)comparison->before, functions, own },
		      pair->before, RANK_FUNCTIONS, order);
	add_side(&changes, &names, &ranking, false);
	ranking_build(&ranking,
		      &(struct view){ cat, (struct profile *)comparison->after, functions, own },
		      pair->after, RANK_FUNCTIONS, order);
	add_side(&changes, &names, &ranking, true);
	if (comparison->absolute) {
		double after = (double)profile_total(comparison->after, pair->after).weight;

		vec_push(
			&changes.rows,
			(struct changed){ .name = catalog_add_string(cat, "[all]"),
					  .by[ORDER_TOTAL] = { 1, after * pair->after_scale, 0 } });
	}
	estimate_noise(&changes);
	if (changes.rows.len)
		qsort_r(changes.rows.items, changes.rows.len, sizeof(struct changed), compare_rows,
			&changes);
	return changes;
}

static bool is_beyond_noise(const struct change *change)
{
	return fabs(growth_of(change)) > change->noise;
}

/* GPU work has no noise, but a change that the table shows as 0.0% is no news. */
static enum table_tone tone_of(const struct change *change)
{
	if (!is_beyond_noise(change) || fabs(growth_of(change)) < SMALLEST_SHOWN_CHANGE)
		return TONE_PLAIN;
	return growth_of(change) > 0 ? TONE_WORSE : TONE_BETTER;
}

static void add_row(struct table *table, const struct changed *row, enum ranking_order order)
{
	enum table_tone verdict = tone_of(&row->by[order]);

	if (verdict == TONE_PLAIN)
		verdict = tone_of(&row->by[order == ORDER_SELF ? ORDER_TOTAL : ORDER_SELF]);
	table_row(table, verdict);
	for (const struct change *change = row->by; change < row->by + 2; change++) {
		table_share(table, change->before);
		table_share(table, change->after);
		table_change(table, growth_of(change));
	}
	if (verdict == TONE_PLAIN)
		table_blank(table);
	else
		table_text(table, verdict == TONE_WORSE ? SLICE("grew") : SLICE("shrank"));
}

void diff_print(const struct comparison *comparison, const struct diff_options *options,
		struct output *out)
{
	static const char *const headings[] = { "SELF-A",  "SELF-B",   "CHANGE",
						"TOTAL-A", "TOTAL-B",  "CHANGE",
						"VERDICT", "FUNCTION", NULL };
	const struct catalog *cat = comparison->after->sink.cat;
	SCOPED(table) table = { .out = out, .tsv = options->tsv };

	vec_for_each(&comparison->pairs, pair) {
		SCOPED(changes) changes = changes_of(comparison, pair, options->order);
		SCOPED(buf) title = { 0 };
		size_t shown = table_rows_shown(changes.rows.len, options->limit);

		comparison_describe(comparison, pair, &title);
		table_start(&table, catalog_event_name(cat, pair->after),
			    catalog_event_unit(cat, pair->after), buf_slice(&title), headings);
		for (size_t i = 0; i < shown; i++) {
			add_row(&table, &changes.rows.items[i], options->order);
			table_text(&table, catalog_name(cat, changes.rows.items[i].name));
		}
		table_finish(&table, changes.rows.len - shown);
	}
}

struct gate {
	double limit;
	size_t regressions, in_noise;
};

static void judge(struct gate *gate, const struct changes *changes, const struct changed *row)
{
	const struct profile *after = changes->comparison->after;
	bool over = false;

	for (const struct change *change = row->by; change < row->by + 2; change++) {
		if (growth_of(change) <= gate->limit + ROUNDING)
			continue;
		over = true;
		if (!is_beyond_noise(change))
			continue;
		if (gate->regressions++ < REGRESSIONS_NAMED)
			diag_print("regression: %s %s went from %.1f%% to %.1f%% (%+.1f points, "
				   "noise %.1f): %s",
				   profile_event_title(after, changes->pair->after).ptr,
				   change == row->by ? "self" : "total", 100 * change->before,
				   100 * change->after, 100 * growth_of(change),
				   100 * change->noise,
				   catalog_name(after->sink.cat, row->name).ptr);
		return;
	}
	gate->in_noise += over;
}

bool diff_passes(const struct comparison *comparison, double percent)
{
	struct gate gate = { .limit = percent / 100 };

	vec_for_each(&comparison->pairs, pair) {
		SCOPED(changes) changes = changes_of(comparison, pair, ORDER_SELF);

		if (noise_is_guessed(comparison->before, pair->before) ||
		    noise_is_guessed(comparison->after, pair->after))
			diag_print("these numbers are too large for counts, so %s is taken for one "
				   "sample; streams or fold --count would give the true noise",
				   amount_count(GUESSED_GRAIN).text);
		vec_for_each(&changes.rows, row)
			judge(&gate, &changes, row);
	}
	if (gate.regressions)
		diag_print("%zu function%s grew by more than %g points", gate.regressions,
			   gate.regressions == 1 ? "" : "s", percent);
	else if (gate.in_noise)
		diag_print("%zu function%s grew by more than %g points, but within sampling noise; "
			   "longer recordings would tell",
			   gate.in_noise, gate.in_noise == 1 ? "" : "s", percent);
	return !gate.regressions;
}
