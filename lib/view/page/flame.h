/* flame.h - flame graphs of a profile, or of how it differs from an earlier one. */
#pragma once

#include "base/output.h"
#include "view/comparison.h"

struct page_samples; /* samples.h */

struct flame {
	const struct profile *profile;	     /* settled; the picture needs KEEP_STACK */
	const struct comparison *comparison; /* whose second profile that is, or NULL */
	const char *title;		     /* or NULL, to make one up */
	bool reversed;
	const char *path, *before_path; /* of the profiles, or NULL */

	/* These are for the page alone. */
	struct page_samples *samples; /* of the profile, settled; or of the comparison */
	bool with_source;	      /* the user's source lines go into the page */
};

/* One page with all that it needs, and a switch between the events. */
bool flame_write_page(const struct flame *flame, struct output *out, struct error *err);

/* A picture with no script, and the events one above the other. */
void flame_write_svg(const struct flame *flame, struct output *out);
