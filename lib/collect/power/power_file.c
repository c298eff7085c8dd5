#include "collect/power/power_file.h"

#include <math.h>

#include "stream/origin.h"
#include "stream/power.h"
#include "stream/writer.h"

/* The history takes up to half of the file, at this many bytes a point, and few pages of memory. */
#define POINT_BYTES 64
#define MOST_POINTS 16384
#define FEWEST_POINTS 4

struct point {
	int64_t time_ns;
	double joules;
};

struct source {
	name_id name;
	bool has_counter; /* otherwise its joules are the area under its watts */
	struct point last;
	double watts, most_utilization;
	VEC(struct point) history;
	int64_t step_ns; /* the least between two of those */
};

struct power_file {
	struct sink sink;
	const char *path;
	uint64_t max_bytes;
	struct output *out;
	struct writer *writer;
	VEC(struct record) others; /* labels, notes and losses */
	VEC(struct source) sources;
};

static struct source *source_named(struct power_file *file, name_id name)
{
	vec_for_each(&file->sources, source)
		if (source->name == name)
			return source;
	vec_push(&file->sources, (struct source){ .name = name, .watts = NAN });
	return &file->sources.items[file->sources.len - 1];
}

static void drop_every_second(struct source *source)
{
	struct point *points = source->history.items;

	source->history.len = (source->history.len + 1) / 2;
	for (size_t i = 1; i < source->history.len; i++)
		points[i] = points[2 * i];
	source->step_ns = (source->last.time_ns - points[0].time_ns) / (int64_t)source->history.len;
}

static void add_point(struct power_file *file, struct source *source, struct point point)
{
	size_t count = source->history.len;
	uint64_t room = file->max_bytes / 2 / POINT_BYTES / file->sources.len;

	source->last = point;
	if (count && point.time_ns - source->history.items[count - 1].time_ns < source->step_ns)
		return;
	vec_push(&source->history, point);
	if (count >= MAX(MIN(room, MOST_POINTS), FEWEST_POINTS))
		drop_every_second(source);
}

static void add_watts(struct power_file *file, struct source *source, int64_t time_ns, double watts)
{
	double seconds = (double)(time_ns - source->last.time_ns) / NS_PER_SECOND;
	double gain = isnan(source->watts) ? 0 : (source->watts + watts) / 2 * seconds;

	source->watts = watts;
	if (!source->has_counter)
		add_point(file, source, (struct point){ time_ns, source->last.joules + gain });
}

static void remember(struct power_file *file, const struct counter *counter)
{
	struct source *source = source_named(file, counter->source);
	enum quantity quantity = power_reading_quantity(file->sink.cat, counter);

	source->has_counter |= quantity == QUANTITY_ENERGY;
	if (quantity == QUANTITY_ENERGY)
		add_point(file, source, (struct point){ counter->time_ns, counter->value });
	else if (quantity == QUANTITY_POWER)
		add_watts(file, source, counter->time_ns, counter->value);
	else
		source->most_utilization = MAX(source->most_utilization, counter->value);
}

static void put(struct sink *sink, const struct record *rec)
{
	struct power_file *file = CONTAINER_OF(sink, struct power_file, sink);

	sink_put(writer_sink(file->writer), rec);
	if (rec->kind != RECORD_COUNTER)
		vec_push(&file->others, *rec);
	else if (file->max_bytes)
		remember(file, &rec->counter);
}

static void put_point(struct sink *to, name_id origin, const struct source *source,
		      struct point point)
{
	power_reading_put(to, origin,
			  (struct power_reading){ point.time_ns, source->name, QUANTITY_ENERGY,
						  point.joules });
}

/* It has an origin of its own, as energy goes by either the joules or the watts of each. */
static void put_history(const struct power_file *file, struct sink *to)
{
	name_id origin = origin_set(to->cat, file->sink.origin, "readings", SLICE("thinned"));

	vec_for_each(&file->sources, source) {
		vec_for_each(&source->history, point)
			put_point(to, origin, source, *point);
		if (source->history.len)
			put_point(to, origin, source, source->last);
		if (source->most_utilization > 0)
			power_reading_put(to, origin,
					  (struct power_reading){
						  source->last.time_ns, source->name,
						  QUANTITY_UTILIZATION, source->most_utilization });
	}
}

/* The interval up to the next readings starts from these. */
static void put_last_readings(const struct power_file *file, struct sink *to)
{
	vec_for_each(&file->sources, source) {
		if (source->has_counter)
			put_point(to, file->sink.origin, source, source->last);
		else if (source->history.len)
			power_reading_put(to, file->sink.origin,
					  (struct power_reading){ source->last.time_ns,
								  source->name, QUANTITY_POWER,
								  source->watts });
	}
}

/* If this fails, the file before it stands. */
static bool start_file(struct power_file *file, struct error *err)
{
	AUTO(output) *out = output_open(file->path, err);

	if (!out)
		return false;

	AUTO(writer) *writer = writer_new(file->sink.cat, out, WRITER_COMPACT);

	vec_for_each(&file->others, rec)
		sink_put(writer_sink(writer), rec);
	put_history(file, writer_sink(writer));
	put_last_readings(file, writer_sink(writer));
	if (!output_finish(out, err))
		return false;
	writer_free(file->writer);
	output_free(file->out);
	file->writer = TAKE(writer);
	file->out = TAKE(out);
	return true;
}

struct power_file *power_file_open(const char *path, uint64_t max_bytes, struct error *err)
{
	AUTO(power_file) *file = xmalloc(sizeof(*file));

	*file = (struct power_file){ .sink = { .cat = catalog_new(), .put = put },
				     .path = path,
				     .max_bytes = max_bytes };
	return start_file(file, err) ? TAKE(file) : NULL;
}

void power_file_free(struct power_file *file)
{
	if (!file)
		return;
	writer_free(file->writer);
	output_free(file->out);
	catalog_free(file->sink.cat);
	vec_for_each(&file->sources, source)
		vec_fini(&source->history);
	vec_fini(&file->sources);
	vec_fini(&file->others);
	free(file);
}

struct sink *power_file_sink(struct power_file *file)
{
	return &file->sink;
}

void power_file_flush(struct power_file *file)
{
	struct error ignored; /* it is tried again after the next round */

	writer_flush(file->writer);
	if (file->max_bytes && lseek(file->out->fd, 0, SEEK_CUR) > (off_t)file->max_bytes)
		start_file(file, &ignored);
}

bool power_file_finish(struct power_file *file, struct error *err)
{
	return writer_finish(file->writer, err);
}
