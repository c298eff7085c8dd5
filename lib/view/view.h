/* view.h - what top, tree, annotate and summary start from: a profile, and whose code is in it. */
#pragma once

#include "view/own.h"
#include "view/profile.h"

struct view_options {
	struct cli_words events, own;
	const char *from, *to;
	bool parked;
};

#define CLI_VIEW(options)                                                        \
	CLI_WORDS("event", 'e', "NAME", &(options)->events,                      \
		  "only this event; wall is running and waiting (default all)"), \
		CLI_TIME_RANGE(&(options)->from, &(options)->to), CLI_OWN(&(options)->own)

#define CLI_PARKED(options) \
	CLI_FLAG("parked", 0, &(options)->parked, "count the waits of threads with nothing to do")

struct view {
	struct catalog *cat;
	struct profile *profile; /* empty: see profile_load() */
	struct functions *functions;
	struct own *own;
};

/* @keep is a set of enum profile_keep. Returns NULL and fills @err if an option's value is bad. */
struct view *view_new(const struct view_options *options, unsigned keep, struct error *err);
void view_free(struct view *view);
DEFINE_AUTO(view)

/*
 * profile_load(). A profile of stacks loses its parked threads' waits, and stderr says how much,
 * unless @options asks for them.
 */
bool view_load(struct view *view, struct view_options *options, struct cli_operands files,
	       struct error *err);

static inline const struct site *view_site(const struct view *view, frame_id frame)
{
	return functions_site(view->functions, functions_frame_site(view->functions, frame));
}

/* Borrowed until another frame is looked at. */
static inline const struct function *view_function(const struct view *view, frame_id frame)
{
	function_id function = view_site(view, frame)->function;

	return &view->functions->list.items[function];
}

static inline name_id view_line_name(const struct view *view, frame_id frame)
{
	return functions_line_name(view->functions, functions_frame_site(view->functions, frame));
}

/* The weight of the stacks of @event that have some of the user's code. */
uint64_t view_own_weight(const struct view *view, event_id event);

/* Whether enough of @event is in the user's code for a view to open with that code alone. */
bool view_leads_with_own_code(const struct view *view, event_id event);
