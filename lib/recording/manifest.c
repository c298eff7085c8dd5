#include "recording/manifest.h"

#include <errno.h>

#include "base/file.h"
#include "base/number.h"
#include "recording/directory.h"
#include "stream/origin.h"
#include "stream/reader.h"

struct profiler_life {
	int64_t start_ns, end_ns;
};

struct scribe {
	struct sink sink;
	struct manifest *book;
};

void manifest_fini(struct manifest *book)
{
	vec_fini(&book->records);
	map_fini(&book->profilers);
	vec_fini(&book->lives);
}

/* Returns whether @label is only for refine, and would mean nothing in a profile. */
static bool absorb_label(struct manifest *book, const struct catalog *cat,
			 const struct label *label)
{
	const char *key = catalog_name(cat, label->key).ptr;
	struct slice value = catalog_name(cat, label->value);
	const uint64_t *place = map_get(&book->profilers, (uint64_t)label->pid);

	if (!strcmp(key, LABEL_PROFILER)) {
		*map_put(&book->profilers, (uint64_t)label->pid) = book->lives.len;
		vec_push(&book->lives, (struct profiler_life){ INT64_MIN, INT64_MAX });
		return true;
	}
	if (place && !strcmp(key, LABEL_PROFILER_START))
		return number_parse_seconds(value, &book->lives.items[*place].start_ns);
	if (place && !strcmp(key, LABEL_PROFILER_END))
		return number_parse_seconds(value, &book->lives.items[*place].end_ns);
	if (!strcmp(key, LABEL_CPU_TIME))
		number_parse_seconds(value, &book->cpu_time_ns);
	return false;
}

static void take_record(struct sink *sink, const struct record *rec)
{
	struct manifest *book = CONTAINER_OF(sink, struct scribe, sink)->book;

	book->origin = book->origin ?: rec->origin;
	if (rec->kind != RECORD_LABEL || !absorb_label(book, sink->cat, &rec->label))
		vec_push(&book->records, *rec);
}

bool manifest_read(struct manifest *book, const char *dir, struct catalog *cat, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/" RECORDING_LOG, dir);
	struct scribe scribe = { .sink = { .cat = cat, .put = take_record }, .book = book };
	uint64_t version;

	if (!file_is_directory(dir))
		return error_set(err, "%s is not a recording directory", dir);
	if (access(path, F_OK) && errno == ENOENT)
		return true;

	AUTO(input) *in = input_open(path, err);

	if (!in || !reader_read(in, &scribe.sink, 0, err))
		return false;
	if (number_parse(catalog_name(cat, origin_get(cat, book->origin, "recording")), &version) &&
	    version > RECORDING_VERSION)
		return error_set(err, "%s was recorded by a newer perfpipe; upgrade this one", dir);
	return true;
}

bool manifest_is_profiler(const struct manifest *book, int64_t pid, int64_t time_ns)
{
	const uint64_t *place = map_get(&book->profilers, (uint64_t)pid);
	const struct profiler_life *life = place ? &book->lives.items[*place] : NULL;

	return life &&
	       (time_ns == UNKNOWN || (time_ns >= life->start_ns && time_ns <= life->end_ns));
}

name_id manifest_stamp(const struct manifest *book, struct catalog *cat, name_id origin)
{
	static const struct {
		const char *key;
		bool replaces;
	} stamps[] = {
		{ "host", true }, { "rank", true }, { "clock", false }, { "realtime_offset", false }
	};

	for (size_t i = 0; i < ARRAY_LEN(stamps); i++) {
		name_id value = origin_get(cat, book->origin, stamps[i].key);

		if (value && (stamps[i].replaces || !origin_get(cat, origin, stamps[i].key)))
			origin = origin_set(cat, origin, stamps[i].key, catalog_name(cat, value));
	}
	return origin;
}
