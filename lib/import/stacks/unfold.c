#include "import/stacks/unfold.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/diag.h"
#include "base/file.h"
#include "base/number.h"
#include "import/stacks/dialect.h"
#include "import/stacks/folded.h"
#include "import/stacks/folder.h"
#include "import/stacks/timed.h"

/* A stack can start with '[' too, but not with "[{" or "[]". */
static bool json_is_next(struct input *in)
{
	struct slice start = slice_trim(slice_head(input_peek(in, 256), 256));
	bool in_array = slice_strip_prefix(&start, SLICE("["));

	start = slice_trim(start);
	if (in_array && (!start.len || slice_equal(start, SLICE("]"))))
		return true;
	if (!slice_strip_prefix(&start, SLICE("{")))
		return false;
	return in_array || slice_starts_with(slice_trim(start), SLICE("\""));
}

bool unfold_input(struct input *in, const struct source *source, struct sink *sink,
		  struct error *err)
{
	if (rbspy_raw_is_next(in))
		return rbspy_raw_read(in, source, sink, err);
	if (json_is_next(in))
		return pyspy_trace_read(in, source, sink, err);
	return folded_read_source(in, source, sink, err);
}

/* async-profiler can put the pid only into the file's name, with "%p". */
static int64_t pid_in_name(const char *path)
{
	struct slice name = slice_basename(slice_of(path));
	const char *mark = slice_search(name, SLICE("asprof-"));
	int64_t pid;

	if (!mark)
		return UNKNOWN;

	const char *digits = mark + strlen("asprof-");
	const char *end = digits;

	while (isdigit((unsigned char)*end))
		end++;
	/* A date in the name, as from "%t", goes on with a '-'. */
	return (!*end || *end == '.') && dialect_parse_id(slice_between(digits, end), &pid)
		       ? pid
		       : UNKNOWN;
}

struct counting_sink {
	struct sink sink;
	struct sink *next;
	uint64_t samples, without_pid;
};

static void count_record(struct sink *sink, const struct record *rec)
{
	struct counting_sink *counter = CONTAINER_OF(sink, struct counting_sink, sink);

	if (rec->kind == RECORD_SAMPLE) {
		counter->samples++;
		counter->without_pid += rec->sample.pid == UNKNOWN;
	}
	sink_put(counter->next, rec);
}

bool unfold_path(const char *path, const struct source *source, struct sink *sink,
		 struct error *err)
{
	if (file_is_directory(path))
		return folder_read(path, sink, err);

	AUTO(input) *in = input_open(path, err);
	struct counting_sink counter = { .sink = { .cat = sink->cat, .put = count_record },
					 .next = sink };
	struct source of_file = *source;

	if (!in)
		return false;
	if (of_file.pid == UNKNOWN)
		of_file.pid = pid_in_name(path);
	if (of_file.start_ns == UNKNOWN && input_seekable_fd(in) >= 0)
		of_file.end_ns = folder_written_at(input_seekable_fd(in));
	if (!unfold_input(in, &of_file, &counter.sink, err))
		return false;
	if (!counter.samples)
		sink_note(
			sink,
			"%s has no samples: the profiler failed, or the program was idle or ended "
			"too soon",
			input_name(in));
	if (counter.without_pid)
		diag_print("%s does not say which process it is of; give --pid if it is for "
			   "merge-scale",
			   input_name(in));
	return true;
}
