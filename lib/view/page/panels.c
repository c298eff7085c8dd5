#include "view/page/panels.h"

#include "base/diag.h"
#include "view/amount.h"

#define MAX_REMARKS 40

static void add_panel(struct panels *panels, const struct flame *flame, event_id event,
		      const struct event_pair *pair, bool reversed)
{
	struct functions *functions = panels->functions;
	struct panel panel = { event, pair, { .functions = functions, .reversed = reversed }, 0 };

	graph_add(&panel.graph, flame->profile, event, SIDE_PRESENT);
	if (pair)
		graph_add(&panel.graph, flame->comparison->before, pair->before, SIDE_EARLIER);
	vec_for_each(&panel.graph.paths, path) {
		for (size_t i = 0; i < path->depth; i++) {
			function_id function = functions_site(functions, path->sites[i])->function;

			panel.kinds |= 1U << functions->list.items[function].kind;
		}
	}
	graph_sort(&panel.graph);
	vec_push(&panels->list, panel);
}

static void add_remark(struct remarks *remarks, struct catalog *cat, const char *side,
		       name_id source, struct slice text)
{
	SCOPED(buf) line = { 0 };

	if (remarks->count++ >= MAX_REMARKS)
		return;
	buf_printf(&line, "%s%s%s", side, catalog_name(cat, source).ptr, source ? ": " : "");
	diag_add_printable(&line, text);
	vec_push(&remarks->shown, catalog_add_name(cat, buf_slice(&line)));
}

static void add_remarks(struct panels *panels, const struct profile *profile, const char *side)
{
	struct catalog *cat = profile->sink.cat;
	SCOPED(buf) text = { 0 };

	vec_for_each(&profile->losses, lost) {
		text.len = 0;
		lost_describe(cat, lost, &text);
		add_remark(&panels->lost, cat, side, lost->source, buf_slice(&text));
	}
	vec_for_each(&profile->notes, note)
		add_remark(&panels->notes, cat, side, note->source, catalog_name(cat, note->text));
}

static void end_remarks(struct remarks *remarks, struct catalog *cat)
{
	if (remarks->count <= MAX_REMARKS)
		return;

	AUTO_FREE char *rest =
		xasprintf("and %s more", amount_count(remarks->count - MAX_REMARKS).text);

	vec_push(&remarks->shown, catalog_add_string(cat, rest));
}

void panels_init(struct panels *panels, const struct flame *flame, bool reversed)
{
	struct catalog *cat = flame->profile->sink.cat;

	*panels = (struct panels){ .functions = functions_new(cat) };
	if (flame->comparison) {
		panels->functions->by_name = true;
		vec_for_each(&flame->comparison->pairs, pair)
			add_panel(panels, flame, pair->after, pair, reversed);
		add_remarks(panels, flame->comparison->before, "before: ");
	} else {
		vec_for_each(&flame->profile->events, event)
			add_panel(panels, flame, *event, NULL, reversed);
	}
	add_remarks(panels, flame->profile, flame->comparison ? "after: " : "");
	end_remarks(&panels->lost, cat);
	end_remarks(&panels->notes, cat);
}

void panels_fini(struct panels *panels)
{
	vec_for_each(&panels->list, panel)
		graph_fini(&panel->graph);
	vec_fini(&panels->list);
	vec_fini(&panels->lost.shown);
	vec_fini(&panels->notes.shown);
	functions_free(panels->functions);
}
