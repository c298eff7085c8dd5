/*
 * A stage that fails must cost only what it would have added. If it is a source, what it wrote is
 * kept and a loss follows. If it joins, the profile that went through it is gone too, so the
 * pipeline runs again without that step. That needs the output taken back: the first HOLD_BYTES are
 * held in memory, and beyond them a regular file is truncated. Only a long profile that goes into
 * a pipe cannot be taken back, and then the loss says so.
 */
#include "recording/gather.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/command.h"
#include "base/diag.h"
#include "base/file.h"
#include "base/number.h"
#include "base/scratch.h"
#include "recording/manifest.h"
#include "recording/recording.h"
#include "recording/unpack.h"
#include "stream/sniff.h"
#include "stream/writer.h"

#define HOLD_BYTES ((size_t)16 << 20)
#define LIVE_NICENESS 10

/* The steps of gather.sh. One with a source runs only if the recording has that. */
static const struct step {
	const char *name, *source, *adds;
	bool needs_whole_run; /* so --detail leaves it out */
} steps[] = {
	{ "samples", NULL, "samples", false },
	{ "dwarf", RECORDING_DWARF, "DWARF stacks", false },
	{ "fp", RECORDING_FP, "frame-pointer stacks", false },
	{ "launches", RECORDING_LAUNCHES, "launches", false },
	{ "sampler", RECORDING_SAMPLER, "the in-process sampler's stacks", false },
	{ "labels", NULL, "labels and notes", false },
	{ "runtime", RECORDING_RUNTIME, "runtime stacks", false },
	{ "unsampled", RECORDING_CPU_TIME, "unsampled CPU time", true },
	{ "waits", RECORDING_WAIT, "waits", false },
	{ "gpu", RECORDING_GPU, "kernels", false },
	{ "totals", RECORDING_TOTALS, "totals of the older part", true },
	{ "power", RECORDING_POWER, "energy", true },
	{ "stamps", RECORDING_LOG, "host and rank labels", false },
	{ "span", NULL, "the choice of a time span", false },
};

/* A stage that failed, as gather.sh reported it. */
struct failure {
	const struct step *step;
	bool is_join;
	int status;
	char stage[32];
};

struct gatherer {
	const struct gather_options *options;
	const char *directory; /* that paths are relative to, if not the current one */
	struct output *out;
	struct catalog *cat;
	struct writer *writer;

	/* Of the recording in hand. */
	VEC(struct failure) failures;
	bool skips[ARRAY_LEN(steps)];
	uint64_t sent_bytes;
	bool saw_sample, saw_loss;
};

static struct gatherer gatherer_make(const struct gather_options *options, struct output *out)
{
	struct catalog *cat = catalog_new();

	return (struct gatherer){ .options = options,
				  .out = out,
				  .cat = cat,
				  .writer = writer_new(cat, out, WRITER_COMPACT) };
}

static void gatherer_fini(struct gatherer *gatherer)
{
	writer_free(gatherer->writer);
	catalog_free(gatherer->cat);
	vec_fini(&gatherer->failures);
}

/* The path by which this process reaches what the pipeline calls @name. */
static char *reach(const struct gatherer *gatherer, const char *name)
{
	return gatherer->directory ? xasprintf("%s/%s", gatherer->directory, name) : xstrdup(name);
}

static bool changes_profile(const struct gather_options *options)
{
	return options->reader || options->no_inline || options->keeps_idle ||
	       options->shows_interpreter || options->shows_dispatcher || options->search.symfs ||
	       options->search.kallsyms || options->search.cache_dir || options->from ||
	       options->to || options->only_detail;
}

static void add_path_option(struct command *command, const char *stage, const char *option,
			    const char *path)
{
	AUTO_FREE char *absolute = path ? realpath(path, NULL) : NULL;

	if (absolute)
		command_add(command, "%s:%s=%s", stage, option, absolute);
}

