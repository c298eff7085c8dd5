/* flame.h - flame graphs of a profile, or of how it differs from an earlier one. */
#pragma once

#include "base/output.h"
#include "view/comparison.h"

struct flame {
	const struct profile *profile;	     /* settled, with KEEP_STACK */
	const struct comparison *comparison; /* whose second profile that is, or NULL */
	const char *title;
	bool reversed;
};

/* One page with all that it needs, and a switch between the events. */
void flame_write_html(const struct flame *flame, struct output *out);

/* A picture with no script, and the events one above the other. */
void flame_write_svg(const struct flame *flame, struct output *out);
