#include "import/power/smi.h"

#include <inttypes.h>
#include <math.h>

#include "import/power/polls.h"
#include "import/power/walltime.h"
#include "stream/hosts.h"
#include "stream/power.h"

#define MAX_GPUS 1024
#define NO_COLUMN SIZE_MAX

/* Where several say the same thing, the best is first. */
enum field {
	FIELD_TIME,
	FIELD_INDEX,
	FIELD_UUID,
	FIELD_BUS,
	FIELD_SERIAL,
	FIELD_MODEL,
	FIELD_POWER_INSTANT,
	FIELD_POWER,
	FIELD_POWER_AVERAGE,
	FIELD_UTILIZATION,
	FIELD_COUNT,
};

static const struct {
	const char *name;
	enum field field;
} field_names[] = {
	{ "timestamp", FIELD_TIME },
	{ "index", FIELD_INDEX },
	{ "uuid", FIELD_UUID },
	{ "gpu_uuid", FIELD_UUID },
	{ "pci.bus_id", FIELD_BUS },
	{ "gpu_bus_id", FIELD_BUS },
	{ "pci.bus", FIELD_BUS },
	{ "serial", FIELD_SERIAL },
	{ "gpu_serial", FIELD_SERIAL },
	{ "name", FIELD_MODEL },
	{ "gpu_name", FIELD_MODEL },
	{ "power.draw.instant", FIELD_POWER_INSTANT },
	{ "power.draw", FIELD_POWER },
	{ "power.draw.average", FIELD_POWER_AVERAGE },
	{ "utilization.gpu", FIELD_UTILIZATION },
};

struct row {
	int64_t time_ns;
	int64_t gpu; /* or UNKNOWN */
	name_id uuid, model;
	double watts, utilization; /* or NAN */
};

struct gpu {
	int64_t rows, readings;
};

/* The rows are gathered first, as it can take them all to tell how many GPUs there are. */
struct smi {
	struct table *table;
	size_t columns[FIELD_COUNT];
	double scales[FIELD_COUNT];
	struct intern identities;
	VEC(struct row) rows;
	VEC(struct gpu) gpus;
};

static void smi_fini(struct smi *smi)
{
	intern_fini(&smi->identities);
	vec_fini(&smi->rows);
	vec_fini(&smi->gpus);
}

/* A heading is such as "power.draw [W]". Returns FIELD_COUNT for one that is of no use here. */
static enum field field_of(struct slice heading, struct slice *unit)
{
	struct slice name = SLICE("");

	slice_split(&heading, '[', &name);
	*unit = heading.ptr ? heading : SLICE("W");
	slice_strip_suffix(unit, SLICE("]"));
	for (size_t i = 0; i < ARRAY_LEN(field_names); i++)
		if (csv_is(slice_trim(name), field_names[i].name))
			return field_names[i].field;
	return FIELD_COUNT;
}

bool smi_is_header(const struct csv *csv)
{
	size_t known = 0;
	struct slice unit;

	/* One word such as "index" or "name" could be in any title. */
	vec_for_each(&csv->cells, cell) {
		enum field field = field_of(*cell, &unit);

		if (field >= FIELD_POWER_INSTANT && field <= FIELD_POWER_AVERAGE)
			return true;
		known += field != FIELD_COUNT && field != FIELD_MODEL;
	}
	return known && csv->cells.len > 1;
}

/* Of all that nvidia-smi prints, only watts have two decimals. */
static bool looks_like_watts(struct slice cell)
{
	struct slice unit;
	double watts;

	slice_strip_suffix(&cell, SLICE(" W"));
	return cell.len > 3 && strchr(".,", cell.ptr[cell.len - 3]) &&
	       csv_number(cell, &watts, &unit) && !unit.len;
}

/* A bare integer could be an index, a temperature or much else, so it is left alone. */
static const char *guess_heading(struct slice cell)
{
	int64_t time_ns;

	if (cell.len > 4 && cell.ptr[4] == '/' && !walltime_parse(cell, 0, &time_ns))
		return "timestamp";
	if (slice_starts_with(cell, SLICE("GPU-")))
		return "uuid";
	return looks_like_watts(cell) ? "power.draw" : "other";
}