static void add_options(struct command *command, const struct gather_options *options)
{
	static const char *const stack_namers[] = { "sampler-join", "wait-dump", "correlate" };
	static const char *const searchers[] = { "gather", "sampler-join", "wait-dump" };

	for (size_t i = 0; i < ARRAY_LEN(stack_namers); i++) {
		if (options->no_inline)
			command_add(command, "%s:--no-inline", stack_namers[i]);
		if (options->shows_interpreter)
			command_add(command, "%s:--interpreter-frames", stack_namers[i]);
		if (options->shows_dispatcher)
			command_add(command, "%s:--dispatcher-frames", stack_namers[i]);
	}
	if (options->reader == GATHER_READER_PERF)
		command_add(command, "gather:--reader=perf");
	if (options->no_inline)
		command_add(command, "gather:--no-inline");
	if (options->keeps_idle)
		command_add(command, "refine:--keep-idle");
	add_path_option(command, "correlate", "--symfs", options->search.symfs);
	for (size_t i = 0; i < ARRAY_LEN(searchers); i++) {
		add_path_option(command, searchers[i], "--symfs", options->search.symfs);
		add_path_option(command, searchers[i], "--kallsyms", options->search.kallsyms);
		add_path_option(command, searchers[i], "--buildid-dir", options->search.cache_dir);
	}
	if (options->cut)
		command_add(command, "correlate:--cut=%s", options->cut);
	if (options->from)
		command_add(command, "select:--from=%s", options->from);
	if (options->to)
		command_add(command, "select:--to=%s", options->to);
}

/* Every header in the totals says where they end. */
static void add_last_cut(struct command *command, const char *dir)
{
	AUTO_FREE char *path = xasprintf("%s/" RECORDING_TOTALS, dir);
	struct slice line, attribute;
	struct error ignored;
	AUTO(input) *in = input_open(path, &ignored);
	int64_t time_ns;

	while (in && input_line(in, &line) == LINE_WHOLE && (!line.len || line.ptr[0] == '#'))
		while (slice_split(&line, '\t', &attribute))
			if (slice_strip_prefix(&attribute, SLICE("until=")) &&
			    number_parse_seconds(attribute, &time_ns))
				command_add(command, "correlate:--cut=%.*s", SLICE_ARGS(attribute));
}

static bool applies(const struct gatherer *gatherer, const struct step *step, const char *path)
{
	if (step->needs_whole_run && gatherer->options->only_detail)
		return false;
	if (!strcmp(step->name, "span"))
		return gatherer->options->from || gatherer->options->to;
	return !step->source || recording_has(path, step->source);
}

static void describe_pipeline(const struct gatherer *gatherer, struct command *command,
			      const char *name)
{
	static const char *const shell_settings[] = { "BASH_ENV", "SHELLOPTS", "BASHOPTS" };
	AUTO_FREE char *path = reach(gatherer, name);
	const char *perf = getenv("PERFPIPE_PERF");
	AUTO_FREE char *perf_path = perf && strchr(perf, '/') ? realpath(perf, NULL) : NULL;

	command_add_stage(command, "gather.sh");
	command_add(command, "%s%s", name[0] == '-' ? "./" : "", name);
	for (size_t i = 0; i < ARRAY_LEN(steps); i++)
		if (!gatherer->skips[i] && applies(gatherer, &steps[i], path))
			command_add(command, "%s", steps[i].name);
	add_options(command, gatherer->options);
	add_last_cut(command, path);
	for (size_t i = 0; i < ARRAY_LEN(shell_settings); i++)
		vec_push(&command->settings, xstrdup(shell_settings[i]));
	if (!gatherer->directory)
		return;
	vec_push(&command->settings, xasprintf("TMPDIR=."));
	if (perf_path)
		vec_push(&command->settings, xasprintf("PERFPIPE_PERF=%s", perf_path));
}

