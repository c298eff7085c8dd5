/* The layout is that of file-format-schema.json in speedscope's package. */
#include <inttypes.h>

#include "export/export.h"
#include "view/escape.h"
#include "view/event_words.h"
#include "view/graph.h"

static void write_samples(struct output *out, const struct graph *graph)
{
	output_add(out, SLICE(",\n\"samples\":["));
	vec_for_each(&graph->paths, path) {
		output_add(out, path == graph->paths.items ? SLICE("[") : SLICE(",\n["));
		for (size_t i = 0; i < path->depth; i++) {
			if (i)
				output_add_byte(out, ',');
			output_add_number(
				out, functions_site(graph->functions, path->sites[i])->function);
		}
		output_add_byte(out, ']');
	}
	output_add(out, SLICE("],\n\"weights\":["));
	vec_for_each(&graph->paths, path) {
		if (path != graph->paths.items)
			output_add_byte(out, ',');
		output_add_number(out, path->weight);
	}
	output_add_byte(out, ']');
}

static void write_event(struct output *out, const struct profile *profile,
			struct functions *functions, event_id event)
{
	struct slice unit = catalog_event_unit(profile->sink.cat, event);
	const char *its_unit = slice_equal(unit, SLICE(UNIT_NS))      ? "nanoseconds"
			       : slice_equal(unit, SLICE(UNIT_BYTES)) ? "bytes"
								      : NULL;
	SCOPED(graph) graph = { .functions = functions };
	SCOPED(buf) name = { 0 };

	graph_add(&graph, profile, event, SIDE_PRESENT);
	graph_sort(&graph);
	buf_add(&name, profile_event_title(profile, event));
	/* speedscope has no unit of energy. */
	if (!its_unit && !slice_equal(unit, SLICE(UNIT_COUNT)))
		buf_printf(&name, " (%s)", unit.ptr);
	if (profile->losses.len)
		buf_add(&name, SLICE(", incomplete"));
	json_text(out, "\n{\"type\":\"sampled\",\"name\":", buf_slice(&name));
	output_printf(out, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRIu64,
		      its_unit ?: "none", profile_total(profile, event).weight);
	write_samples(out, &graph);
	output_add_byte(out, '}');
}

/* speedscope's frames are functions. Each takes its file from its first site. */
static void write_frames(struct output *out, const struct functions *functions)
{
	function_id next = 0;

	for (site_id id = 0; id < intern_count(&functions->sites); id++) {
		const struct site *site = functions_site(functions, id);

		if (site->function != next)
			continue;
		json_text(out, next++ ? ",\n{\"name\":" : "\n{\"name\":",
			  functions_name(functions, site->function));
		if (site->file)
			json_text(out, ",\"file\":", catalog_name(functions->cat, site->file));
		output_add_byte(out, '}');
	}
}

bool export_speedscope(const struct profile *profile, struct output *out, struct error *err)
{
	AUTO(functions) *functions = functions_new(profile->sink.cat);

	output_add(out, SLICE("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
			      "\"exporter\":\"perfpipe@" PERFPIPE_VERSION "\","
			      "\"activeProfileIndex\":0,\"profiles\":["));
	vec_for_each(&profile->events, event) {
		if (event != profile->events.items)
			output_add_byte(out, ',');
		write_event(out, profile, functions, *event);
	}
	output_add(out, SLICE("],\n\"shared\":{\"frames\":["));
	write_frames(out, functions);
	output_add(out, SLICE("]}}\n"));
	return output_finish(out, err);
}
