#include "view/sections.h"

#include <ctype.h>

#include "base/diag.h"
#include "base/number.h"
#include "stream/gpu_names.h"
#include "stream/wait_reason.h"
#include "view/amount.h"
#include "view/escape.h"
#include "view/event_words.h"
#include "view/groups.h"
#include "view/ranking.h"
#include "view/source.h"

#define SHORTEST_NAME 24 /* characters */

#define NEARLY_ALL 0.9
#define LIGHTEST_ROW 0.005
#define FEWEST_PROCESSES 4 /* for a run to be shown as a build is */
#define FEW_ROWS 3
#define LEAST_STARVED 0.1 /* idle time against busy time, for its suppliers to be shown */

#define WORKER_LOOP "_worker_loop" /* of PyTorch's DataLoader */

void sections_say(const struct sections *sections, const char *format, ...)
{
	SCOPED(buf) line = { 0 };
	va_list args;

	va_start(args, format);
	buf_vprintf(&line, format, args);
	va_end(args);
	diag_add_printable(&sections->out->buf, buf_slice(&line));
	output_add_byte(sections->out, '\n');
}

/* Appends a space, and @word so that a shell takes it as it is. */
static void add_word(struct buf *to, const char *word)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-./:@_";

	if (*word && !word[strspn(word, plain)]) {
		buf_printf(to, " %s", word);
		return;
	}
	buf_add(to, SLICE(" '"));
	for (; *word; word++)
		buf_add(to, *word == '\'' ? SLICE("'\\''") : (struct slice){ word, 1 });
	buf_add_byte(to, '\'');
}

static void add_option(struct buf *to, const char *option, const char *value)
{
	if (!value)
		return;
	add_word(to, option);
	add_word(to, value);
}

static const char *relative_path(const char *path)
{
	AUTO_FREE char *here = getcwd(NULL, 0);
	struct slice rest = slice_of(path);

	return here && slice_strip_prefix(&rest, slice_of(here)) &&
			       slice_strip_prefix(&rest, SLICE("/")) && rest.len &&
			       !strchr("-/", rest.ptr[0])
		       ? rest.ptr
		       : path;
}

/* A pipe cannot be read again, so it has no name to give. */
static void add_input(struct buf *to, struct cli_operands files)
{
	bool is_named = files.len && files.len <= FEW_ROWS;

	for (size_t i = 0; i < files.len; i++)
		is_named &= files.items[i][0] != '-' &&
			    !slice_starts_with(slice_of(files.items[i]), SLICE("/dev/"));
	for (size_t i = 0; is_named && i < files.len; i++)
		add_word(to, relative_path(files.items[i]));
	if (!is_named)
		add_word(to, "PROFILE");
}

void sections_suggest(const struct sections *sections, const char *command, const char *name,
		      bool with_times)
{
	const struct view_options *options = &sections->options->view;
	SCOPED(buf) words = { 0 };
	/* An option's value may start with a dash, but an operand only after "--". */
	bool needs_dashes = name && *name == '-' && !strstr(command, " --");

	if (name && !needs_dashes)
		add_word(&words, name);
	if (with_times && sections->startup.from_ms)
		buf_printf(&words, " --from +%.10g", sections->startup.from_ms / 1e3);
	if (with_times && sections->startup.to_ms != NO_SLOT)
		buf_printf(&words, " --to +%.10g", sections->startup.to_ms / 1e3);
	add_option(&words, "--from", options->from);
	add_option(&words, "--to", options->to);
	vec_for_each(&options->own, pattern)
		add_option(&words, "--own", *pattern);
	if (needs_dashes)
		add_option(&words, "--", name);
	add_input(&words, sections->options->files);
	sections_say(sections, "  $ perfpipe %s%s", command, buf_string(&words));
}

/* For a command that ends in --event. */
static void suggest_for_event(const struct sections *sections, const char *command, event_id event)
{
	const struct catalog *cat = sections->view->cat;
	bool is_first_cpu = event == profile_event_of_kind(sections->view->profile, EVENT_KIND_CPU);
	enum event_kind kind = catalog_event_kind(cat, event);

	sections_suggest(sections, command,
			 is_first_cpu ? "cpu" : catalog_event_name(cat, event).ptr,
			 kind != EVENT_KIND_MEMORY && kind != EVENT_KIND_ENERGY);
}

