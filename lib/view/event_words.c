#include "view/event_words.h"

#include "stream/gpu_names.h"
#include "view/amount.h"

bool event_is_sampled(const struct catalog *cat, event_id event)
{
	enum event_kind kind = catalog_event_kind(cat, event);

	return kind == EVENT_KIND_CPU || kind == EVENT_KIND_OTHER;
}

bool event_counts_calls(const struct catalog *cat, event_id event)
{
	enum event_kind kind = catalog_event_kind(cat, event);

	return kind == EVENT_KIND_GPU || kind == EVENT_KIND_GPU_WAIT;
}

struct slice profile_event_title(const struct profile *profile, event_id event)
{
	static const char *const titles[EVENT_KIND_COUNT] = {
		[EVENT_KIND_GPU] = "GPU",
		[EVENT_KIND_GPU_IDLE] = "GPU idle",
		[EVENT_KIND_WAIT] = "Waiting",
		[EVENT_KIND_ENERGY] = "Energy",
		[EVENT_KIND_GPU_WAIT] = "Waiting for the GPU",
	};
	const struct catalog *cat = profile->sink.cat;
	const char *title = titles[catalog_event_kind(cat, event)];
	struct slice name = catalog_event_name(cat, event);

	if (slice_equal(name, SLICE(EVENT_WALL)))
		return SLICE("Running and waiting");
	if (slice_equal(name, SLICE(EVENT_GPU_MEMORY)))
		return SLICE("GPU memory at the peak");
	if (slice_equal(name, SLICE(EVENT_GPU_ALLOC)))
		return SLICE("GPU memory allocated");
	if (slice_equal(name, SLICE(EVENT_GPU_OOM_HELD)))
		return SLICE("GPU memory held when it ran out");
	if (title)
		return slice_of(title);
	if (event_name_is_clock(name) && profile->events.len && event == profile->events.items[0])
		return SLICE("CPU");
	return name.len ? name : SLICE(EVENT_SAMPLES);
}

const char *profile_count_noun(const struct profile *profile, event_id event)
{
	struct event_total total = profile_total(profile, event);

	if (event_counts_calls(profile->sink.cat, event))
		return "call";
	return event_is_sampled(profile->sink.cat, event) && total.count != total.weight ? "sample"
											 : NULL;
}

void profile_describe_event(const struct profile *profile, event_id event, struct buf *to)
{
	struct event_total total = profile_total(profile, event);
	struct slice unit = catalog_event_unit(profile->sink.cat, event);
	const char *noun = profile_count_noun(profile, event);

	buf_add(to, profile_event_title(profile, event));
	buf_printf(to, ": %s", amount_of(total.weight, unit).text);
	if (noun)
		buf_printf(to, " in %s %s%s", amount_count(total.count).text, noun,
			   total.count == 1 ? "" : "s");
}
