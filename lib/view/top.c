#include "view/top.h"

#include "view/groups.h"
#include "view/table.h"

struct top {
	const struct profile *profile;
	const struct top_options *options;
	struct functions *functions;
	struct table table;
};

static const char *const name_headings[] = {
	[BY_FUNCTION] = "FUNCTION", [BY_LINE] = "LINE",	      [BY_BINARY] = "BINARY",
	[BY_THREAD] = "THREAD",	    [BY_PROCESS] = "PROCESS", [BY_CONTAINER] = "CONTAINER",
	[BY_DEVICE] = "DEVICE",	    [BY_HOST] = "HOST",	      [BY_RANK] = "RANK",
};

unsigned top_keep(enum top_by by)
{
	return by < BY_THREAD ? KEEP_STACK : groups_keep(by);
}

static void start_table(struct top *top, event_id event, const char *const *headings)
{
	const struct catalog *cat = top->profile->sink.cat;
	SCOPED(buf) title = { 0 };

	profile_describe_event(top->profile, event, &title);
	table_start(&top->table, catalog_event_name(cat, event), catalog_event_unit(cat, event),
		    buf_slice(&title), headings);
}

static void add_code_row(struct table *table, const struct ranked *row, uint64_t whole,
			 bool with_calls)
{
	table_row(table, TONE_PLAIN);
	table_weight(table, row->self);
	table_share(table, fraction_of(row->self, whole));
	table_weight(table, row->total);
	table_share(table, fraction_of(row->total, whole));
	if (with_calls) {
		table_count(table, row->total_count);
		table_weight(table, row->total_count ? row->total / row->total_count : 0);
	}
	table_text(table, slice_of(code_styles[row->kind].name));
}

static void print_code(struct top *top, event_id event)
{
	const struct catalog *cat = top->profile->sink.cat;
	const char *name = name_headings[top->options->by];
	const char *sampled[] = { "SELF", "SELF%", "TOTAL", "TOTAL%", "KIND", name, NULL };
	const char *timed[] = { "SELF", "SELF%", "TOTAL", "TOTAL%", "CALLS",
				"MEAN", "KIND",	 name,	  NULL };
	bool with_calls = top->options->tsv || catalog_event_kind(cat, event) == EVENT_KIND_GPU;
	SCOPED(ranking) ranking = { 0 };

	ranking_build(&ranking, top->profile, top->functions, event,
		      (enum ranking_by)top->options->by, top->options->order);

	size_t shown = table_rows_shown(ranking.rows.len, top->options->limit);

	start_table(top, event, with_calls ? timed : sampled);
	for (size_t i = 0; i < shown; i++) {
		add_code_row(&top->table, &ranking.rows.items[i],
			     profile_total(top->profile, event).weight, with_calls);
		table_text(&top->table, catalog_name(cat, ranking.rows.items[i].name));
	}
	table_finish(&top->table, ranking.rows.len - shown);
}

static void add_group_name(struct table *table, const struct catalog *cat,
			   const struct group *group)
{
	SCOPED(buf) name = { 0 };

	buf_add(&name, catalog_name(cat, group->name));
	if (group->comm)
		buf_printf(&name, " (%s)", catalog_name(cat, group->comm).ptr);
	if (group->straggles)
		buf_add(&name, SLICE(": straggler"));
	table_text(table, buf_slice(&name));
}

static void print_groups(struct top *top, event_id event)
{
	const struct catalog *cat = top->profile->sink.cat;
	enum top_by by = top->options->by;
	const char *count = catalog_event_kind(cat, event) == EVENT_KIND_GPU ? "CALLS" : "SAMPLES";
	const char *peers[] = { "TOTAL",     "TOTAL%",		count, "ELAPSED",
				"VS-MEDIAN", name_headings[by], NULL };
	const char *others[] = { "TOTAL", "TOTAL%", count, "ELAPSED", name_headings[by], NULL };
	struct table *table = &top->table;
	SCOPED(groups) groups = { 0 };

	groups_build(&groups, top->profile, event, by);

	size_t shown = table_rows_shown(groups.list.len, top->options->limit);

	start_table(top, event, groups_are_peers(by) ? peers : others);
	for (const struct group *group = groups.list.items; group < groups.list.items + shown;
	     group++) {
		table_row(table, group->straggles ? TONE_WORSE : TONE_PLAIN);
		table_weight(table, group->weight);
		table_share(table,
			    fraction_of(group->weight, profile_total(top->profile, event).weight));
		table_count(table, group->count);
		if (group->times.first_ns == UNKNOWN)
			table_blank(table);
		else
			table_duration(table, interval_ns(group->times));
		if (groups.median)
			table_change(table, fraction_of(group->weight, groups.median) - 1);
		else if (groups_are_peers(by))
			table_blank(table);
		add_group_name(table, cat, group);
	}
	table_finish(table, groups.list.len - shown);
}

void top_print(const struct profile *profile, const struct top_options *options, struct output *out)
{
	AUTO(functions) *functions = functions_new(profile->sink.cat);
	struct top top = { profile, options, functions, { .out = out, .tsv = options->tsv } };

	vec_for_each(&profile->events, event) {
		if (options->by < BY_THREAD)
			print_code(&top, *event);
		else
			print_groups(&top, *event);
	}
	table_fini(&top.table);
}