/* A qualified name says most at its end, and a template's instance at its start. */
static void add_shortened(struct buf *to, struct slice name, size_t most)
{
	size_t length = text_length(name);

	if (length <= most) {
		buf_add(to, name);
	} else if (slice_find(name, ':') && isalpha((unsigned char)name.ptr[name.len - 1])) {
		buf_add(to, SLICE("..."));
		buf_add(to, slice_skip(name, text_head(name, length - (most - 3)).len));
	} else {
		text_add_shortened(to, name, most - 3);
	}
}

static void add_name(struct buf *to, const struct catalog *cat, name_id name, size_t end_column)
{
	size_t used = text_length(buf_slice(to));

	add_shortened(to, catalog_name(cat, name), MAX(end_column, used + SHORTEST_NAME) - used);
}

static void start_row(struct buf *line, const struct catalog *cat, event_id event, uint64_t weight,
		      uint64_t whole)
{
	buf_printf(line, "  %6s %9s  ", amount_share(weight, whole).text,
		   amount_of(weight, catalog_event_unit(cat, event)).text);
}

static void print_source(const struct sections *sections, const struct site *site, size_t indent)
{
	SCOPED(source_file) file = { 0 };
	SCOPED(buf) text = { 0 };

	source_file_read(&file, sections->view->profile, site, NULL);
	if (file.state != SOURCE_SAME)
		return;
	text_add_shortened(&text, slice_trim(source_file_line(&file, site->line)),
			   SUMMARY_WIDTH - indent - 3);
	for (size_t i = 0; i < text.len; i++)
		if (text.ptr[i] == '\t')
			text.ptr[i] = ' ';
	sections_say(sections, "%*s%s", (int)indent, "", buf_string(&text));
}

/* Says how much of a row a callee or a reason has, unless that is nearly all. */
static void add_part(struct buf *to, uint64_t part, uint64_t whole)
{
	if (fraction_of(part, whole) < NEARLY_ALL)
		buf_printf(to, " (%.0f%%)", 100 * fraction_of(part, whole));
}

void sections_print_row(const struct sections *sections, const struct hotspot *hotspot,
			event_id event, uint64_t whole, bool with_source)
{
	const struct catalog *cat = sections->view->cat;
	SCOPED(buf) line = { 0 };
	SCOPED(buf) end = { 0 };

	start_row(&line, cat, event, hotspot->weight, whole);

	size_t indent = line.len + 2;

	if (hotspot->reason) {
		buf_printf(&end, " %s", catalog_name(cat, hotspot->reason).ptr);
		add_part(&end, hotspot->reason_weight, hotspot->weight);
	}
	if (catalog_event_kind(cat, event) == EVENT_KIND_GPU_WAIT && hotspot->count)
		buf_printf(&end, ", %s call%s, mean %s", amount_count(hotspot->count).text,
			   hotspot->count == 1 ? "" : "s",
			   amount_time(hotspot->weight / hotspot->count).text);

	size_t room = SUMMARY_WIDTH - MIN(end.len, SUMMARY_WIDTH);

	add_name(&line, cat, hotspot->place, room);
	if (hotspot->callee && line.len + strlen(" > ") + SHORTEST_NAME <= room) {
		SCOPED(buf) part = { 0 };

		add_part(&part, hotspot->callee_weight, hotspot->weight);
		buf_add(&line, SLICE(" > "));
		add_name(&line, cat, hotspot->callee, room - part.len);
		buf_add(&line, buf_slice(&part));
	}
	sections_say(sections, "%s%s", buf_string(&line), buf_string(&end));
	if (with_source && hotspot->site && hotspot->site->file && hotspot->site->line)
		print_source(sections, hotspot->site, indent);
}

static void print_rows(const struct sections *sections, const struct hotspots *hotspots,
		       event_id event, size_t limit, size_t with_source)
{
	for (size_t i = 0; i < MIN(hotspots->list.len, limit); i++) {
		const struct hotspot *hotspot = &hotspots->list.items[i];

		if (i && !sections->options->limit &&
		    fraction_of(hotspot->weight, hotspots->weight) < LIGHTEST_ROW)
			break;
		sections_print_row(sections, hotspot, event, hotspots->weight,
				   sections->options->source && i < with_source);
	}
}