/* Copies @in to the output, and notes whether it has samples and losses. */
static void pass_on(struct gatherer *gatherer, struct input *in)
{
	struct output *out = gatherer->out;
	const size_t overlap = strlen("\nsample\t");

	for (struct slice text; !out->failure && (text = input_peek(in, 2 * overlap)).len;) {
		size_t len = text.len < 2 * overlap ? text.len : text.len - overlap;

		gatherer->saw_sample =
			gatherer->saw_sample || slice_search(text, SLICE("\nsample\t"));
		gatherer->saw_loss = gatherer->saw_loss || slice_search(text, SLICE("\nlost\t"));
		buf_add(&out->buf, slice_head(text, len));
		input_consume(in, len);
		if (out->buf.len >= (gatherer->sent_bytes ? OUTPUT_BUFFER_SIZE : HOLD_BYTES)) {
			gatherer->sent_bytes += out->buf.len;
			output_flush(out);
		}
	}
}

static void start_output(struct gatherer *gatherer)
{
	writer_restart(gatherer->writer);
	output_flush(gatherer->out);
	gatherer->sent_bytes = 0;
	gatherer->saw_sample = gatherer->saw_loss = false;
}

static bool take_output_back(struct gatherer *gatherer)
{
	struct output *out = gatherer->out;

	if (gatherer->sent_bytes) {
		off_t start = lseek(out->fd, 0, SEEK_CUR) - (off_t)gatherer->sent_bytes;

		if (start < 0 || ftruncate(out->fd, start) || lseek(out->fd, start, SEEK_SET) < 0)
			return false;
	}
	out->buf.len = 0;
	return true;
}

/* @line is "STEP join|source STAGE STATUS". */
static bool parse_failure(struct slice line, struct failure *failure)
{
	struct slice name, role, stage;
	uint64_t status;

	if (!slice_split(&line, ' ', &name) || !slice_split(&line, ' ', &role) ||
	    !slice_split(&line, ' ', &stage) || !line.ptr || !number_parse(line, &status))
		return false;
	*failure = (struct failure){ .is_join = slice_equal(role, SLICE("join")),
				     .status = (int)status };
	memcpy(failure->stage, stage.ptr, MIN(stage.len, sizeof(failure->stage) - 1));
	for (size_t i = 0; i < ARRAY_LEN(steps); i++)
		if (slice_equal(name, slice_of(steps[i].name)))
			failure->step = &steps[i];
	return failure->step;
}

/*
 * Adds to the failures, and returns the joining stage among them if there is one. The sources then
 * run again, so how they fared this time does not count.
 */
static const struct failure *read_failures(struct gatherer *gatherer, int fd)
{
	size_t known = gatherer->failures.len;
	struct failure failure;
	struct slice line;

	lseek(fd, 0, SEEK_SET);

	AUTO(input) *in = input_from_fd(dup(fd), "the pipeline's failures");

	while (input_line(in, &line) == LINE_WHOLE) {
		if (!parse_failure(line, &failure) || failure.status == 128 + SIGPIPE)
			continue;
		if (failure.is_join)
			gatherer->failures.len = known;
		vec_push(&gatherer->failures, failure);
		if (failure.is_join)
			return &gatherer->failures.items[known];
	}
	return NULL;
}

static bool run_pipeline(struct gatherer *gatherer, const char *name,
			 const struct failure **failed_join, struct error *err)
{
	AUTO_CLOSE int failures_fd = memfd_create("failures", MFD_CLOEXEC);
	SCOPED(command) command = { .directory = gatherer->directory,
				    .extra_fd = failures_fd,
				    .leads_group = true };

	if (failures_fd < 0 || fcntl(failures_fd, F_SETFL, O_APPEND))
		return error_errno(err, "cannot make a file in memory");
	describe_pipeline(gatherer, &command, name);
	start_output(gatherer);
	if (!command_start(&command, "the pipeline", err))
		return false;
	pass_on(gatherer, command.output);
	if (gatherer->out->failure)
		return output_finish(gatherer->out, err);

	int status = command_wait(&command);
	AUTO_FREE char *ending = command_describe_end(status);

	*failed_join = read_failures(gatherer, failures_fd);
	return !status || error_set(err, "%s %s", command.argv.items[0], ending);
}

