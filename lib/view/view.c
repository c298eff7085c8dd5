#include "view/view.h"

#include "base/diag.h"
#include "base/number.h"
#include "view/amount.h"
#include "view/load.h"
#include "view/waiting.h"

#define LEAST_OWN_SHARE 0.25

struct view *view_new(const struct view_options *options, unsigned keep, struct error *err)
{
	AUTO(view) *view = xcalloc(1, sizeof(*view));

	view->cat = catalog_new();
	view->profile = profile_new(view->cat, keep);
	view->functions = functions_new(view->cat);
	view->own = own_new(view->functions, &options->own, err);
	if (!view->own || !time_range_parse(&view->profile->range, options->from, options->to, err))
		return NULL;
	return TAKE(view);
}

void view_free(struct view *view)
{
	if (!view)
		return;
	own_free(view->own);
	functions_free(view->functions);
	profile_free(view->profile);
	catalog_free(view->cat);
	free(view);
}

static bool asks_for_waits(const struct cli_words *events)
{
	vec_for_each(events, name)
		if (!strcmp(*name, EVENT_WAIT) || !strcmp(*name, EVENT_WALL) ||
		    !strcmp(*name, "all"))
			return true;
	return !events->len;
}

bool view_load(struct view *view, struct view_options *options, struct cli_operands files,
	       struct error *err)
{
	struct profile *profile = view->profile;
	bool drops_parked =
		!options->parked && profile->keep & KEEP_STACK && asks_for_waits(&options->events);

	if (drops_parked)
		profile->keep |= WAITING_KEEP;
	if (!profile_load_begin(profile, files, err))
		return false;

	uint64_t parked_ns = drops_parked ? waiting_drop_parked(profile, view->own) : 0;

	profile_load_end(profile, &options->events);
	if (parked_ns)
		diag_print(
			"set apart %s that threads waited with nothing to do; --parked counts it",
			amount_time(parked_ns).text);
	return true;
}

uint64_t view_own_weight(const struct view *view, event_id event)
{
	uint64_t weight = 0;

	vec_for_each(&view->profile->tallies, tally)
		if (tally->key->event == event &&
		    own_depth(view->own, catalog_stack(view->cat, tally->key->stack), OWNER_USER))
			weight = number_add(weight, tally->weight);
	return weight;
}

bool view_leads_with_own_code(const struct view *view, event_id event)
{
	return fraction_of(view_own_weight(view, event),
			   profile_total(view->profile, event).weight) >= LEAST_OWN_SHARE;
}