/* One line: "by module: pandas 66.4%, numpy 14.5%". Nothing if one row is all there is. */
static void print_breakdown(const struct sections *sections, event_id event, enum ranking_by by,
			    const char *heading)
{
	const struct view *view = sections->view;
	uint64_t whole = profile_total(view->profile, event).weight;
	SCOPED(ranking) ranking = { 0 };
	SCOPED(buf) line = { 0 };

	ranking_build(&ranking, view, event, by, ORDER_SELF);
	buf_printf(&line, "  %s:", heading);
	for (size_t i = 0; i < MIN(ranking.rows.len, FEW_ROWS + 1); i++) {
		const struct ranked *row = &ranking.rows.items[i];
		size_t len = line.len;

		buf_add(&line, i ? SLICE(", ") : SLICE(" "));
		add_shortened(&line, catalog_name(view->cat, row->name), SUMMARY_WIDTH / 3);
		buf_printf(&line, " %s", amount_share(row->self, whole).text);
		if (i &&
		    (line.len > SUMMARY_WIDTH || fraction_of(row->self, whole) < LIGHTEST_ROW)) {
			line.len = len;
			break;
		}
	}
	if (by != RANK_MODULES ||
	    (ranking.rows.items[0].kind < CODE_GPU &&
	     fraction_of(ranking.rows.items[0].self, whole) < 1 - LIGHTEST_ROW))
		sections_say(sections, "%s", buf_string(&line));
}

static void print_matches(const struct sections *sections, uint64_t all, uint64_t unmatched,
			  const char *what)
{
	SCOPED(buf) rest = { 0 };

	if (unmatched)
		buf_printf(&rest, "; %s under [unattributed]", amount_count(unmatched).text);
	sections_say(sections, "  %s of %s %s matched to a launch stack%s",
		     amount_count(all - unmatched).text, amount_count(all).text, what,
		     buf_string(&rest));
}

/* Copies and memsets get a line only when some did not match. */
static void print_all_matches(const struct sections *sections)
{
	const struct run_totals *totals = &sections->totals;

	if (totals->kernels)
		print_matches(sections, totals->kernels, totals->unmatched_kernels, "kernels");
	if (totals->transfers &&
	    (totals->unmatched_transfers || !totals->kernels || sections->options->limit))
		print_matches(sections, totals->transfers, totals->unmatched_transfers,
			      "copies and memsets");
}

/* A build is many programs, and which of them was slow matters more than their functions. */
static bool print_processes(const struct sections *sections, event_id event)
{
	const struct view *view = sections->view;
	SCOPED(groups) processes = { 0 };
	SCOPED(map) comms = { 0 };

	groups_build(&processes, view->profile, event, GROUP_PROCESSES);
	vec_for_each(&processes.list, process)
		map_put(&comms, process->comm);
	if (processes.list.len < FEWEST_PROCESSES || comms.len < FEW_ROWS)
		return false;
	groups_join_repeats(&processes, view->cat);
	for (size_t i = 0; i < MIN(processes.list.len, sections->options->limit ?: FEW_ROWS + 2);
	     i++) {
		const struct group *process = &processes.list.items[i];
		SCOPED(buf) line = { 0 };
		SCOPED(buf) command = { 0 };

		if (process->cmdline)
			cmdline_abridge(catalog_name(view->cat, process->cmdline), &command);
		else
			buf_add(&command, catalog_name(view->cat, process->comm ?: process->name));
		start_row(&line, view->cat, event, process->weight,
			  profile_total(view->profile, event).weight);
		if (process->processes > 1)
			buf_printf(&line, "%s times: ", amount_count(process->processes).text);
		text_add_shortened(&line, buf_slice(&command), SUMMARY_WIDTH - line.len - 3);
		sections_say(sections, "%s", buf_string(&line));
	}
	print_breakdown(sections, event, RANK_FUNCTIONS, "innermost");
	suggest_for_event(sections, "top --by comm --event", event);
	return true;
}

uint64_t sections_idle_while_waiting(const struct sections *sections, event_id idle)
{
	const struct catalog *cat = sections->view->cat;
	uint64_t weight = 0;

	vec_for_each(&sections->view->profile->tallies, tally) {
		if (tally->key->event != idle)
			continue;

		struct stack stack = catalog_stack(cat, tally->key->stack);

		if (ends_in_wait(cat, stack) &&
		    !slice_equal(leaf_marker(cat, stack), SLICE(WAIT_RUNNABLE)))
			weight = number_add(weight, tally->weight);
	}
	return weight;
}

/* The threads that launch no GPU work, or if there is a DataLoader, its workers. */
struct helpers {
	const struct catalog *cat;
	struct map launchers;
	name_id worker_loop;
	bool only_workers;
};

static void helpers_fini(struct helpers *helpers)
{
	map_fini(&helpers->launchers);
}

