#include "import/stacks/folder.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/listing.h"
#include "base/number.h"
#include "import/stacks/journal.h"
#include "import/stacks/thread_log.h"
#include "import/stacks/timed.h"
#include "import/stacks/unfold.h"
#include "stream/origin.h"
#include "stream/reader.h"

/* py-spy writes faster than this. An older file of that name was overwritten. */
#define SLOWEST_WRITE_NS_PER_BYTE 100

int64_t folder_written_at(int fd)
{
	struct statx info;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME | STATX_MTIME | STATX_SIZE, &info) ||
	    info.stx_mtime.tv_sec < 0 || info.stx_mtime.tv_sec >= MAX_TIME_NS / NS_PER_SECOND)
		return UNKNOWN;

	int64_t changed_ns = info.stx_mtime.tv_sec * NS_PER_SECOND + info.stx_mtime.tv_nsec;
	int64_t born_ns = info.stx_btime.tv_sec * NS_PER_SECOND + info.stx_btime.tv_nsec;

	if ((info.stx_mask & STATX_BTIME) && born_ns <= changed_ns &&
	    (uint64_t)(changed_ns - born_ns) / SLOWEST_WRITE_NS_PER_BYTE < info.stx_size)
		return born_ns;
	return changed_ns;
}

struct journal_reader {
	struct sink sink;
	struct sink *next;
	struct source source;
	struct thread_log threads;
};

static void journal_reader_fini(struct journal_reader *reader)
{
	thread_log_fini(&reader->threads);
}

static int64_t parse_time(struct slice text)
{
	int64_t ns;

	return number_parse_seconds(text, &ns) && time_is_sane(ns) ? ns : UNKNOWN;
}

static void take_label(struct journal_reader *reader, const struct label *label)
{
	struct slice key = catalog_name(reader->sink.cat, label->key);
	struct slice value = catalog_name(reader->sink.cat, label->value);
	uint64_t anchor;
	double rate_hz;

	if (slice_equal(key, SLICE(JOURNAL_ANCHOR)) && number_parse_hex(value, &anchor)) {
		thread_log_set_anchor(&reader->threads, label->pid, anchor);
	} else if (slice_equal(key, SLICE(JOURNAL_LAST_ALIVE))) {
		thread_log_set_end(&reader->threads, label->pid, parse_time(value));
	} else if (slice_equal(key, SLICE(JOURNAL_RATE)) && number_parse_real(value, &rate_hz)) {
		reader->source.pid = label->pid;
		reader->source.period_ns = period_of_rate(rate_hz);
	} else if (slice_equal(key, SLICE(JOURNAL_START))) {
		reader->source.start_ns = parse_time(value);
	} else if (slice_equal(key, SLICE(JOURNAL_END))) {
		reader->source.end_ns = parse_time(value);
	}
}

static void take_thread_sample(struct journal_reader *reader, const struct sample *sample)
{
	struct slice event = catalog_event_name(reader->sink.cat, sample->event);
	bool is_awake = slice_equal(event, SLICE(JOURNAL_AWAKE_EVENT));

	if (is_awake || slice_equal(event, SLICE(JOURNAL_CPU_EVENT)))
		thread_log_add_cpu(&reader->threads, sample, is_awake);
}

static void take_record(struct sink *sink, const struct record *rec)
{
	struct journal_reader *reader = CONTAINER_OF(sink, struct journal_reader, sink);

	reader->source.origin = rec->origin;
	if (rec->kind == RECORD_LABEL)
		take_label(reader, &rec->label);
	else if (rec->kind == RECORD_SAMPLE && !rec->sample.stack)
		take_thread_sample(reader, &rec->sample);
	else
		sink_put(reader->next, rec);
}

static bool read_profile(const char *path, struct journal_reader *journal, struct error *err)
{
	struct catalog *cat = journal->sink.cat;
	struct source *source = &journal->source;
	AUTO(input) *in = input_open(path, err);

	source->realtime_offset_ns =
		parse_time(catalog_name(cat, origin_get(cat, source->origin, "realtime_offset")));
	source->origin = origin_set(cat, source->origin, ORIGIN_MEASURES, SLICE(MEASURES_CPU));
	source->threads = journal->threads.threads.len ? &journal->threads : NULL;
	if (source->threads)
		source->origin = origin_set(cat, source->origin, ORIGIN_THREADS, SLICE("known"));
	source->unit = FOLDED_UNIT_SAMPLES;
	return in && unfold_input(in, source, journal->next, err);
}

static bool read_pair(const char *folder, struct slice name, struct sink *sink, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/%.*s" JOURNAL_SUFFIX, folder, SLICE_ARGS(name));
	AUTO_FREE char *profile_path =
		xasprintf("%s/%.*s" JOURNAL_PROFILE_SUFFIX, folder, SLICE_ARGS(name));
	AUTO(input) *in = input_open(path, err);
	SCOPED(journal_reader) journal = {
		.sink = { .cat = sink->cat, .put = take_record },
		.next = sink,
		.source = SOURCE_INIT,
	};

	if (!in || !reader_read(in, &journal.sink, 0, err))
		return false;
	/* If the profiler wrote nothing, the journal has said why. */
	return access(profile_path, F_OK) || read_profile(profile_path, &journal, err);
}

bool folder_read(const char *path, struct sink *sink, struct error *err)
{
	AUTO_FREE char *inner = xasprintf("%s/runtime", path);
	const char *folder = file_is_directory(inner) ? inner : path;
	SCOPED(listing) names = { 0 };

	if (!listing_init(&names, folder, err))
		return false;
	vec_for_each(&names, entry) {
		struct slice name = slice_of(*entry);
		struct error why;

		if (isdigit((unsigned char)name.ptr[0]) &&
		    slice_strip_suffix(&name, SLICE(JOURNAL_SUFFIX)) &&
		    !read_pair(folder, name, sink, &why))
			sink_lose(sink, UNKNOWN, "samples", "%s", why.message);
	}
	return true;
}
