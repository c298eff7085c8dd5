#include "view/diff.h"

#include <math.h>
#include <stdio.h>

#include "base/diag.h"
#include "view/event_words.h"
#include "view/noise.h"
#include "view/table.h"

#define REGRESSIONS_NAMED 10
#define SMALLEST_SHOWN_CHANGE 0.0005
#define SMALLEST_CHANGE_OF_WHOLE 0.1

static struct changes changes_of(const struct diff *diff, const struct event_pair *pair,
				 enum ranking_by by, enum ranking_order order)
{
	struct changes changes = {
		diff->comparison, diff->view, pair, by, order, .drift = diff->drift_percent / 100
	};

	changes_build(&changes);
	return changes;
}

/* GPU work has no noise, but a change that the table shows as 0.0% is no news. */
static enum table_tone tone_of(const struct change *change)
{
	if (!change_is_beyond_noise(change) || fabs(change_growth(change)) < SMALLEST_SHOWN_CHANGE)
		return TONE_PLAIN;
	return change_growth(change) > 0 ? TONE_WORSE : TONE_BETTER;
}

static void add_row(struct table *table, const struct changed *row, enum ranking_order order)
{
	enum table_tone verdict = tone_of(&row->by[order]);

	if (verdict == TONE_PLAIN)
		verdict = tone_of(&row->by[order == ORDER_SELF ? ORDER_TOTAL : ORDER_SELF]);
	table_row(table, verdict);
	for (const struct change *change = row->by; change < row->by + 2; change++) {
		table_share(table, change->mean[BEFORE]);
		table_share(table, change->mean[AFTER]);
		table_change(table, change_growth(change));
	}
	if (verdict == TONE_PLAIN)
		table_blank(table);
	else
		table_text(table, verdict == TONE_WORSE ? SLICE("grew") : SLICE("shrank"));
}

void diff_print(const struct diff *diff, struct output *out)
{
	const char *const headings[] = { "SELF-A",  "SELF-B", "CHANGE",	 "TOTAL-A",
					 "TOTAL-B", "CHANGE", "VERDICT", ranking_heading(diff->by),
					 NULL };
	const struct catalog *cat = diff->view->cat;
	SCOPED(table) table = { .out = out, .tsv = diff->tsv };

	vec_for_each(&diff->comparison->pairs, pair) {
		SCOPED(changes) changes = changes_of(diff, pair, diff->by, diff->order);
		SCOPED(buf) title = { 0 };
		size_t shown = table_rows_shown(changes.rows.len, diff->limit);

		comparison_describe(diff->comparison, pair, &title);
		table_start(&table, catalog_event_name(cat, pair->after),
			    catalog_event_unit(cat, pair->after), buf_slice(&title), headings);
		for (size_t i = 0; i < shown; i++) {
			add_row(&table, &changes.rows.items[i], diff->order);
			table_text(&table, catalog_name(cat, changes.rows.items[i].name));
		}
		table_finish(&table, changes.rows.len - shown);
	}
}

static uint64_t mean_wall_ns(const struct comparison *comparison, int side)
{
	return comparison->runs[side].wall_ns / comparison_runs(comparison, side);
}

static void say_change(const char *what, uint64_t before, uint64_t after, struct slice unit,
		       const char *advice)
{
	SCOPED(buf) ratio = { 0 };

	if (before)
		buf_printf(&ratio, ", %.2f times as much", fraction_of(after, before));
	diag_print("the whole changed: %s went from %s to %s%s%s", what,
		   amount_of(before, unit).text, amount_of(after, unit).text, buf_string(&ratio),
		   advice);
}

void diff_explain_wholes(const struct diff *diff)
{
	const struct comparison *comparison = diff->comparison;
	const struct catalog *cat = diff->view->cat;
	uint64_t before_ns = mean_wall_ns(comparison, BEFORE),
		 after_ns = mean_wall_ns(comparison, AFTER);
	const char *advice =
		comparison->absolute ? "" : "; shares hide that, and --absolute shows it";

	if (before_ns && after_ns &&
	    fabs(fraction_of(after_ns, before_ns) - 1) >=
		    fmax(SMALLEST_CHANGE_OF_WHOLE, diff->drift_percent / 100))
		say_change("wall time", before_ns, after_ns, SLICE(UNIT_NS), "");
	vec_for_each(&comparison->pairs, pair) {
		if (catalog_event(cat, pair->before)->unit != catalog_event(cat, pair->after)->unit)
			continue;

		SCOPED(changes) changes = changes_of(diff, pair, RANK_BINARIES, ORDER_SELF);

		if (!change_is_beyond_noise(&changes.whole) ||
		    fabs(change_growth(&changes.whole)) < SMALLEST_CHANGE_OF_WHOLE)
			continue;
		say_change(profile_event_title(comparison->after, pair->after).ptr,
			   comparison_mean(comparison, pair, BEFORE),
			   comparison_mean(comparison, pair, AFTER),
			   catalog_event_unit(cat, pair->after), advice);
		advice = "";
	}
}

struct gate {
	const struct diff *diff;
	double limit;
	struct map failed, in_noise; /* of names */
	size_t named;
};

