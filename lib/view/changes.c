#include "view/changes.h"

#include <math.h>

#include "base/number.h"
#include "view/amount.h"
#include "view/noise.h"

/* A cold cache or a busy disk adds this much waiting to any run. */
#define WAIT_NOISE_NS (50 * NS_PER_MS)

/* A slower machine slows all of a program, so it moves no share by more than this. */
#define DRIFT_OF_SHARE 0.05

void changes_fini(struct changes *changes)
{
	vec_fini(&changes->rows);
}

double change_growth(const struct change *change)
{
	double growth = change->mean[AFTER] - change->mean[BEFORE];

	return fabs(growth) < ROUNDING ? 0 : growth;
}

bool change_is_beyond_noise(const struct change *change)
{
	return fabs(change_growth(change)) > change->noise;
}

static const struct profile *run_at(const struct comparison *comparison, int side, size_t index)
{
	if (comparison->runs[side].list.len)
		return comparison->runs[side].list.items[index];
	return side == BEFORE ? comparison->before : comparison->after;
}

static void add_measure(struct change *change, int side, double value, bool is_first, size_t runs)
{
	change->mean[side] += value / (double)runs;
	change->least[side] = is_first ? value : fmin(change->least[side], value);
	change->most[side] = fmax(change->most[side], value);
}

/* What turns the weight of one run into a fraction of the mean earlier run's whole. */
static double absolute_scale(const struct changes *changes)
{
	return changes->pair->before_scale * (double)comparison_runs(changes->comparison, BEFORE);
}

