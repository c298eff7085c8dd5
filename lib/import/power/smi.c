/*
 * nvidia-smi's logs have a row for each GPU at each poll: as CSV from --query-gpu, or in columns
 * under a '#' from dmon. Where no column says which GPU a row is of, the rows take turns: a poll
 * lists the GPUs in one order, and all within moments of each other.
 */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "import/power/table.h"
#include "stream/hosts.h"
#include "stream/power.h"

#define MAX_GPUS 1024
#define MAX_GUESSED_GPUS 16
#define NO_COLUMN SIZE_MAX
#define LAPTOP_LIMIT_WATTS 175

/* Rows further apart than this are of different polls, however long the pauses around them. */
#define MAX_STEP_IN_POLL_NS (90 * NS_PER_MS)

/* Where several say the same thing, the best is first. */
enum field {
	FIELD_TIME,
	FIELD_DATE, /* dmon's, with the next */
	FIELD_TIME_OF_DAY,
	FIELD_INDEX,
	FIELD_UUID,
	FIELD_BUS,
	FIELD_SERIAL,
	FIELD_MODEL,
	FIELD_POWER_INSTANT,
	FIELD_POWER,
	FIELD_POWER_AVERAGE,
	FIELD_ENFORCED_LIMIT,
	FIELD_LIMIT,
	FIELD_DEFAULT_LIMIT,
	FIELD_MAX_LIMIT,
	FIELD_UTILIZATION,
	FIELD_COUNT,
};

struct field_name {
	const char *name;
	enum field field;
};

static const struct field_name query_names[] = {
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
	{ "power.limit", FIELD_LIMIT },
	{ "enforced.power.limit", FIELD_ENFORCED_LIMIT },
	{ "power.default_limit", FIELD_DEFAULT_LIMIT },
	{ "power.max_limit", FIELD_MAX_LIMIT },
	{ "utilization.gpu", FIELD_UTILIZATION },
};

/* These words are common, so they count only in a header that is dmon's, or in --columns. */
static const struct field_name dmon_names[] = {
	{ "date", FIELD_DATE }, { "time", FIELD_TIME_OF_DAY }, { "gpu", FIELD_INDEX },
	{ "pwr", FIELD_POWER }, { "sm", FIELD_UTILIZATION },
};

struct row {
	int64_t time_ns;
	int64_t gpu; /* or UNKNOWN */
	name_id uuid, model;
	double watts, utilization; /* or NAN */
	bool has_power;		   /* even if it was too high to be true */
};

struct gpu {
	int64_t rows, readings;
};

/* The rows are gathered first, as it can take them all to tell how many GPUs there are. */
struct smi {
	struct table *table;
	size_t columns[FIELD_COUNT];
	double scales[FIELD_COUNT];
	bool is_dmon;
	bool may_have_index;   /* a column is called "gpu", which could also be its load */
	struct buf own_header; /* the last line before the rows, under --columns */
	struct intern identities;
	VEC(struct row) rows;
	VEC(struct gpu) gpus;
};

static void smi_fini(struct smi *smi)
{
	buf_fini(&smi->own_header);
	intern_fini(&smi->identities);
	vec_fini(&smi->rows);
	vec_fini(&smi->gpus);
}

/* A heading is such as "power.draw [W]". Returns FIELD_COUNT for one that is of no use here. */
static enum field field_of(struct slice heading, bool is_dmon, struct slice *unit)
{
	struct slice name = SLICE("");

	slice_strip_prefix(&heading, SLICE("#"));
	slice_split(&heading, '[', &name);
	*unit = heading.ptr ? heading : SLICE("W");
	slice_strip_suffix(unit, SLICE("]"));
	name = slice_trim(name);
	for (size_t i = 0; i < ARRAY_LEN(query_names); i++)
		if (csv_is(name, query_names[i].name))
			return query_names[i].field;
	for (size_t i = 0; is_dmon && i < ARRAY_LEN(dmon_names); i++)
		if (csv_is(name, dmon_names[i].name))
			return dmon_names[i].field;
	return FIELD_COUNT;
}