static bool is_helper(const struct tally *tally, void *context)
{
	const struct helpers *helpers = context;
	struct stack stack = catalog_stack(helpers->cat, tally->key->stack);

	if (!helpers->only_workers)
		return tally->key->tid != UNKNOWN &&
		       !map_get(&helpers->launchers,
				map_key(tally->key->host, (uint32_t)tally->key->tid));
	for (size_t i = 0; i < stack.depth; i++)
		if (catalog_frame(helpers->cat, stack.frames[i])->symbol == helpers->worker_loop)
			return true;
	return false;
}

/* A thread that waits for its data is not the cause: whoever makes the data is. */
static void print_helpers(const struct sections *sections, event_id idle)
{
	const struct view *view = sections->view;
	event_id cpu = profile_event_of_kind(view->profile, EVENT_KIND_CPU);
	event_id gpu = profile_event_of_kind(view->profile, EVENT_KIND_GPU);
	uint64_t waiting_ns = sections_idle_while_waiting(sections, idle);
	SCOPED(helpers) helpers = { .cat = view->cat,
				    .worker_loop = catalog_add_string(view->cat, WORKER_LOOP),
				    .only_workers = true };
	SCOPED(hotspots) hotspots = { 0 };

	if (cpu == NO_VIEW || waiting_ns < profile_total(view->profile, idle).weight / 4)
		return;
	vec_for_each(&view->profile->tallies, tally)
		if (tally->key->event == gpu)
			map_put(&helpers.launchers,
				map_key(tally->key->host, (uint32_t)tally->key->tid));
	hotspots_build(&hotspots, view, cpu, (struct tally_filter){ is_helper, &helpers });
	helpers.only_workers = hotspots.list.len;
	if (!helpers.only_workers)
		hotspots_build(&hotspots, view, cpu, (struct tally_filter){ is_helper, &helpers });
	if (!hotspots.list.len || (!helpers.only_workers && hotspots.weight < waiting_ns / 4))
		return;
	sections_say(sections, "%s: %s of CPU time",
		     helpers.only_workers ? "DataLoader workers"
					  : "Threads that launch no GPU work",
		     amount_of(hotspots.weight, catalog_event_unit(view->cat, cpu)).text);
	print_rows(sections, &hotspots, cpu, sections->options->limit ?: 1, 1);
	if (helpers.only_workers)
		suggest_for_event(sections, "tree --callees " WORKER_LOOP " --event", cpu);
	else
		suggest_for_event(sections, "top --by thread --event", cpu);
}

uint64_t sections_runnable_ns(const struct sections *sections)
{
	vec_for_each(&sections->waiting.reasons, reason)
		if (slice_equal(catalog_name(sections->view->cat, reason->name),
				SLICE(WAIT_RUNNABLE)))
			return reason->weight_ns;
	return 0;
}

/* The heaviest reasons. Lack of a free CPU is not the program's doing, and the verdict has it. */
static const struct wait_reason *reason_at(const struct sections *sections, size_t index)
{
	vec_for_each(&sections->waiting.reasons, reason)
		if (!slice_equal(catalog_name(sections->view->cat, reason->name),
				 SLICE(WAIT_RUNNABLE)) &&
		    !index--)
			return reason;
	return NULL;
}

static void describe_waiting(const struct sections *sections, struct buf *to)
{
	uint64_t blocked_ns = sections->waiting.waiting_ns - sections_runnable_ns(sections);
	const struct wait_reason *reason;

	buf_printf(to, "Waiting: %s in %s", amount_time(blocked_ns).text, sections->waiting.whose);
	for (size_t i = 0; i < FEW_ROWS && (reason = reason_at(sections, i)); i++)
		if (fraction_of(reason->weight_ns, blocked_ns) >= LIGHTEST_ROW)
			buf_printf(to, "%s %s %s", i ? "," : ";",
				   catalog_name(sections->view->cat, reason->name).ptr,
				   amount_share(reason->weight_ns, blocked_ns).text);
}

