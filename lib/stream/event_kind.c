#include "stream/event_kind.h"

#include "base/mem.h"

static const char *const kind_words[EVENT_KIND_COUNT] = {
	[EVENT_KIND_CPU] = "cpu",	    [EVENT_KIND_GPU] = "gpu",
	[EVENT_KIND_GPU_IDLE] = "gpu-idle", [EVENT_KIND_WAIT] = "wait",
	[EVENT_KIND_GPU_WAIT] = "gpu-wait", [EVENT_KIND_MEMORY] = "memory",
	[EVENT_KIND_ENERGY] = "energy",	    [EVENT_KIND_OTHER] = "other",
};

/* "events" and "samples" are what input that names no event gets, with periods and without. */
static const struct {
	const char *name, *quantity;
	enum event_kind kind;
} known_events[] = {
	{ EVENT_CPU_CLOCK, EVENT_CPU_CLOCK, EVENT_KIND_CPU },
	{ "task-clock", EVENT_CPU_CLOCK, EVENT_KIND_CPU },
	{ "cycles", "cycles", EVENT_KIND_CPU },
	{ "cpu-cycles", "cycles", EVENT_KIND_CPU },
	{ "cpu_cycles", "cycles", EVENT_KIND_CPU }, /* Arm's PMUs */
	{ "ref-cycles", "ref-cycles", EVENT_KIND_CPU },
	{ "events", "events", EVENT_KIND_CPU },
	{ EVENT_SAMPLES, EVENT_SAMPLES, EVENT_KIND_CPU },
	{ EVENT_WAIT, EVENT_WAIT, EVENT_KIND_WAIT },
	{ "offcpu-time", EVENT_WAIT, EVENT_KIND_WAIT },
	{ EVENT_WALL, EVENT_WALL, EVENT_KIND_OTHER },
	{ EVENT_GPU, EVENT_GPU, EVENT_KIND_GPU },
	{ EVENT_GPU_IDLE, EVENT_GPU_IDLE, EVENT_KIND_GPU_IDLE },
	{ EVENT_GPU_WAIT, EVENT_GPU_WAIT, EVENT_KIND_GPU_WAIT },
	{ EVENT_ENERGY, EVENT_ENERGY, EVENT_KIND_ENERGY },
};

const char *event_kind_word(enum event_kind kind)
{
	return kind_words[kind];
}

enum event_kind event_kind_parse(struct slice word)
{
	enum event_kind kind = 0;

	while (kind < EVENT_KIND_OTHER && !slice_equal(word, slice_of(kind_words[kind])))
		kind++;
	return kind;
}

/* The letters are those of perf-list(1). */
static bool is_modifiers(struct slice text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!slice_find(SLICE("ukhIGHpPSDWebRX"), text.ptr[i]))
			return false;
	return true;
}

struct event_name event_name_split(struct slice name)
{
	struct event_name parts = { SLICE(""), name, SLICE("") };
	const char *open = slice_find(name, '/'), *close = slice_find_last(name, '/');
	const char *last = slice_find_last(name, ':');

	if (open != close && (!last || last < close))
		last = close;
	if (last && is_modifiers(slice_between(last + 1, slice_end(name)))) {
		parts.event = slice_between(name.ptr, last);
		parts.modifiers = slice_between(last + 1, slice_end(name));
	}
	if (open == close)
		return parts;

	/* Between the slashes are terms, "cpu-clock/period=9/", or a PMU's event and its terms. */
	struct slice before = slice_between(name.ptr, open), terms = slice_between(open + 1, close);
	struct slice first_term = terms;

	slice_split(&terms, ',', &first_term);
	if (first_term.len && !slice_find(first_term, '=')) {
		const char *colon = slice_find_last(first_term, ':');

		parts.pmu = before;
		parts.event = first_term;
		/* perf 5.13 to 6.4 wrote "cpu_core/cycles:u/". */
		if (colon && is_modifiers(slice_between(colon + 1, slice_end(first_term)))) {
			parts.event = slice_between(first_term.ptr, colon);
			parts.modifiers = slice_between(colon + 1, slice_end(first_term));
		}
	} else if (!slice_starts_with(first_term, SLICE("event=")) &&
		   !slice_starts_with(first_term, SLICE("config="))) {
		parts.event = before;
	}
	return parts;
}

static size_t find_known(struct slice event)
{
	size_t i = 0;

	while (i < ARRAY_LEN(known_events) && !slice_equal(event, slice_of(known_events[i].name)))
		i++;
	return i;
}

struct slice event_quantity(struct slice name)
{
	struct slice event = event_name_split(name).event;
	size_t known = find_known(event);

	return known < ARRAY_LEN(known_events) ? slice_of(known_events[known].quantity) : event;
}

bool event_name_is_clock(struct slice name)
{
	struct slice quantity = event_quantity(name);

	return slice_equal(quantity, SLICE(EVENT_CPU_CLOCK)) ||
	       slice_equal(quantity, SLICE(EVENT_WAIT));
}

enum event_kind event_kind_derive(struct slice name, struct slice unit)
{
	size_t known = find_known(event_name_split(name).event);

	if (known < ARRAY_LEN(known_events))
		return known_events[known].kind;
	if (slice_equal(unit, SLICE(UNIT_BYTES)))
		return EVENT_KIND_MEMORY;
	if (slice_equal(unit, SLICE(UNIT_MICROJOULES)))
		return EVENT_KIND_ENERGY;
	/* In streams that state no kinds, all time but the GPU's is the CPU's. */
	return !name.len || slice_equal(unit, SLICE(UNIT_NS)) ? EVENT_KIND_CPU : EVENT_KIND_OTHER;
}
