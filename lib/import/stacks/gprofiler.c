/*
 * gProfiler's .col file: a line "# {JSON}", then folded stacks that start with
 * "METADATA-INDEX;CONTAINER;COMM". The header says which of the first two are there.
 */
#include "base/number.h"
#include "import/stacks/json.h"
#include "import/stacks/pyspy.h"
#include "import/stacks/rbspy.h"

struct header_walk {
	struct json_visitor visitor;
	bool indexed, is_version_1, is_cpu;
	double rate_hz;
};

static void on_value(struct json_visitor *visitor, size_t depth, struct slice key,
		     struct slice text)
{
	struct header_walk *walk = CONTAINER_OF(visitor, struct header_walk, visitor);

	if (depth == 1 && slice_equal(key, SLICE("application_metadata_enabled")))
		walk->indexed = slice_equal(text, SLICE("true"));
	else if (slice_equal(key, SLICE("profile_api_version")))
		walk->is_version_1 = slice_equal(text, SLICE("v1"));
	else if (slice_equal(key, SLICE("profiling_mode")))
		walk->is_cpu = slice_equal(text, SLICE("cpu"));
	else if (slice_equal(key, SLICE("frequency")) && !number_parse_real(text, &walk->rate_hz))
		walk->rate_hz = 0;
}

bool gprofiler_header_parse(struct slice line, struct gprofiler_header *header)
{
	struct header_walk walk = { .visitor.value = on_value, .indexed = true, .is_cpu = true };

	if (!slice_strip_prefix(&line, SLICE("#")) ||
	    !slice_starts_with(slice_trim(line), SLICE("{")))
		return false;
	/* What a damaged header did not get to say keeps gProfiler's default. */
	json_walk_text(line, &walk.visitor);
	header->has_index = walk.indexed && !walk.is_version_1;
	header->has_container = !walk.is_version_1;
	header->rate_hz = walk.is_cpu ? walk.rate_hz : 0;
	return true;
}

static frame_id gprofiler_frame(struct catalog *cat, struct slice text)
{
	struct slice name = text;
	uint64_t flags = dialect_strip_suffix(&name);

	if (flags == FRAME_PYTHON && slice_search(name, SLICE(" (")))
		return pyspy_frame_from_text(cat, name);
	if (flags == FRAME_RUBY && slice_search(name, SLICE(" - ")))
		return rbspy_frame_from_text(cat, name);
	if (slice_starts_with(text, SLICE("appid: ")))
		return catalog_add_symbol(cat, text, FRAME_MARKER);
	return dialect_plain_frame(cat, text);
}

void gprofiler_parse(const struct gprofiler_header *header, struct draft *draft, struct slice stack)
{
	struct slice rest = stack;
	struct slice field;
	uint64_t index;

	if (header->has_index && slice_split(&rest, ';', &field) && number_parse(field, &index))
		stack = rest;
	if (header->has_container && slice_split(&stack, ';', &field))
		draft->container = catalog_add_name(draft->cat, field);
	if (slice_split(&stack, ';', &field))
		draft->sample.comm = catalog_add_name(draft->cat, field);
	while (stack.len && slice_split(&stack, ';', &field))
		draft_push(draft, gprofiler_frame(draft->cat, field));
}
