/* See "Data format" in gProfiler's README, and its merge.py for the header's keys. */
#include <inttypes.h>
#include <time.h>

#include "base/diag.h"
#include "base/number.h"
#include "export/export.h"
#include "export/losses.h"
#include "view/escape.h"
#include "view/event_words.h"
#include "view/label.h"

#define FEWEST_PARTS 1000

struct line {
	struct slice text;
	uint64_t weight;
};

struct collapsed {
	const struct profile *profile;
	struct intern texts, containers;
	VEC(struct line) lines;
	VEC(name_id) frame_names;
	struct buf text;
};

static void collapsed_fini(struct collapsed *collapsed)
{
	intern_fini(&collapsed->texts);
	intern_fini(&collapsed->containers);
	vec_fini(&collapsed->lines);
	vec_fini(&collapsed->frame_names);
	buf_fini(&collapsed->text);
}

static void describe_frame(struct buf *to, const struct catalog *cat, const struct frame *frame)
{
	struct label_style style = { .raw = frame->symbol, .mark_kernel = true, .mark_jit = true };

	label_frame(cat, frame, &style, to);
	if (frame->flags & FRAME_PYTHON)
		buf_add(to, SLICE("_[p]"));
	else if (frame->flags & FRAME_RUBY)
		buf_add(to, SLICE("_[rb]"));
}

/* @text as one field of one line. */
static void add_field(struct buf *to, struct slice text)
{
	size_t start = to->len;

	diag_add_printable(to, text);
	for (size_t i = start; i < to->len; i++)
		if (to->ptr[i] == ';')
			to->ptr[i] = ':';
}

static struct slice name_of(struct collapsed *collapsed, frame_id frame)
{
	struct catalog *cat = collapsed->profile->sink.cat;
	name_id *name = vec_at(&collapsed->frame_names, frame);

	if (unlikely(!*name)) {
		SCOPED(buf) text = { 0 };
		SCOPED(buf) field = { 0 };

		describe_frame(&text, cat, catalog_frame(cat, frame));
		add_field(&field, buf_slice(&text));
		*name = catalog_add_name(cat, buf_slice(&field));
	}
	return catalog_name(cat, *name);
}

static void add_tally(struct collapsed *collapsed, const struct tally *tally)
{
	const struct catalog *cat = collapsed->profile->sink.cat;
	struct slice container =
		catalog_name(cat, profile_container(collapsed->profile, tally->key));
	struct stack stack = catalog_stack(cat, tally->key->stack);
	struct buf *text = &collapsed->text;

	if (container.len)
		intern_add(&collapsed->containers, container);
	text->len = 0;
	buf_add(text, SLICE("0;"));
	add_field(text, container);
	/* Folded stacks have the thread's name as their first frame already. */
	if (tally->key->comm || !stack.depth) {
		buf_add_byte(text, ';');
		add_field(text, tally->key->comm ? catalog_name(cat, tally->key->comm)
						 : SLICE("[unknown]"));
	}
	for (size_t i = 0; i < stack.depth; i++) {
		buf_add_byte(text, ';');
		buf_add(text, name_of(collapsed, stack.frames[i]));
	}

	uint32_t number = intern_add(&collapsed->texts, buf_slice(text));
	struct line *line = vec_at(&collapsed->lines, number);

	*line = (struct line){ intern_key(&collapsed->texts, number),
			       number_add(line->weight, tally->weight) };
}