static bool is_query_header(const struct csv *csv)
{
	size_t known = 0;
	struct slice unit;

	/* One word such as "index" or "name" could be in any title. */
	vec_for_each(&csv->cells, cell) {
		enum field field = field_of(*cell, false, &unit);

		if (field >= FIELD_POWER_INSTANT && field <= FIELD_POWER_AVERAGE)
			return true;
		known += field != FIELD_COUNT && field != FIELD_MODEL;
	}
	return known && csv->cells.len > 1;
}

/* "#Date Time gpu pwr" or "# gpu sm mem". People who load it into a table take out the '#'. */
static bool is_dmon_header(const struct csv *csv)
{
	size_t column;
	struct slice unit;

	if (csv_find(csv, "pwr", &column))
		return true;
	for (size_t i = 0; i < 3 && slice_starts_with(csv->line, SLICE("#")); i++)
		if (field_of(csv_cell(csv, i), true, &unit) == FIELD_INDEX)
			return csv_find(csv, "sm", &column) || csv_find(csv, "mclk", &column) ||
			       csv_find(csv, "fb", &column);
	return false;
}

static void split_heading_line(struct csv *csv)
{
	csv_split(csv, 0);
	/* The '#' of "# gpu pwr" heads no column. A spreadsheet leaves empty cells below it. */
	if (!csv_is(csv_cell(csv, 0), "#") || (csv->delimiter != ' ' && !is_dmon_header(csv)))
		return;
	csv->has_margin = true;
	memmove(csv->cells.items, csv->cells.items + 1, --csv->cells.len * sizeof(struct slice));
}

