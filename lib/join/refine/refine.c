#include "join/refine/refine.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/number.h"
#include "join/refine/choose_call_graph.h"
#include "recording/labels.h"
#include "recording/manifest.h"
#include "stream/event_choice.h"
#include "stream/reader.h"

/* Samples that miss more of the command's CPU time than both of these call for a word. */
#define NOTABLE_SHORTFALL 0.1
#define NOTABLE_SHORTFALL_NS (100 * NS_PER_MS)

struct refiner {
	struct sink sink;
	struct sink *out;
	const struct refine_options *options;
	struct manifest book;
	VEC(name_id) stamped; /* by origin */
	name_id launcher_comm;

	struct map dwarf_pids;
	bool is_reading_dwarf;

	uint64_t idle_count, profiler_count, kept_count;
	uint64_t kept_ns;
	event_id clock; /* the last event in ns */
	struct duplicates duplicates;
	bool saw_loss;
};

static void refiner_fini(struct refiner *refiner)
{
	manifest_fini(&refiner->book);
	vec_fini(&refiner->stamped);
	map_fini(&refiner->dwarf_pids);
	duplicates_fini(&refiner->duplicates);
}

static void pass_on(struct refiner *refiner, const struct record *rec)
{
	name_id *origin = vec_at(&refiner->stamped, rec->origin);
	struct record copy = *rec;

	if (!*origin)
		*origin = manifest_stamp(&refiner->book, refiner->sink.cat, rec->origin);
	copy.origin = *origin;
	refiner->saw_loss |= rec->kind == RECORD_LOST;
	sink_put(refiner->out, &copy);
}

static void count_kept(struct refiner *refiner, const struct record *rec)
{
	const struct sample *sample = &rec->sample;

	refiner->kept_count = number_add(refiner->kept_count, sample->count);
	if (!catalog_event_is_cpu_time(refiner->sink.cat, sample->event) ||
	    duplicates_check(&refiner->duplicates, refiner->sink.cat, rec))
		return;
	refiner->clock = sample->event;
	refiner->kept_ns = number_add(refiner->kept_ns, sample->weight);
}

static bool keeps_sample(struct refiner *refiner, const struct record *rec)
{
	const struct sample *sample = &rec->sample;

	if (!!map_get(&refiner->dwarf_pids, (uint64_t)sample->pid) != refiner->is_reading_dwarf ||
	    sample->comm == refiner->launcher_comm)
		return false;
	if (!sample->pid && !refiner->options->keeps_idle) {
		refiner->idle_count = number_add(refiner->idle_count, sample->count);
		return false;
	}
	if (manifest_is_profiler(&refiner->book, sample->pid, sample->time_ns)) {
		refiner->profiler_count = number_add(refiner->profiler_count, sample->count);
		return false;
	}
	count_kept(refiner, rec);
	return true;
}

static void refine_record(struct sink *sink, const struct record *rec)
{
	struct refiner *refiner = CONTAINER_OF(sink, struct refiner, sink);

	if (refiner->options->only_stamps || rec->kind != RECORD_SAMPLE ||
	    keeps_sample(refiner, rec))
		pass_on(refiner, rec);
}

static void report_shortfall(struct refiner *refiner)
{
	double used_ns = (double)refiner->book.cpu_time_ns, kept_ns = (double)refiner->kept_ns;

	if (!refiner->clock || refiner->saw_loss ||
	    used_ns - kept_ns < MAX(NOTABLE_SHORTFALL * used_ns, NOTABLE_SHORTFALL_NS))
		return;
	sink_note(
		refiner->out, "the samples cover %.2f s of the %.2f s of CPU time used: %s",
		kept_ns / NS_PER_SECOND, used_ns / NS_PER_SECOND,
		slice_ends_with(catalog_event_name(refiner->sink.cat, refiner->clock), SLICE(":u"))
			? "time in the kernel is not sampled (see `perfpipe doctor`)"
			: "processes that end within one sampling period are missed; try a higher "
			  "-F");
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
	report_shortfall(refiner);
}

static bool can_be_read_twice(const char *path, struct error *err)
{
	struct stat file;

	return (strcmp(path, "-") && (stat(path, &file) || S_ISREG(file.st_mode))) ||
	       error_set(err,
			 "--dwarf reads its inputs twice, so they must be files and not pipes");
}

static bool choose_stacks(struct refiner *refiner, struct error *err)
{
	const struct refine_options *options = refiner->options;
	struct cli_operands files = cli_or_stdin(options->files);

	for (size_t i = 0; i < files.len; i++)
		if (!can_be_read_twice(files.items[i], err))
			return false;
	return can_be_read_twice(options->dwarf_file, err) &&
	       call_graph_choose(files, options->dwarf_file, &refiner->dwarf_pids, err);
}

/* If no process takes its samples from that recording, its losses are none of the profile's. */
static bool add_dwarf_samples(struct refiner *refiner, struct error *err)
{
	if (!refiner->dwarf_pids.len)
		return true;

	AUTO(input) *in = input_open(refiner->options->dwarf_file, err);

	refiner->is_reading_dwarf = true;
	return in && reader_read(in, &refiner->sink, 0, err);
}

bool refine_run(const struct refine_options *options, struct sink *out, struct error *err)
{
	SCOPED(refiner) refiner = { .sink = { .cat = out->cat, .put = refine_record },
				    .out = out,
				    .options = options,
				    .launcher_comm = catalog_add_string(out->cat, LAUNCHER_COMM) };

	if (!manifest_read(&refiner.book, options->dir, out->cat, err) ||
	    (options->dwarf_file && !choose_stacks(&refiner, err)))
		return false;
	if (!options->only_stamps)
		vec_for_each(&refiner.book.records, rec)
			pass_on(&refiner, rec);
	if (!reader_read_files(options->files, &refiner.sink, 0, err) ||
	    !add_dwarf_samples(&refiner, err))
		return false;
	report(&refiner);
	return true;
}
