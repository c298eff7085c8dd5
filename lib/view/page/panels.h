/* panels.h - what the page and the picture both show: a graph for each event, and what was lost. */
#pragma once

#include "view/graph.h"
#include "view/page/flame.h"

struct panel {
	event_id event;
	const struct event_pair *pair; /* NULL without a comparison */
	struct graph graph;	       /* sorted */
	unsigned kinds;		       /* a bit for each enum code_kind that it has */
};

/* Sentences, few enough to show: the last may say how many more there are. */
struct remarks {
	VEC(name_id) shown;
	size_t count;
};

struct panels {
	struct functions *functions;
	VEC(struct panel) list;
	struct remarks lost, notes;
};

void panels_init(struct panels *panels, const struct flame *flame, bool reversed);
void panels_fini(struct panels *panels);