bool smi_guess_columns(const struct csv *csv, struct buf *columns)
{
	size_t times = 0, powers = 0;

	columns->len = 0;
	vec_for_each(&csv->cells, cell) {
		const char *heading = guess_heading(*cell);

		times += !strcmp(heading, "timestamp");
		powers += !strcmp(heading, "power.draw");
		buf_printf(columns, "%s%s", columns->len ? "," : "", heading);
	}
	return times == 1 && powers == 1;
}

static bool has(const struct smi *smi, enum field field)
{
	return smi->columns[field] != NO_COLUMN;
}

static struct slice cell_of(const struct smi *smi, enum field field)
{
	return csv_cell(&smi->table->csv, smi->columns[field]);
}

static bool read_header(struct smi *smi, struct error *err)
{
	const struct csv *csv = &smi->table->csv;

	smi->table->columns = csv->cells.len;
	for (enum field field = 0; field < FIELD_COUNT; field++)
		smi->columns[field] = NO_COLUMN;
	for (size_t i = 0; i < csv->cells.len; i++) {
		struct slice unit;
		enum field field = field_of(csv->cells.items[i], &unit);

		if (field != FIELD_COUNT) {
			smi->columns[field] = i;
			smi->scales[field] = table_unit_scale(unit);
		}
	}
	if (!has(smi, FIELD_POWER_INSTANT) && !has(smi, FIELD_POWER) &&
	    !has(smi, FIELD_POWER_AVERAGE))
		return error_set(
			err, "%s has no power column; add power.draw to nvidia-smi's --query-gpu",
			input_name(csv->in));
	if (!has(smi, FIELD_TIME) && !smi->table->options->interval_ns)
		return error_set(
			err, "%s has no timestamp column; give nvidia-smi's period with --interval",
			input_name(csv->in));
	return true;
}

static bool read_time(struct smi *smi, struct row *row)
{
	struct slice cell = cell_of(smi, FIELD_TIME);
	int64_t previous_ns = smi->rows.len ? smi->rows.items[smi->rows.len - 1].time_ns : 0;
	const char *complaint =
		has(smi, FIELD_TIME) ? walltime_parse(cell, previous_ns, &row->time_ns) : NULL;

	return !complaint ||
	       table_reject(smi->table, "'%.*s' %s", SLICE_ARGS(slice_head(cell, 64)), complaint);
}

static bool read_gpu(struct smi *smi, struct row *row)
{
	double index;
	struct slice rest;

	if (!csv_is_absent(cell_of(smi, FIELD_UUID)))
		row->uuid = catalog_add_name(smi->table->sink->cat, cell_of(smi, FIELD_UUID));
	row->model = catalog_add_name(smi->table->sink->cat, cell_of(smi, FIELD_MODEL));
	if (has(smi, FIELD_INDEX)) {
		if (!csv_number(cell_of(smi, FIELD_INDEX), &index, &rest) || rest.len ||
		    index < 0 || index >= MAX_GPUS || index != floor(index))
			return table_reject(smi->table, "its index is not a GPU's");
		row->gpu = (int64_t)index;
	}
	/* nvidia-smi lists GPUs in the order of their indexes. */
	for (enum field field = FIELD_UUID; field <= FIELD_SERIAL && row->gpu == UNKNOWN; field++)
		if (!csv_is_absent(cell_of(smi, field)))
			row->gpu = intern_add(&smi->identities, cell_of(smi, field));
	return row->gpu < MAX_GPUS || table_reject(smi->table, "there are over %d GPUs", MAX_GPUS);
}

static bool read_values(struct smi *smi, struct row *row)
{
	struct slice rest;

	if (!csv_number(cell_of(smi, FIELD_UTILIZATION), &row->utilization, &rest))
		row->utilization = NAN;
	for (enum field field = FIELD_POWER_INSTANT; field <= FIELD_POWER_AVERAGE; field++)
		if (isnan(row->watts) &&
		    !table_watts(smi->table, cell_of(smi, field), smi->scales[field], &row->watts))
			return false;
	return true;
}