bool smi_split_header(struct csv *csv)
{
	char delimiter = csv->delimiter;

	split_heading_line(csv);
	if (is_query_header(csv) || is_dmon_header(csv))
		return true;
	if (!csv_try_blanks(csv))
		return false;
	split_heading_line(csv);
	if (is_dmon_header(csv))
		return true;
	csv->delimiter = delimiter;
	csv_split(csv, 0);
	return false;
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

static bool has_times(const struct smi *smi)
{
	return has(smi, FIELD_TIME) || has(smi, FIELD_TIME_OF_DAY);
}

static bool read_header(struct smi *smi, struct error *err)
{
	const struct csv *csv = &smi->table->csv;

	smi->table->columns = csv->cells.len;
	smi->is_dmon = is_dmon_header(csv);
	for (enum field field = 0; field < FIELD_COUNT; field++)
		smi->columns[field] = NO_COLUMN;
	for (size_t i = 0; i < csv->cells.len; i++) {
		struct slice unit;
		enum field field = field_of(csv->cells.items[i],
					    smi->is_dmon || smi->table->options->columns, &unit);

		if (field != FIELD_COUNT) {
			smi->columns[field] = i;
			smi->scales[field] = table_unit_scale(unit);
		}
	}
	smi->may_have_index = csv_find(csv, "gpu", &(size_t){ 0 });
	if (!has(smi, FIELD_POWER_INSTANT) && !has(smi, FIELD_POWER) &&
	    !has(smi, FIELD_POWER_AVERAGE))
		return error_set(err, "%s has no power column; %s", input_name(csv->in),
				 smi->is_dmon ? "run dmon with -s p"
					      : "add power.draw to nvidia-smi's --query-gpu, or if "
						"the header is your own, give --columns");
	if (!has_times(smi) && !smi->table->options->interval_ns)
		return error_set(
			err,
			"%s has no timestamp column; give nvidia-smi's period with --interval%s",
			input_name(csv->in),
			smi->is_dmon ? ", which for dmon is 1s unless it had -d" : "");
	return true;
}

static bool read_time_of_day(struct smi *smi, struct row *row)
{
	struct slice cell = cell_of(smi, FIELD_TIME_OF_DAY), rest = cell;
	int64_t since_midnight_ns;

	if (!walltime_scan_time(&rest, &since_midnight_ns) || rest.len)
		return table_reject(smi->table, "'%.*s' is not a time of day",
				    SLICE_ARGS(slice_head(cell, 64)));
	row->time_ns = table_time_of_day(smi->table, since_midnight_ns,
					 "date, which dmon gives with -o DT");
	return true;
}

static bool read_time(struct smi *smi, struct row *row)
{
	int64_t previous_ns = smi->rows.len ? smi->rows.items[smi->rows.len - 1].time_ns : 0;
	SCOPED(buf) text = { 0 };

	if (!has_times(smi))
		return true;
	if (!has(smi, FIELD_TIME) && !has(smi, FIELD_DATE))
		return read_time_of_day(smi, row);
	if (has(smi, FIELD_TIME))
		buf_add(&text, cell_of(smi, FIELD_TIME));
	else
		buf_printf(&text, "%.*s %.*s", SLICE_ARGS(cell_of(smi, FIELD_DATE)),
			   SLICE_ARGS(cell_of(smi, FIELD_TIME_OF_DAY)));

	const char *complaint = walltime_parse(buf_slice(&text), previous_ns, &row->time_ns);

	return !complaint || table_reject(smi->table, "'%.64s' %s", buf_string(&text), complaint);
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

static double most_watts(const struct smi *smi)
{
	struct slice unit;
	double limit;

	for (enum field field = FIELD_ENFORCED_LIMIT; field <= FIELD_MAX_LIMIT; field++)
		if (csv_number(cell_of(smi, field), &limit, &unit))
			return power_most_gpu_watts(
				limit * (unit.len ? table_unit_scale(unit) : smi->scales[field]));
	return power_most_gpu_watts(
		slice_search(cell_of(smi, FIELD_MODEL), SLICE("Laptop")) ? LAPTOP_LIMIT_WATTS : 0);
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
	row->has_power = !isnan(row->watts);
	row->watts = table_check_watts(smi->table, row->watts, most_watts(smi));
	return true;
}

static void read_row(struct smi *smi)
{
	struct table *table = smi->table;
	struct row row = { .time_ns = UNKNOWN, .gpu = UNKNOWN, .watts = NAN };

	if (!table_split_row(table))
		return;
	/* Between blanks, a missing cell would move the others into the wrong columns. */
	if (table->csv.delimiter == ' ' && table->csv.cells.len < table->columns)
		table_reject(table, "it has too few cells");
	else if (read_time(smi, &row) && read_gpu(smi, &row) && read_values(smi, &row))
		vec_push(&smi->rows, row);
}

static bool is_value(struct slice cell)
{
	return cell.len && (isdigit((unsigned char)cell.ptr[0]) || csv_is_absent(cell));
}

/* A title may have numbers too, but not in the columns that a row has them in. */
static bool has_values(const struct smi *smi)
{
	const struct csv *csv = &smi->table->csv;

	if ((csv->cells.len == 1 && smi->table->columns > 1) ||
	    (csv->cells.len < smi->table->columns && has(smi, FIELD_TIME) &&
	     !is_value(cell_of(smi, FIELD_TIME))))
		return false;
	vec_for_each(&csv->cells, cell)
		if (is_value(*cell))
			return true;
	return false;
}

/* Under --columns, whatever comes before the first line with values is a title or a header. */
static bool is_own_header(struct smi *smi)
{
	struct csv *csv = &smi->table->csv;

	if (smi->table->rows)
		return slice_equal(csv->line, buf_slice(&smi->own_header));
	csv_guess_delimiter(csv);
	if (smi->is_dmon)
		csv_try_blanks(csv);
	split_heading_line(csv);
	if (has_values(smi))
		return false;
	/* --columns gives the columns their names, and the header may still give their unit. */
	for (enum field field = FIELD_POWER_INSTANT; field <= FIELD_MAX_LIMIT; field++)
		if (slice_search(cell_of(smi, field), SLICE("mW")))
			smi->scales[field] = table_unit_scale(SLICE("mW"));
	smi->own_header.len = 0;
	buf_add(&smi->own_header, csv->line);
	return true;
}

/* dmon repeats its header, and a log that several runs were appended to has one for each. */
static bool read_rows(struct smi *smi, struct error *err)
{
	struct table *table = smi->table;
	struct csv *csv = &table->csv;
	size_t column;

	while (csv_next_line(csv)) {
		if (table->has_given_columns && is_own_header(smi))
			continue;

		bool is_header = smi_split_header(csv);

		if (is_header && !table->options->columns && !read_header(smi, err))
			return false;
		/* dmon's second line has the units. */
		if (!is_header &&
		    !(smi->is_dmon && (csv_find(csv, "Idx", &column) || csv->line.ptr[0] == '#')))
			read_row(smi);
	}
	return true;
}

/* The time from the row before to @row. Past the log's ends, or where it runs back, it is long. */
static int64_t step_ns(const struct smi *smi, size_t row)
{
	const struct row *rows = smi->rows.items;

	if (!row || row >= smi->rows.len || rows[row].time_ns == UNKNOWN ||
	    rows[row - 1].time_ns == UNKNOWN || rows[row].time_ns < rows[row - 1].time_ns)
		return INT64_MAX;
	return rows[row].time_ns - rows[row - 1].time_ns;
}

/* Whether the @size rows from @start lie closer together than to the rows on either side. */
static bool is_poll(const struct smi *smi, size_t start, size_t size)
{
	int64_t apart_ns = MIN(step_ns(smi, start), step_ns(smi, start + size));
	int64_t limit_ns = MIN(apart_ns / 2, MAX_STEP_IN_POLL_NS);

	for (size_t row = start + 1; row < start + size; row++)
		if (step_ns(smi, row) >= limit_ns)
			return false;
	return true;
}

static bool times_show(const struct smi *smi, size_t size)
{
	size_t found = 0;

	for (size_t start = 0; start < smi->rows.len; start++)
		found += is_poll(smi, start, size);
	return found >= 2 && found * size >= smi->rows.len * 3 / 4;
}

static bool models_repeat_after(const struct smi *smi, size_t size)
{
	for (size_t row = size; row < smi->rows.len; row++)
		if (smi->rows.items[row].model != smi->rows.items[row - size].model)
			return false;
	return true;
}

/* How many rows make a poll, going by their times, or else by the cycle of the models' names. */
static size_t guess_poll_size(const struct smi *smi)
{
	for (size_t size = 2; size <= MAX_GUESSED_GPUS; size++)
		if (times_show(smi, size))
			return size;
	for (size_t size = 1; size <= MAX_GUESSED_GPUS; size++)
		if (models_repeat_after(smi, size))
			return size;
	return 1;
}

/*
 * The number of rows from @start up to the next poll of @size rows that is plain to see, or up to
 * the end. Unless that is a multiple of @size, a row is missing among them.
 */
static size_t rows_until_poll(const struct smi *smi, size_t start, size_t size)
{
	size_t end = start + 1;

	if (is_poll(smi, start, size))
		return size;
	while (end < smi->rows.len && !is_poll(smi, end, size))
		end++;
	return end - start;
}

static size_t rows_per_poll(const struct smi *smi)
{
	const struct table *table = smi->table;

	if (table->options->gpus)
		return MIN(table->options->gpus, MAX_GPUS);

	size_t size = guess_poll_size(smi);

	if (size > 1 || !has_times(smi) || smi->may_have_index)
		sink_note(table->sink,
			  "%s has no index column, and its rows show %zu GPU%s; if that is wrong, "
			  "give --gpus or --columns",
			  input_name(table->csv.in), size, size > 1 ? "s" : "");
	return size;
}

/* Rows that name no GPU take turns. Those of a poll that lacks one are left UNKNOWN. */
static void number_by_turns(struct smi *smi)
{
	size_t size = rows_per_poll(smi);
	int64_t unplaced = 0;

	for (size_t start = 0, count; start < smi->rows.len; start += count) {
		count = rows_until_poll(smi, start, size);

		/* The last poll of a log that was stopped lacks only its last rows. */
		bool is_whole = count % size == 0 || start + count == smi->rows.len;

		for (size_t i = 0; i < count; i++) {
			struct row *row = &smi->rows.items[start + i];

			if (row->gpu == UNKNOWN && is_whole)
				row->gpu = (int64_t)(i % size);
			unplaced += row->gpu == UNKNOWN;
		}
	}
	if (unplaced)
		sink_lose(smi->table->sink, unplaced, "rows",
			  "%s has polls that lack a row, and no index column to say whose",
			  input_name(smi->table->csv.in));
}

static void put_row(struct smi *smi, const struct row *row)
{
	struct table *table = smi->table;
	struct gpu *gpu = vec_at(&smi->gpus, (size_t)row->gpu);
	name_id source = power_gpu_source(table->sink->cat, row->gpu);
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
	gpu->readings += row->has_power;
	if (!isnan(row->watts))
		table_put_watts(table, time_ns, source, row->watts);
	if (!isnan(row->utilization))
		power_reading_put(table->sink, table->origin,
				  (struct power_reading){ time_ns, source, QUANTITY_UTILIZATION,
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