/* `gather --only` has put its own loss in the stream when it exits 1. */
static bool is_unreadable_samples(const struct failure *failure)
{
	return !strcmp(failure->stage, "gather") && failure->status == EXIT_FAILURE;
}

static bool report_failures(struct gatherer *gatherer, const char *name, const char *path,
			    struct error *err)
{
	vec_for_each(&gatherer->failures, failure) {
		AUTO_FREE char *ending = command_describe_end(failure->status);

		/* The detail is asked for so that its files can be deleted. */
		if (!is_unreadable_samples(failure) && gatherer->options->only_detail)
			return error_set(err, "%s %s", failure->stage, ending);
		if (!is_unreadable_samples(failure)) {
			sink_lose(writer_sink(gatherer->writer), UNKNOWN, failure->step->adds,
				  "%s %s", failure->stage, ending);
		} else if (!gatherer->saw_sample && !recording_has(path, RECORDING_LOG)) {
			/* With nothing of perfrec's to show, this is a failure and not a loss. */
			take_output_back(gatherer);
			return error_set(err, "no reader can read %s", name);
		}
	}
	return true;
}

static bool join_sources(struct gatherer *gatherer, const char *name, const char *path,
			 struct error *err)
{
	const struct failure *failed = NULL;

	gatherer->failures.len = 0;
	memset(gatherer->skips, 0, sizeof(gatherer->skips));
	while (run_pipeline(gatherer, name, &failed, err)) {
		if (!failed)
			return report_failures(gatherer, name, path, err);
		if (!take_output_back(gatherer)) {
			sink_lose(writer_sink(gatherer->writer), UNKNOWN, "records",
				  "the profile stops early; write it to a file, and it is made "
				  "again without the stage that failed");
			return report_failures(gatherer, name, path, err);
		}
		if (!strcmp(failed->step->name, "span"))
			return error_set(err, "cannot select that time span");
		gatherer->skips[failed->step - steps] = true;
	}
	return false;
}

static bool pass_on_saved(struct gatherer *gatherer, const char *path, struct error *err)
{
	AUTO_FREE char *saved = xasprintf("%s/" RECORDING_PROFILE, path);
	AUTO(input) *in = input_open(saved, err);

	start_output(gatherer);
	if (in)
		pass_on(gatherer, in);
	return in;
}

static bool check_version(const char *path, struct error *err)
{
	AUTO(catalog) *cat = catalog_new();
	SCOPED(manifest) manifest = { 0 };

	return manifest_read_quietly(&manifest, path, cat, err) || !manifest.is_too_new;
}

/* No file is deleted while the descriptor is open. Returns -1 if there is no need. */
static int hold_off_compaction(const char *dir)
{
	AUTO_FREE char *path = xasprintf("%s/" RECORDING_LOCK, dir);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		flock(fd, LOCK_SH);
	return fd;
}

static bool gather_directory(struct gatherer *gatherer, const char *name, const char *path,
			     bool may_use_saved, struct error *err)
{
	struct sink *sink = writer_sink(gatherer->writer);
	SCOPED(listing) ranks = { 0 };
	bool is_live = recording_is_live(path);

	if (may_use_saved && !changes_profile(gatherer->options) &&
	    recording_has_current_profile(path))
		return pass_on_saved(gatherer, path, err);
	/* The job that is being recorded comes first. */
	if (is_live && getpriority(PRIO_PROCESS, 0) < LIVE_NICENESS)
		setpriority(PRIO_PROCESS, 0, LIVE_NICENESS);

	AUTO_CLOSE __attribute__((unused)) int lock_fd = is_live ? hold_off_compaction(path) : -1;

	if (!check_version(path, err) || !join_sources(gatherer, name, path, err))
		return false;
	if (is_live)
		sink_note(sink, "%s is still being recorded, so this is only the part so far",
			  name);
	recording_list_ranks(&ranks, path);
	if (ranks.len)
		sink_note(sink,
			  "%s is itself a recording, so the ranks' directories in it are left out",
			  name);
	return true;
}

