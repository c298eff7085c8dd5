#include "view/top.h"

#include "base/diag.h"
#include "view/event_words.h"
#include "view/table.h"

struct top {
	const struct view *view;
	const struct top_options *options;
	struct table table;
};

static const char *const group_headings[] = { "COMM",	"THREAD", "PROCESS", "CONTAINER",
					      "DEVICE", "HOST",	  "RANK" };

static enum group_by grouping_of(enum top_by by)
{
	return (enum group_by)(by - BY_COMM);
}

unsigned top_keep(enum top_by by)
{
	return by < BY_COMM ? KEEP_STACK : groups_keep(grouping_of(by));
}

static void start_table(struct top *top, event_id event, const char *const *headings)
{
	const struct catalog *cat = top->view->cat;
	SCOPED(buf) title = { 0 };

	profile_describe_event(top->view->profile, event, &title);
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
	const struct view *view = top->view;
	const char *name = ranking_heading((enum ranking_by)top->options->by);
	const char *sampled[] = { "SELF", "SELF%", "TOTAL", "TOTAL%", "KIND", name, NULL };
	const char *timed[] = { "SELF", "SELF%", "TOTAL", "TOTAL%", "CALLS",
				"MEAN", "KIND",	 name,	  NULL };
	bool with_calls = top->options->tsv || event_counts_calls(view->cat, event);
	enum ranking_by by = (enum ranking_by)top->options->by;
	SCOPED(ranking) ranking = { 0 };

	if (top->options->order == ORDER_TOTAL)
		ranking_build_pruned(&ranking, view, event, by);
	else
		ranking_build(&ranking, view, event, by, ORDER_SELF);

	size_t shown = table_rows_shown(ranking.rows.len, top->options->limit);

	start_table(top, event, with_calls ? timed : sampled);
	for (size_t i = 0; i < shown; i++) {
		add_code_row(&top->table, &ranking.rows.items[i],
			     profile_total(view->profile, event).weight, with_calls);
		table_text(&top->table, catalog_name(view->cat, ranking.rows.items[i].name));
	}
	table_finish(&top->table, ranking.rows.len - shown);
}

static void add_cmdline(struct buf *to, const struct top *top, const struct group *group)
{
	struct slice cmdline = catalog_name(top->view->cat, group->cmdline);

	if (top->options->tsv)
		buf_add(to, cmdline);
	else
		cmdline_abridge(cmdline, to);
}

static void add_group_name(struct top *top, const struct group *group)
{
	const struct catalog *cat = top->view->cat;
	SCOPED(buf) name = { 0 };

	buf_add(&name, catalog_name(cat, group->name));
	if (group->comm || group->uuid)
		buf_printf(&name, " (%s)", catalog_name(cat, group->comm ?: group->uuid).ptr);
	if (group->straggles)
		buf_add(&name, SLICE(": straggler"));
	if (group->cmdline && top->options->by != BY_COMM) {
		buf_add(&name, SLICE(": "));
		add_cmdline(&name, top, group);
	} else if (group->cmdline && group->processes > 1 && !top->options->tsv) {
		buf_printf(&name, "  (most, %s: ",
			   amount_of(group->heaviest_process, top->table.unit).text);
		add_cmdline(&name, top, group);
		buf_add_byte(&name, ')');
	}
	table_text(&top->table, buf_slice(&name));
}

static void add_group_row(struct top *top, const struct groups *groups, const struct group *group,
			  uint64_t whole)
{
	struct table *table = &top->table;

	table_row(table, group->straggles ? TONE_WORSE : TONE_PLAIN);
	table_weight(table, group->weight);
	table_share(table, fraction_of(group->weight, whole));
	table_count(table, group->count);
	if (group->times.first_ns == UNKNOWN)
		table_blank(table);
	else
		table_duration(table, interval_ns(group->times));
	if (top->options->by == BY_COMM)
		table_count(table, group->processes);
	else if (groups->median)
		table_change(table, fraction_of(group->weight, groups->median) - 1);
	else if (groups_are_peers(grouping_of(top->options->by)))
		table_blank(table);
	add_group_name(top, group);
}

static void print_groups(struct top *top, event_id event)
{
	enum group_by by = grouping_of(top->options->by);
	const char *count = event_counts_calls(top->view->cat, event) ? "CALLS" : "SAMPLES";
	const char *headings[7] = { "TOTAL", "TOTAL%", count, "ELAPSED" };
	size_t columns = 4;
	SCOPED(groups) groups = { 0 };

	if (groups_are_peers(by) || by == GROUP_COMMS)
		headings[columns++] = by == GROUP_COMMS ? "PROCESSES" : "VS-MEDIAN";
	headings[columns] = group_headings[by];
	groups_build(&groups, top->view->profile, event, by);

	size_t shown = table_rows_shown(groups.list.len, top->options->limit);

	start_table(top, event, headings);
	for (size_t i = 0; i < shown; i++)
		add_group_row(top, &groups, &groups.list.items[i],
			      profile_total(top->view->profile, event).weight);
	table_finish(&top->table, groups.list.len - shown);
}

static void explain_no_own_code(const struct view *view)
{
	vec_for_each(&view->profile->events, event)
		if (view_own_weight(view, *event))
			return;
	if (view->profile->events.len)
		diag_print(
			"no frame is in your own code; --own REGEX says which code is yours, and "
			"--by module shows what there is");
}

void top_print(const struct view *view, const struct top_options *options, struct output *out)
{
	struct top top = { view, options, { .out = out, .tsv = options->tsv } };

	if (ranks_own_code((enum ranking_by)options->by))
		explain_no_own_code(view);
	vec_for_each(&view->profile->events, event) {
		if (options->by < BY_COMM)
			print_code(&top, *event);
		else
			print_groups(&top, *event);
	}
	table_fini(&top.table);
}
