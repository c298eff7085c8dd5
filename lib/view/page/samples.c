#include "view/page/samples.h"

#include "base/number.h"
#include "recording/labels.h"
#include "view/waiting.h"

/* A cell takes up to 7 bytes of the page, so these keep the timeline's part of it under 4 MB. */
#define MOST_ROW_CELLS 500000
#define MOST_ACTIVITY_CELLS 60000

/* Past this many, new threads are joined by process. Past twice as many, by name alone. */
#define MOST_THREADS 1024

static uint32_t thread_number(struct page_samples *samples, struct sampled_thread thread,
			      name_id origin)
{
	uint32_t number = intern_find(&samples->threads, KEY_OF(thread));

	if (likely(number != INTERN_ABSENT))
		return number;
	if (intern_count(&samples->threads) >= MOST_THREADS) {
		thread.is_many = true;
		thread.tid = thread.stream = UNKNOWN;
	}
	if (intern_count(&samples->threads) >= 2 * MOST_THREADS &&
	    intern_find(&samples->threads, KEY_OF(thread)) == INTERN_ABSENT)
		thread.pid = UNKNOWN;
	number = intern_add(&samples->threads, KEY_OF(thread));
	*vec_at(&samples->origins, number) = origin;
	return number;
}

static uint32_t path_of(struct page_samples *samples, stack_id stack, name_id comm)
{
	uint64_t *known = map_put(&samples->paths, map_key(stack, comm));

	if (unlikely(!*known))
		*known = graph_path(&samples->graph, stack, comm)->number + 1;
	return (uint32_t)*known - 1;
}

static struct sample_row *row_at(struct page_samples *samples, struct row_key key)
{
	struct sample_row *row =
		vec_at(&samples->rows, intern_add(&samples->row_keys, KEY_OF(key)));

	row->key = key;
	return row;
}

static void add_untimed(struct sample_row *row, uint64_t count, uint64_t weight)
{
	row->untimed_count = number_add(row->untimed_count, count);
	row->untimed_weight = number_add(row->untimed_weight, weight);
}

/* The others are shares of what these show already, or are no activity at all. */
static bool is_activity(enum event_kind kind)
{
	return kind != EVENT_KIND_GPU_IDLE && kind != EVENT_KIND_MEMORY &&
	       kind != EVENT_KIND_ENERGY;
}

static struct sampled_thread thread_of(struct page_samples *samples, const struct record *rec)
{
	const struct sample *sample = &rec->sample;
	const struct place *place = profile_place(samples->view->profile, rec->origin);

	return (struct sampled_thread){ .pid = sample->pid,
					.tid = sample->tid,
					.device = sample->device,
					.stream = sample->stream,
					.host = place->host,
					.rank = place->rank,
					.comm = sample->comm };
}

/* A stack mostly has the event and thread that it last had. Trying those saves a tenth of the time.
 */
static struct sample_row *row_of(struct page_samples *samples, const struct record *rec,
				 series_id series)
{
	const struct sample *sample = &rec->sample;
	struct sampled_thread thread = thread_of(samples, rec);
	uint32_t *latest = vec_at(&samples->latest_rows, sample->stack);
	struct sample_row *row = *latest ? &samples->rows.items[*latest - 1] : NULL;

	if (likely(row && row->key.series == series &&
		   !memcmp(&thread, page_samples_thread(samples, row->key.thread), sizeof(thread))))
		return row;

	name_id root = samples->view->profile->keep & KEEP_COMM ? sample->comm : 0;
	struct activity activity = { series, sample->event,
				     thread_number(samples, thread, rec->origin) };

	row = row_at(samples, (struct row_key){ series, path_of(samples, sample->stack, root),
						activity.thread, SIDE_PRESENT });
	row->event = sample->event;
	row->activity = intern_add(&samples->activities, KEY_OF(activity));
	*latest = (uint32_t)(row - samples->rows.items) + 1;
	return row;
}