/* A log that several runs were appended to has a header for each. */
static bool read_rows(struct smi *smi, struct error *err)
{
	struct csv *csv = &smi->table->csv;

	while (csv_next_line(csv)) {
		struct row row = { .time_ns = UNKNOWN, .gpu = UNKNOWN, .watts = NAN };

		if (!smi->table->rows && smi->table->lacks_header)
			csv_guess_delimiter(csv);
		csv_split(csv, 0);
		if (smi_is_header(csv)) {
			if (!read_header(smi, err))
				return false;
		} else if (table_split_row(smi->table) && read_time(smi, &row) &&
			   read_gpu(smi, &row) && read_values(smi, &row)) {
			vec_push(&smi->rows, row);
		}
	}
	return true;
}

static size_t rows_per_poll(const struct smi *smi, const struct polls *polls)
{
	const struct table *table = smi->table;

	if (table->options->gpus)
		return MIN(table->options->gpus, MAX_GPUS);

	size_t size = polls_guess_size(polls);

	if (size > 1 || !has(smi, FIELD_TIME))
		sink_note(table->sink,
			  "%s has no index column, and its rows show %zu GPU%s; if that is wrong, "
			  "give --gpus",
			  input_name(table->csv.in), size, size > 1 ? "s" : "");
	return size;
}

/* Rows that name no GPU take turns. Those of a poll that lacks one are left UNKNOWN. */
static void number_by_turns(struct smi *smi)
{
	struct polls polls = { 0 };
	int64_t unplaced = 0;

	vec_for_each(&smi->rows, row)
		vec_push(&polls.rows, (struct poll_row){ row->time_ns, row->model });

	size_t size = rows_per_poll(smi, &polls);

	for (size_t start = 0, count; start < smi->rows.len; start += count) {
		count = polls_stretch(&polls, start, size);

		/* The last poll of a log that was stopped lacks only its last rows. */
		bool is_whole = count % size == 0 || start + count == smi->rows.len;

		for (size_t i = 0; i < count; i++) {
			struct row *row = &smi->rows.items[start + i];

			if (row->gpu == UNKNOWN && is_whole)
				row->gpu = (int64_t)(i % size);
			unplaced += row->gpu == UNKNOWN;
		}
	}
	vec_fini(&polls.rows);
	if (unplaced)
		sink_lose(smi->table->sink, unplaced, "rows",
			  "%s has polls that lack a row, and no index column to say whose",
			  input_name(smi->table->csv.in));
}

static void put_row(struct smi *smi, const struct row *row)
{
	struct table *table = smi->table;
	struct gpu *gpu = vec_at(&smi->gpus, (size_t)row->gpu);
	name_id source = reading_gpu_source(table->sink->cat, row->gpu);
	int64_t time_ns = row->time_ns;

	if (time_ns == UNKNOWN &&
	    __builtin_mul_overflow(gpu->rows, table->options->interval_ns, &time_ns))
		return;
	if (!gpu->rows++ && row->uuid) {
		struct record rec = { .kind = RECORD_LABEL, .origin = table->origin };

		rec.label = hosts_uuid_label(table->sink->cat, UNKNOWN, row->gpu,
					     catalog_name(table->sink->cat, row->uuid));
		sink_put(table->sink, &rec);
	}
	if (!isnan(row->watts)) {
		gpu->readings++;
		table_put_watts(table, time_ns, source, row->watts);
	}
	if (!isnan(row->utilization))
		reading_put(table->sink, table->origin,
			    (struct reading){ time_ns, source, QUANTITY_UTILIZATION,
					      row->utilization });
}

static void note_absences(const struct smi *smi)
{
	for (size_t i = 0; i < smi->gpus.len; i++) {
		const struct gpu *gpu = &smi->gpus.items[i];

		if (gpu->readings < gpu->rows)
			sink_note(smi->table->sink,
				  "gpu%zu has no power in %" PRId64 " of its %" PRId64 " rows%s", i,
				  gpu->rows - gpu->readings, gpu->rows,
				  gpu->readings ? "" : ", so it is not measured");
	}
}

bool smi_read(struct table *table, struct error *err)
{
	SCOPED(smi) smi = { .table = table };
	bool all_named = true;

	if (!read_header(&smi, err) || !read_rows(&smi, err))
		return false;
	vec_for_each(&smi.rows, row)
		all_named &= row->gpu != UNKNOWN;
	if (!all_named)
		number_by_turns(&smi);
	vec_for_each(&smi.rows, row)
		if (row->gpu != UNKNOWN)
			put_row(&smi, row);
	note_absences(&smi);
	return true;
}