static void print_title(const struct sections *sections, event_id event)
{
	const struct run_totals *totals = &sections->totals;
	enum event_kind kind = catalog_event_kind(sections->view->cat, event);
	struct event_total total = profile_total(sections->view->profile, event);
	SCOPED(buf) title = { 0 };

	if (kind == EVENT_KIND_WAIT)
		describe_waiting(sections, &title);
	else
		profile_describe_event(sections->view->profile, event, &title);
	if (kind == EVENT_KIND_GPU_WAIT && total.count)
		buf_printf(&title, ", a mean of %s", amount_time(total.weight / total.count).text);
	if (kind == EVENT_KIND_GPU_IDLE && totals->idle_ns > 0)
		buf_printf(&title, ", %.1f%% of the GPU's time",
			   100 * totals->idle_ns / (totals->idle_ns + totals->busy_ns));
	if (kind == EVENT_KIND_ENERGY && sections->startup.from_ms)
		buf_add(&title, SLICE(" with start-up"));
	if (kind == EVENT_KIND_ENERGY && totals->watts > 0)
		buf_printf(&title, ", a mean of %.1f W", totals->watts);
	sections_say(sections, "%s", buf_string(&title));
}

static bool is_counted_wait(const struct tally *tally, void *context)
{
	const struct sections *sections = context;
	const struct catalog *cat = sections->view->cat;

	return waiting_counts(&sections->waiting, tally) &&
	       !slice_equal(leaf_marker(cat, catalog_stack(cat, tally->key->stack)),
			    SLICE(WAIT_RUNNABLE));
}

static void suggest_more(const struct sections *sections, const struct hotspots *hotspots,
			 event_id event, bool leads)
{
	const struct site *site = hotspots->list.len ? hotspots->list.items[0].site : NULL;
	const struct view *view = sections->view;
	bool has_lines = false;

	vec_for_each(&hotspots->list, hotspot)
		has_lines |= hotspot->site && hotspot->site->line;
	if (leads && site && site->file && site->line &&
	    functions_name(view->functions, site->function).len < SUMMARY_WIDTH / 2)
		sections_suggest(sections, "annotate",
				 functions_name(view->functions, site->function).ptr, true);
	else if (catalog_event_kind(view->cat, event) == EVENT_KIND_WAIT && reason_at(sections, 0))
		sections_suggest(sections, "tree --event wait --lines --callers",
				 catalog_name(view->cat, reason_at(sections, 0)->name).ptr, true);
	else if (has_lines)
		suggest_for_event(sections, "top --by own-line --event", event);
	else
		suggest_for_event(sections, "tree --event", event);
}

void sections_print_event(const struct sections *sections, event_id event, size_t limit, bool leads)
{
	const struct view *view = sections->view;
	enum event_kind kind = catalog_event_kind(view->cat, event);
	struct tally_filter filter = { kind == EVENT_KIND_WAIT ? is_counted_wait : NULL,
				       (void *)sections };
	bool has_own_code = view_leads_with_own_code(view, event);
	SCOPED(hotspots) hotspots = { 0 };

	print_title(sections, event);
	if (kind == EVENT_KIND_CPU && leads && !has_own_code && print_processes(sections, event))
		return;
	if (kind == EVENT_KIND_GPU)
		print_all_matches(sections);
	hotspots_build(&hotspots, view, event, filter);
	print_rows(sections, &hotspots, event, limit, leads ? FEW_ROWS : 0);
	if (leads && (kind == EVENT_KIND_GPU || event_is_sampled(view->cat, event))) {
		print_breakdown(sections, event, RANK_MODULES, "by module");
		if (has_own_code)
			print_breakdown(sections, event, RANK_FUNCTIONS, "innermost");
	}
	suggest_more(sections, &hotspots, event, leads);
	if (kind == EVENT_KIND_GPU_IDLE &&
	    sections->totals.idle_ns >= LEAST_STARVED * sections->totals.busy_ns)
		print_helpers(sections, event);
}

void sections_print_out_of_memory(const struct sections *sections)
{
	const struct view *view = sections->view;

	vec_for_each(&view->profile->events, event) {
		struct event_total total = profile_total(view->profile, *event);
		SCOPED(hotspots) hotspots = { 0 };

		if (!slice_equal(catalog_event_name(view->cat, *event), SLICE(EVENT_GPU_OOM)))
			continue;
		hotspots_build(&hotspots, view, *event, (struct tally_filter){ 0 });
		sections_say(sections, "Out of GPU memory: %s allocation%s failed, asking for %s",
			     amount_count(total.count).text, total.count == 1 ? "" : "s",
			     amount_of(total.weight, SLICE(UNIT_BYTES)).text);
		print_rows(sections, &hotspots, *event, sections->options->limit ?: 2, 1);
	}
	vec_for_each(&view->profile->events, event)
		if (slice_equal(catalog_event_name(view->cat, *event), SLICE(EVENT_GPU_OOM_HELD)))
			sections_print_event(sections, *event, sections->options->limit ?: FEW_ROWS,
					     false);
}