static void add_sample(void *observer, const struct record *rec, series_id series)
{
	struct page_samples *samples = observer;
	const struct sample *sample = &rec->sample;
	struct sample_row *row = row_of(samples, rec, series);

	row->count = number_add(row->count, sample->count);
	row->weight = number_add(row->weight, sample->weight);

	int64_t shift_ns = clocks_shift(&samples->clocks, rec->origin);

	if (!is_time(sample->time_ns) || !is_time(sample->time_ns + shift_ns)) {
		add_untimed(row, sample->count, sample->weight);
		return;
	}

	struct interval own = clocks_interval(&samples->clocks, rec);
	struct interval times = { own.first_ns + shift_ns, own.last_ns + shift_ns };

	time_grid_add(&samples->row_times, (uint32_t)(row - samples->rows.items), times,
		      sample->count, sample->weight);
	if (is_activity(catalog_event_kind(samples->view->cat, sample->event)))
		time_grid_add(&samples->activity_times, row->activity, times, 0, sample->weight);
}

struct slice page_samples_command(const struct page_samples *samples, uint32_t thread)
{
	struct tally_key key = { .host = page_samples_thread(samples, thread)->host,
				 .pid = page_samples_thread(samples, thread)->pid };

	return catalog_name(samples->view->cat,
			    profile_label(samples->view->profile, &key, LABEL_CMDLINE));
}

struct page_samples *page_samples_new(struct view *view)
{
	struct page_samples *samples = xcalloc(1, sizeof(*samples));

	samples->view = view;
	samples->startup.to_ms = NO_SLOT;
	samples->graph.functions = view->functions;
	samples->row_times.most_cells = MOST_ROW_CELLS;
	samples->activity_times.most_cells = MOST_ACTIVITY_CELLS;
	samples->hosts.cat = view->cat;
	samples->clocks = (struct clocks){ .profile = view->profile, .hosts = &samples->hosts };
	view->profile->observe = add_sample;
	view->profile->observer = samples;
	return samples;
}

void page_samples_free(struct page_samples *samples)
{
	if (!samples)
		return;
	graph_fini(&samples->graph);
	intern_fini(&samples->threads);
	intern_fini(&samples->activities);
	vec_fini(&samples->rows);
	time_grid_fini(&samples->row_times);
	time_grid_fini(&samples->activity_times);
	clocks_fini(&samples->clocks);
	hosts_fini(&samples->hosts);
	intern_fini(&samples->row_keys);
	map_fini(&samples->paths);
	vec_fini(&samples->origins);
	vec_fini(&samples->latest_rows);
	free(samples);
}

/* The row's samples as one, for a profile that keeps stacks, hosts, pids and tids. */
static struct record row_as_sample(const struct page_samples *samples, const struct sample_row *row)
{
	const struct sampled_thread *thread = page_samples_thread(samples, row->key.thread);
	struct record rec = { .kind = RECORD_SAMPLE, .sample = SAMPLE_INIT };

	rec.origin = samples->origins.items[row->key.thread];
	rec.sample.pid = thread->pid;
	rec.sample.tid = thread->tid;
	rec.sample.event = row->event;
	rec.sample.stack = samples->graph.paths.items[row->key.path].stack;
	rec.sample.count = row->count;
	rec.sample.weight = row->weight;
	return rec;
}