static void write_time(struct output *out, const char *key, int64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
	struct tm parts;
	char text[64];

	if (gmtime_r(&seconds, &parts) && strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", &parts))
		output_printf(out, ",\"%s\":\"%s\"", key, text);
}

/*
 * What the lines add up to. Samples are counted. Waits and kernels are not alike and may be few, so
 * their time is cut into enough equal parts to keep its shares. Bytes and energy stay as they are.
 */
static uint64_t count_to_share(const struct profile *profile, event_id event)
{
	const struct catalog *cat = profile->sink.cat;
	struct event_total total = profile_total(profile, event);

	if (event_is_sampled(cat, event) &&
	    !slice_equal(catalog_event_name(cat, event), SLICE(EVENT_WALL)))
		return MAX(total.count, 1);
	if (!catalog_event_is_time(cat, event))
		return total.weight;

	uint64_t part_ns = NS_PER_MS;

	while (part_ns > 1 && total.weight / part_ns < FEWEST_PARTS)
		part_ns /= 10;
	return (total.weight + part_ns / 2) / part_ns;
}

static void write_metadata(struct output *out, const struct profile *profile, event_id event)
{
	const struct catalog *cat = profile->sink.cat;
	struct event_total total = profile_total(profile, event);
	struct interval times = profile_interval(profile);

	json_text(out,
		  "\"metadata\":{\"profiling_mode\":\"cpu\",\"exporter\":\"perfpipe\",\"event\":",
		  catalog_event_name(cat, event));
	if (total.weight && slice_equal(catalog_event_unit(cat, event), SLICE(UNIT_NS)))
		output_printf(out, ",\"run_arguments\":{\"frequency\":%.6g}",
			      NS_PER_SECOND * (double)count_to_share(profile, event) /
				      (double)total.weight);
	else if (!event_is_sampled(cat, event))
		json_text(out, ",\"unit\":", catalog_event_unit(cat, event));
	if (profile->unix_times && times.first_ns != UNKNOWN) {
		write_time(out, "start_time", times.first_ns);
		write_time(out, "end_time", times.last_ns);
	}
	output_add(out, SLICE(",\"lost\":"));
	json_losses(out, profile);
	output_add_byte(out, '}');
}

static void write_header(struct output *out, const struct collapsed *collapsed, event_id event)
{
	output_add(out, SLICE("# {\"containers\":["));
	for (uint32_t i = 0; i < intern_count(&collapsed->containers); i++)
		json_text(out, i ? "," : "", intern_key(&collapsed->containers, i));
	output_add(out, SLICE("],\"container_names_enabled\":true,"));
	write_metadata(out, collapsed->profile, event);
	output_add(out,
		   SLICE(",\"metrics\":{},\"application_metadata\":[null],"
			 "\"application_metadata_enabled\":true,\"profiling_mode\":\"cpu\"}\n"));
}

/*
 * The format takes samples to be alike, and ours may not be. So the samples are shared out by
 * weight, rounding the running sum so that the total stays exact. Alike samples stay as they are.
 */
static void write_lines(struct output *out, const struct collapsed *collapsed, event_id event)
{
	struct event_total total = profile_total(collapsed->profile, event);
	uint64_t count = count_to_share(collapsed->profile, event);
	uint64_t weight = 0, written = 0;

	vec_for_each(&collapsed->lines, line) {
		weight = number_add(weight, line->weight);

		uint64_t due = (uint64_t)(((unsigned __int128)weight * count + total.weight / 2) /
					  total.weight);

		if (due > written) {
			output_add(out, line->text);
			output_printf(out, " %" PRIu64 "\n", due - written);
		}
		written = due;
	}
}

static int compare_lines(const void *left, const void *right)
{
	return slice_compare(((const struct line *)left)->text, ((const struct line *)right)->text);
}

bool export_gprofiler(const struct profile *profile, struct output *out, struct error *err)
{
	SCOPED(collapsed) collapsed = { .profile = profile };
	event_id event = profile->events.len ? profile->events.items[0] : 0;

	if (profile->events.len > 1)
		diag_print("writing only %s, as a .col file has one event; choose another with "
			   "--event",
			   catalog_event_name(profile->sink.cat, event).ptr);
	vec_for_each(&profile->tallies, tally)
		if (profile->events.len && tally->key->event == event)
			add_tally(&collapsed, tally);
	vec_sort(&collapsed.lines, compare_lines);
	write_header(out, &collapsed, event);
	write_lines(out, &collapsed, event);
	return output_finish(out, err);
}