static void gate_fini(struct gate *gate)
{
	map_fini(&gate->failed);
	map_fini(&gate->in_noise);
}

/* A share, or under --absolute the weight that it is of a mean earlier run. */
static struct amount amount_at(const struct changes *changes, double share)
{
	const struct comparison *comparison = changes->comparison;
	double weight =
		share / changes->pair->before_scale / (double)comparison_runs(comparison, BEFORE);
	struct amount amount;

	if (comparison->absolute)
		return amount_of((uint64_t)fmin(round(weight), (double)INT64_MAX),
				 catalog_event_unit(changes->view->cat, changes->pair->after));
	snprintf(amount.text, sizeof(amount.text), "%.1f%%", 100 * share);
	return amount;
}

static void name_regression(const struct changes *changes, const struct changed *row,
			    enum ranking_order measure)
{
	const struct change *change = &row->by[measure];

	diag_print("regression: %s %s went from %s to %s (%+.1f points, noise %.1f): %s",
		   profile_event_title(changes->comparison->after, changes->pair->after).ptr,
		   measure == ORDER_SELF ? "self" : "total",
		   amount_at(changes, change->mean[BEFORE]).text,
		   amount_at(changes, change->mean[AFTER]).text, 100 * change_growth(change),
		   100 * change->noise, catalog_name(changes->view->cat, row->name).ptr);
}

/*
 * The total of a VM's frame depends on how soon its JIT compiler ran. So the system's code is
 * judged by its self weight alone; what was added under it also shows in the totals of its callers.
 */
static bool is_judged(const struct changes *changes, const struct changed *row,
		      enum ranking_order measure)
{
	return row->is_whole || row->owner != OWNER_SYSTEM ||
	       (measure == ORDER_SELF && !ranks_own_code(changes->by));
}

/* Fails the rows whose @measure grew too much, and names them if @is_news. */
static void judge(struct gate *gate, const struct changes *changes, enum ranking_order measure,
		  bool is_news)
{
	vec_for_each(&changes->rows, row) {
		const struct change *change = &row->by[measure];

		if (change_growth(change) <= gate->limit + ROUNDING ||
		    !is_judged(changes, row, measure))
			continue;
		if (!change_is_beyond_noise(change))
			map_put(&gate->in_noise, row->name);
		else if (!(*map_put(&gate->failed, map_key(changes->pair->after, row->name)))++ &&
			 (is_news || row->is_whole) && gate->named++ < REGRESSIONS_NAMED)
			name_regression(changes, row, measure);
	}
}

/*
 * When a function grows, so do its callees and the total of each caller. The most useful name is
 * the deepest of the user's own; the others are named only for want of that.
 */
static void judge_pair(struct gate *gate, const struct event_pair *pair)
{
	SCOPED(changes) own = changes_of(gate->diff, pair, RANK_OWN_FUNCTIONS, ORDER_SELF);
	SCOPED(changes) all = changes_of(gate->diff, pair, RANK_FUNCTIONS, ORDER_SELF);
	size_t named = gate->named;

	judge(gate, &own, ORDER_SELF, true);
	judge(gate, &all, ORDER_SELF, gate->named == named);
	judge(gate, &own, ORDER_TOTAL, gate->named == named);
	judge(gate, &all, ORDER_TOTAL, gate->named == named);
}

/* Earlier runs with no waits either had none or did not record them. The wall time tells which. */
static bool waits_are_comparable(const struct gate *gate)
{
	const struct comparison *comparison = gate->diff->comparison;

	return comparison->runs[BEFORE].has_waits || !comparison->runs[BEFORE].wall_ns ||
	       fraction_of(mean_wall_ns(comparison, AFTER), mean_wall_ns(comparison, BEFORE)) >
		       1 + fmax(gate->limit, gate->diff->drift_percent / 100);
}

bool diff_passes(const struct diff *diff, double percent)
{
	const struct comparison *comparison = diff->comparison;
	bool has_repeats =
		comparison_runs(comparison, BEFORE) + comparison_runs(comparison, AFTER) > 2;
	SCOPED(gate) gate = { .diff = diff, .limit = percent / 100 };

	vec_for_each(&comparison->pairs, pair) {
		if (noise_is_guessed(comparison->before, pair->before) ||
		    noise_is_guessed(comparison->after, pair->after))
			diag_print("these numbers are too large for counts, so %s is taken for one "
				   "sample; streams or fold --count would give the true noise",
				   amount_count(GUESSED_GRAIN).text);
		if (catalog_event_kind(diff->view->cat, pair->after) != EVENT_KIND_WAIT ||
		    waits_are_comparable(&gate))
			judge_pair(&gate, pair);
	}
	if (gate.failed.len)
		diag_print(
			"%zu function%s grew by more than %g points, callers and callees included",
			gate.failed.len, gate.failed.len == 1 ? "" : "s", percent);
	else if (gate.in_noise.len)
		diag_print("%zu function%s grew by more than %g points, but within %s",
			   gate.in_noise.len, gate.in_noise.len == 1 ? "" : "s", percent,
			   has_repeats || diff->drift_percent > 0
				   ? "the noise between runs"
				   : "sampling noise; longer recordings would tell");
	return !gate.failed.len;
}