/* The rule wants a profile, so one is made of the rows, even those of events not asked for. */
static void find_parked(struct page_samples *samples)
{
	struct catalog *cat = samples->view->cat;
	AUTO(profile) *profile = profile_new(cat, KEEP_STACK | KEEP_HOST | KEEP_PID | KEEP_TID);
	SCOPED(waiting) waiting = { 0 };
	SCOPED(intern) counted = { 0 };

	vec_for_each(&samples->rows, row) {
		struct record rec = row_as_sample(samples, row);

		if (catalog_event_kind(cat, row->event) == EVENT_KIND_WAIT ||
		    catalog_event_is_cpu_time(cat, row->event))
			profile_add_sample(profile, &rec);
	}
	profile_settle(profile, NULL);
	waiting_build(&waiting, profile, samples->view->own);
	vec_for_each(&profile->tallies, tally) {
		const int64_t key[] = { tally->key->stack, tally->key->host, tally->key->pid,
					tally->key->tid };

		if (waiting_counts(&waiting, tally))
			intern_add(&counted, KEY_OF(key));
	}
	vec_for_each(&samples->rows, row) {
		const struct sampled_thread *thread = page_samples_thread(samples, row->key.thread);
		const int64_t key[] = { samples->graph.paths.items[row->key.path].stack,
					thread->host, thread->pid, thread->tid };

		row->is_parked = catalog_event_kind(cat, row->event) == EVENT_KIND_WAIT &&
				 intern_find(&counted, KEY_OF(key)) == INTERN_ABSENT;
	}
}

/* The same for the rule of startup.h, from the cells. */
static void find_steady_part(struct page_samples *samples)
{
	const struct time_grid *grid = &samples->row_times;
	struct view view = *samples->view;
	AUTO(profile) *profile = view.profile = profile_new(view.cat, KEEP_STACK | KEEP_SLOT);

	time_range_elapsed(&profile->range, grid->times.first_ns, UNKNOWN);
	vec_for_each(&grid->cells, cell) {
		struct record rec = row_as_sample(samples, &samples->rows.items[cell->row]);
		enum event_kind kind = catalog_event_kind(view.cat, rec.sample.event);

		rec.origin = 0;
		rec.sample.time_ns = MAX(cell->slice * grid->slice_ns, grid->times.first_ns);
		rec.sample.weight = cell->weight;
		if (kind == EVENT_KIND_CPU || kind == EVENT_KIND_GPU)
			profile_add_sample(profile, &rec);
	}
	profile_settle(profile, NULL);
	samples->startup = startup_find(&view);
}

void page_samples_settle(struct page_samples *samples)
{
	bool has_waits = false;

	vec_for_each(&samples->rows, row) {
		uint64_t *amounts[] = { &row->count, &row->weight, &row->untimed_count,
					&row->untimed_weight };
		const struct profile *profile = samples->view->profile;
		uint64_t scale =
			event_choice_scale(&profile->choice, samples->view->cat, row->key.series);

		for (size_t i = 0; i < ARRAY_LEN(amounts); i++)
			*amounts[i] = number_multiply(*amounts[i], scale);
		row->view = profile_view(profile, row->key.series);
		has_waits |= catalog_event_kind(samples->view->cat, row->event) == EVENT_KIND_WAIT;
	}
	if (has_waits)
		find_parked(samples);
	time_grid_settle(&samples->row_times);
	time_grid_settle(&samples->activity_times);
	if (samples->row_times.cells.len && !time_range_is_set(&samples->view->profile->range))
		find_steady_part(samples);
}

static void add_totals(struct page_samples *samples, const struct profile *profile,
		       enum graph_side side)
{
	const struct sampled_thread anyone = {
		.pid = UNKNOWN, .tid = UNKNOWN, .device = UNKNOWN, .stream = UNKNOWN
	};
	uint32_t thread = intern_add(&samples->threads, KEY_OF(anyone));

	vec_for_each(&profile->tallies, tally) {
		uint32_t path = path_of(samples, tally->key->stack, tally->key->comm);
		struct sample_row *row =
			row_at(samples, (struct row_key){ tally->key->event, path, thread, side });

		row->view = tally->key->event;
		add_untimed(row, tally->count, tally->weight);
	}
}

void page_samples_add_comparison(struct page_samples *samples, const struct comparison *comparison)
{
	add_totals(samples, comparison->after, SIDE_PRESENT);
	add_totals(samples, comparison->before, SIDE_EARLIER);
}