/* @names numbers the rows. */
static void add_run(struct changes *changes, struct intern *names, int side, size_t index)
{
	const struct comparison *comparison = changes->comparison;
	event_id event = side == BEFORE ? changes->pair->before : changes->pair->after;
	size_t runs = comparison_runs(comparison, side);
	struct view view = *changes->view;
	SCOPED(ranking) ranking = { 0 };

	view.profile = (struct profile *)run_at(comparison, side, index);
	ranking_build(&ranking, &view, event, changes->by, changes->order);

	double scale = comparison->absolute ? absolute_scale(changes)
					    : 1 / comparison_whole(comparison, view.profile, event);

	vec_for_each(&ranking.rows, ranked) {
		struct changed *row =
			vec_at(&changes->rows, intern_add(names, KEY_OF(ranked->name)));
		bool is_first = !row->runs_seen[side]++;

		row->name = ranked->name;
		row->owner = ranked->owner;
		add_measure(&row->by[ORDER_SELF], side, (double)ranked->self * scale, is_first,
			    runs);
		add_measure(&row->by[ORDER_TOTAL], side, (double)ranked->total * scale, is_first,
			    runs);
	}
	add_measure(&changes->whole, side,
		    (double)profile_total(view.profile, event).weight * absolute_scale(changes),
		    !index, runs);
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
static double variance_of(const struct change *change, const double grain[2], bool absolute)
{
	double grains = grain[BEFORE] + grain[AFTER];
	const double *mean = change->mean;

	if (grains == 0)
		return 0;

	double pooled = (mean[BEFORE] * grain[AFTER] + mean[AFTER] * grain[BEFORE]) / grains;

	return fmax(spread_of(pooled, absolute) * grains,
		    spread_of(mean[BEFORE], absolute) * grain[BEFORE] +
			    spread_of(mean[AFTER], absolute) * grain[AFTER]);
}

/* The change of the means at which the nearest runs of the two sides would just meet. */
static double noise_between_runs(const struct change *change)
{
	int low = change_growth(change) > 0 ? BEFORE : AFTER, high = !low;

	return (change->most[low] - change->mean[low]) + (change->mean[high] - change->least[high]);
}

/* On a busier machine, a thread also waits longer for those that could not get a CPU. */
static double noise_of_waiting(const struct changes *changes)
{
	const struct comparison *comparison = changes->comparison;
	const struct runs *runs = comparison->runs;
	enum event_kind kind = catalog_event_kind(changes->view->cat, changes->pair->after);
	double runnable_ns[2];

	if (kind != EVENT_KIND_WAIT)
		return kind == EVENT_KIND_GPU_WAIT ? absolute_scale(changes) * WAIT_NOISE_NS : 0;
	for (int side = BEFORE; side <= AFTER; side++)
		runnable_ns[side] =
			(double)runs[side].runnable_ns / (double)comparison_runs(comparison, side);

	uint64_t waiting_ns = profile_total(comparison->after, changes->pair->after).weight;
	double dependent = 1 - fraction_of(runs[AFTER].external_ns, waiting_ns);

	return absolute_scale(changes) *
	       (WAIT_NOISE_NS + dependent * fmax(0, runnable_ns[AFTER] - runnable_ns[BEFORE]));
}

struct noise_model {
	double grain[2], sigmas, drift, least;
	double whole_ratio; /* after to before */
	bool absolute;
};

static struct noise_model model_noise(const struct changes *changes, bool absolute, size_t tests)
{
	const struct comparison *comparison = changes->comparison;
	const struct event_pair *pair = changes->pair;
	double after_scale = absolute_scale(changes) / (double)comparison_runs(comparison, AFTER);
	bool is_memory = catalog_event_kind(changes->view->cat, pair->after) == EVENT_KIND_MEMORY;

	return (struct noise_model){
		.grain = { noise_grain(comparison->before, pair->before) * pair->before_scale,
			   noise_grain(comparison->after, pair->after) *
				   (absolute ? after_scale : pair->after_scale) },
		.sigmas = noise_sigmas(tests * comparison->pairs.len),
		.drift = absolute && !is_memory ? changes->drift : 0,
		.whole_ratio =
			changes->whole.mean[AFTER] / fmax(changes->whole.mean[BEFORE], ROUNDING),
		.least = noise_of_waiting(changes),
		.absolute = absolute,
	};
}

static void estimate_noise(struct change *change, const struct noise_model *model)
{
	double sampling = model->sigmas * sqrt(variance_of(change, model->grain, model->absolute));
	double in_step = change->mean[BEFORE] * fabs(model->whole_ratio - 1) +
			 DRIFT_OF_SHARE * model->whole_ratio;
	double drift =
		fmin(model->drift * fmin(change->mean[BEFORE], change->mean[AFTER]), in_step);

	change->noise = fmax(fmax(sampling, noise_between_runs(change)), fmax(drift, model->least));
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct changed *a = left, *b = right;
	const struct changes *changes = context;
	const struct catalog *cat = changes->view->cat;

	for (unsigned i = 0; i < 2; i++) {
		double of_a = change_growth(&a->by[changes->order ^ i]);
		double of_b = change_growth(&b->by[changes->order ^ i]);
		int order = COMPARE(round(fabs(of_b) / ROUNDING), round(fabs(of_a) / ROUNDING))
				    ?: COMPARE(of_b > 0, of_a > 0);

		if (order)
			return order;
	}
	return slice_compare(catalog_name(cat, a->name), catalog_name(cat, b->name));
}

void changes_build(struct changes *changes)
{
	const struct comparison *comparison = changes->comparison;
	SCOPED(intern) names = { 0 };

	for (int side = BEFORE; side <= AFTER; side++) {
		for (size_t run = 0; run < comparison_runs(comparison, side); run++)
			add_run(changes, &names, side, run);
		vec_for_each(&changes->rows, row)
			if (row->runs_seen[side] < comparison_runs(comparison, side))
				row->by[ORDER_SELF].least[side] = row->by[ORDER_TOTAL].least[side] =
					0;
	}
	if (comparison->absolute)
		vec_push(&changes->rows,
			 (struct changed){ .name = catalog_add_string(changes->view->cat, "[all]"),
					   .is_whole = true,
					   .by[ORDER_TOTAL] = changes->whole });

	struct noise_model rows = model_noise(changes, comparison->absolute, 2 * changes->rows.len);
	struct noise_model whole = model_noise(changes, true, 1);

	estimate_noise(&changes->whole, &whole);
	vec_for_each(&changes->rows, row)
		for (struct change *change = row->by; change < row->by + 2; change++)
			estimate_noise(change, &rows);
	if (changes->rows.len)
		qsort_r(changes->rows.items, changes->rows.len, sizeof(struct changed),
			compare_rows, changes);
}
