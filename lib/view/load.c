#include "view/load.h"

#include <sys/stat.h>

#include "base/diag.h"
#include "base/file.h"
#include "import/stacks/folded.h"
#include "stream/reader.h"
#include "stream/sniff.h"

static bool read_file(struct sink *sink, const char *path, unsigned flags, struct error *err)
{
	if (file_is_directory(path))
		return reader_read_path(path, sink, flags, err);

	AUTO(input) *in = input_open(path, err);

	if (!in)
		return false;
	if (sniff_input(in) == KIND_FOLDED)
		return folded_read(in, sink, err);
	return reader_read(in, sink, flags, err);
}

static bool read_files(struct sink *sink, struct cli_operands files, unsigned flags,
		       struct error *err)
{
	files = cli_or_stdin(files);
	for (size_t i = 0; i < files.len; i++)
		if (!read_file(sink, files.items[i], flags, err))
			return false;
	return true;
}

bool profile_read(struct sink *sink, struct cli_operands files, struct error *err)
{
	return read_files(sink, files, READER_SHOW_LOST, err);
}

bool profile_read_quietly(struct sink *sink, struct cli_operands files, struct error *err)
{
	return read_files(sink, files, READER_QUIET_STAGES, err);
}

static void note_input_date(struct profile *profile, const char *path)
{
	struct stat status;

	if (!stat(path, &status) && S_ISREG(status.st_mode))
		profile->oldest_input_ns =
			MIN(profile->oldest_input_ns, file_time_ns(status.st_mtim));
}

bool profile_load_begin(struct profile *profile, struct cli_operands files, struct error *err)
{
	if (!profile_read(&profile->sink, files, err))
		return false;
	for (size_t i = 0; i < files.len; i++)
		note_input_date(profile, files.items[i]);
	time_range_explain(&profile->range, &profile->sink, sink_note);
	return true;
}

void profile_load_end(struct profile *profile, struct cli_words *names)
{
	profile_settle(profile, names);
	if (profile->untimed_samples && profile->events.len)
		diag_print("what has no time, such as [unsampled], is left out by --from and --to");
	if (!profile->events.len)
		diag_print("nothing to show: %s", profile_why_empty(profile));
	else if (profile->saw_gpu_work)
		sink_note(&profile->sink,
			  "GPU work is left out until perfpipe correlate has joined "
			  "it to its launches");
}

bool profile_load(struct profile *profile, struct cli_operands files, struct cli_words *names,
		  struct error *err)
{
	if (!profile_load_begin(profile, files, err))
		return false;
	profile_load_end(profile, names);
	return true;
}

const char *profile_why_empty(const struct profile *profile)
{
	if (profile->has_weight)
		return "no sample is of the event that was asked for";
	if (profile->choice.order.len)
		return "every sample weighs 0";
	if (time_range_is_set(&profile->range))
		return profile->range.has_start ? "no sample is between --from and --to"
						: "--from and --to need samples that have a time";
	if (profile->saw_gpu_work)
		return "the input has GPU work but no samples; pass it through perfpipe correlate";
	return "the input has no samples";
}
