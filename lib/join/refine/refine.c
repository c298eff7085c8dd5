#include "join/refine/refine.h"

#include <inttypes.h>

#include "base/number.h"
#include "join/refine/choose_call_graph.h"
#include "join/refine/go_stacks.h"
#include "recording/labels.h"
#include "recording/manifest.h"
#include "stream/reader.h"
#include "stream/stack_root.h"
#include "symbols/stripped.h"

struct refiner {
	struct sink sink, go_sink;
	struct sink *out;
	struct stripped_time stripped;
	const struct refine_options *options;
	struct manifest manifest;
	VEC(name_id) stamped; /* by origin */
	name_id launcher_comm;
	struct go_stacks go;
	bool is_by_dwarf;      /* so read has marked what it could not unwind */
	VEC(stack_id) checked; /* by stack: itself, or the same under [truncated] */

	uint64_t idle_count, profiler_count, kept_count;
};

static void refiner_fini(struct refiner *refiner)
{
	manifest_fini(&refiner->manifest);
	vec_fini(&refiner->stamped);
	vec_fini(&refiner->checked);
	go_stacks_fini(&refiner->go);
	stripped_time_fini(&refiner->stripped);
}

static void pass_on(struct refiner *refiner, const struct record *rec)
{
	name_id *origin = vec_at(&refiner->stamped, rec->origin);
	struct record copy = *rec;

	if (!*origin)
		*origin = manifest_stamp(&refiner->manifest, refiner->sink.cat, rec->origin);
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
	if (manifest_is_profiler(&refiner->manifest, sample->pid, sample->time_ns)) {
		refiner->profiler_count = number_add(refiner->profiler_count, sample->count);
		return false;
	}
	stripped_time_add(&refiner->stripped, refiner->sink.cat, rec);
	refiner->kept_count = number_add(refiner->kept_count, sample->count);
	return true;
}

static void pass_on_checked(struct refiner *refiner, const struct record *rec)
{
	struct catalog *cat = refiner->sink.cat;
	stack_id stack = rec->sample.stack, *checked = vec_at(&refiner->checked, stack);
	struct record copy = *rec;

	if (!*checked)
		*checked = stack_is_broken(cat, stack) ? stack_mark_truncated(cat, stack) : stack;
	copy.sample.stack = *checked;
	pass_on(refiner, &copy);
}

static void refine_record(struct sink *sink, const struct record *rec)
{
	struct refiner *refiner = CONTAINER_OF(sink, struct refiner, sink);

	if (refiner->options->only_stamps || rec->kind != RECORD_SAMPLE) {
		pass_on(refiner, rec);
		return;
	}
	if (go_stacks_replaces(&refiner->go, sink->cat, &rec->sample) ||
	    !keeps_sample(refiner, rec))
		return;
	if (refiner->is_by_dwarf)
		pass_on(refiner, rec);
	else
		pass_on_checked(refiner, rec);
}

/* Its notes are about the same binaries as those of the main stream. */
static void take_go_record(struct sink *sink, const struct record *rec)
{
	struct refiner *refiner = CONTAINER_OF(sink, struct refiner, go_sink);

	if (rec->kind == RECORD_LOST)
		pass_on(refiner, rec);
	else if (rec->kind == RECORD_SAMPLE &&
		 go_stacks_wants(&refiner->go, sink->cat, &rec->sample) &&
		 keeps_sample(refiner, rec))
		pass_on_checked(refiner, rec);
}

static bool add_go_stacks(struct refiner *refiner, struct error *err)
{
	AUTO(input) *in = input_open(refiner->options->fp_file, err);

	refiner->go_sink = (struct sink){ .cat = refiner->sink.cat, .put = take_go_record };
	return in && reader_read(in, &refiner->go_sink, 0, err);
}

static void pass_on_manifest(struct refiner *refiner)
{
	struct catalog *cat = refiner->sink.cat;

	vec_for_each(&refiner->manifest.records, rec) {
		if (rec->kind == RECORD_LABEL &&
		    rec->label.key == catalog_add_string(cat, LABEL_CALL_GRAPH))
			refiner->is_by_dwarf = rec->label.value == catalog_add_string(cat, "dwarf");
		pass_on(refiner, rec);
	}
}

static void report(struct refiner *refiner)
{
	double all = (double)refiner->idle_count + (double)refiner->profiler_count +
		     (double)refiner->kept_count;

	stripped_time_advise(&refiner->stripped, refiner->out);
	if (refiner->idle_count)
		sink_advise(refiner->out,
			    "left out %" PRIu64 " samples of the idle loop (%.1f%% of all); "
			    "--keep-idle keeps them",
			    refiner->idle_count, 100 * (double)refiner->idle_count / all);
	if (refiner->profiler_count)
		sink_advise(refiner->out,
			    "left out %" PRIu64 " samples of the profilers themselves",
			    refiner->profiler_count);
}

bool refine_run(const struct refine_options *options, struct sink *out, struct error *err)
{
	SCOPED(refiner) refiner = { .sink = { .cat = out->cat, .put = refine_record },
				    .out = out,
				    .options = options,
				    .launcher_comm = catalog_add_string(out->cat, LAUNCHER_COMM) };

	if (!manifest_read(&refiner.manifest, options->dir, out->cat, err))
		return false;
	if (!options->only_stamps)
		pass_on_manifest(&refiner);
	if (options->fp_file && !add_go_stacks(&refiner, err))
		return false;
	if (options->dwarf_file
		    ? !call_graph_choose(options->files, options->dwarf_file, &refiner.sink, err)
		    : !reader_read_files(options->files, &refiner.sink, 0, err))
		return false;
	report(&refiner);
	return true;
}