static bool gather_named(struct gatherer *gatherer, const char *name, bool may_use_saved,
			 struct error *err);

/* A rank's own report has usually done the work already. */
static bool gather_ranks(struct gatherer *gatherer, const char *name, const char *path,
			 struct error *err)
{
	SCOPED(listing) ranks = { 0 };

	recording_list_ranks(&ranks, path);
	vec_for_each(&ranks, rank) {
		const char *own_name = slice_basename(slice_of(*rank)).ptr;
		AUTO_FREE char *inner = xasprintf("%s/%s", name, own_name);
		AUTO_FREE char *what = xasprintf("samples of %s", own_name);

		if (gather_named(gatherer, inner, true, err))
			continue;
		if (gatherer->out->failure)
			return false;
		sink_lose(writer_sink(gatherer->writer), UNKNOWN, what, "%s", err->message);
	}
	return true;
}

static bool gather_by_kind(struct gatherer *gatherer, const char *name, bool may_use_saved,
			   struct error *err)
{
	AUTO_FREE char *path = reach(gatherer, name);

	if (access(path, R_OK | (file_is_directory(path) ? X_OK : 0)))
		return error_errno(err, "%s", name);
	switch (recording_classify(path)) {
	case RECORDING_KIND_FILE:
		return join_sources(gatherer, name, path, err);
	case RECORDING_KIND_DIRECTORY:
		return gather_directory(gatherer, name, path, may_use_saved, err);
	case RECORDING_KIND_RANKS:
		return gather_ranks(gatherer, name, path, err);
	case RECORDING_KIND_NONE:
		break;
	}

	/* What `report -o` wrote has a profile, and nothing to make one from. */
	AUTO_FREE char *saved = xasprintf("%s/" RECORDING_PROFILE, path);

	if (may_use_saved && !changes_profile(gatherer->options) && !access(saved, F_OK))
		return pass_on_saved(gatherer, path, err);
	return error_set(err, "%s is not a recording: it has no recording.pp, perf.data or gpu/",
			 name);
}

static bool gather_named(struct gatherer *gatherer, const char *name, bool may_use_saved,
			 struct error *err)
{
	if (!gather_by_kind(gatherer, name, may_use_saved, err))
		return false;
	if (gatherer->saw_loss)
		diag_mark_loss();
	writer_restart(gatherer->writer);
	return true;
}

/* The pack becomes a directory of the same name, so that messages show no temporary path. */
bool gather_pack(const struct gather_options *options, struct input *pack, struct output *out,
		 struct error *err)
{
	SCOPED(scratch) scratch = { 0 };
	SCOPED(gatherer) gatherer = gatherer_make(options, out);
	const char *name = slice_basename(slice_of(input_name(pack))).ptr;

	if (!scratch_init(&scratch, err))
		return false;
	gatherer.directory = scratch.path;

	AUTO_FREE char *path = reach(&gatherer, name);

	return pack_extract(pack, path, writer_sink(gatherer.writer), err) &&
	       gather_named(&gatherer, name, false, err);
}

bool gather_path(const struct gather_options *options, const char *path, struct output *out,
		 struct error *err)
{
	SCOPED(gatherer) gatherer = gatherer_make(options, out);
	AUTO_FREE char *name = xstrdup(path);
	struct stat info;

	/* A pipe is left alone, as to look into it is to take from it. */
	if (!stat(path, &info) && S_ISREG(info.st_mode)) {
		AUTO(input) *in = input_open(path, err);

		if (!in)
			return false;
		if (sniff_input(in) == KIND_PACK)
			return gather_pack(options, in, out, err);
	}
	for (size_t len = strlen(name); len > 1 && name[len - 1] == '/';)
		name[--len] = '\0';
	return gather_named(&gatherer, name, options->uses_saved, err);
}
