#include "join/refine/refine.h"

#include <inttypes.h>

#include "base/number.h"
#include "join/refine/choose_call_graph.h"
#include "recording/labels.h"
#include "recording/manifest.h"
#include "stream/reader.h"

struct refiner {
	struct sink sink;
	struct sink *out;
	const struct refine_options *options;
	struct manifest book;
	VEC(name_id) stamped; /* by origin */
	name_id launcher_comm;

	uint64_t idle_count, profiler_count, kept_count;
};

static void refiner_fini(struct refiner *refiner)
{
	manifest_fini(&refiner->book);
	vec_fini(&refiner->stamped);
}

static void pass_on(struct refiner *refiner, const struct record *rec)
{
	name_id *origin = vec_at(&refiner->stamped, rec->origin);
	struct record copy = *rec;

	if (!*origin)
		*origin = manifest_stamp(&refiner->book, refiner->sink.cat, rec->origin);
	copy.origin = *origin;
	sink_put(refiner->out, &copy);
}

static bool keeps_sample(struct refiner *refiner, const struct record *rec)
{
	const struct sample *sample = &rec->sample;

	if (sample->comm == refiner->launcher_comm)
		return false;
	if (!sample->pid && !refiner->options->keeps_idle) {
		refiner->idle_count = number_add(refiner->idle_count, sample->count);
		return false;
	}
	if (manifest_is_profiler(&refiner->book, sample->pid, sample->time_ns)) {
		refiner->profiler_count = number_add(refiner->profiler_count, sample->count);
		return false;
	}
	refiner->kept_count = number_add(refiner->kept_count, sample->count);
	return true;
}

static void refine_record(struct sink *sink, const struct record *rec)
{
	struct refiner *refiner = CONTAINER_OF(sink, struct refiner, sink);

	if (refiner->options->only_stamps || rec->kind != RECORD_SAMPLE ||
	    keeps_sample(refiner, rec))
		pass_on(refiner, rec);
}

static void report(struct refiner *refiner)
{
	double all = (double)refiner->idle_count + (double)refiner->profiler_count +
		     (double)refiner->kept_count;

	if (refiner->idle_count)
		sink_note(refiner->out,
			  "left out %" PRIu64 " samples of the idle loop (%.1f%% of all); "
			  "--keep-idle keeps them",
			  refiner->idle_count, 100 * (double)refiner->idle_count / all);
	if (refiner->profiler_count)
		sink_note(refiner->out, "left out %" PRIu64 " samples of the profilers themselves",
			  refiner->profiler_count);
}

bool refine_run(const struct refine_options *options, struct sink *out, struct error *err)
{
	SCOPED(refiner) refiner = { .sink = { .cat = out->cat, .put = refine_record },
				    .out = out,
				    .options = options,
				    .launcher_comm = catalog_add_string(out->cat, LAUNCHER_COMM) };

	if (!manifest_read(&refiner.book, options->dir, out->cat, err))
		return false;
	if (!options->only_stamps)
		vec_for_each(&refiner.book.records, rec)
			pass_on(&refiner, rec);
	if (options->dwarf_file
		    ? !call_graph_choose(options->files, options->dwarf_file, &refiner.sink, err)
		    : !reader_read_files(options->files, &refiner.sink, 0, err))
		return false;
	report(&refiner);
	return true;
}
