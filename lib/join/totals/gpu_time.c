#include "join/totals/gpu_time.h"

#include <math.h>

#include "stream/gpu_names.h"

#define MAX_DEVICES 1024

/* A range in the totals, with the device in place of the thread. */
#define OPEN_GAP "[GPU time not accounted for]"

struct gpu_gap {
	bool is_stored, has_next, has_last;
	bool has_old_work, has_later_work; /* in the detail: before the old cut, after the new */
	struct range stored;
	struct record next; /* the first work after the old cut */
	struct range last;  /* the process and end of the last before the new one */
};

void gpu_time_fini(struct gpu_time *time)
{
	vec_fini(&time->by_device);
}

static bool is_named(const struct catalog *cat, name_id name, struct slice text)
{
	return slice_equal(catalog_name(cat, name), text);
}

bool gpu_time_is_counter(const struct catalog *cat, const struct record *rec)
{
	return record_is_total(cat, rec, SLICE(QUANTITY_BUSY)) ||
	       record_is_total(cat, rec, SLICE(QUANTITY_IDLE));
}

static bool is_sample_of(const struct catalog *cat, const struct record *rec, enum event_kind kind)
{
	return rec->kind == RECORD_SAMPLE && catalog_event_kind(cat, rec->sample.event) == kind;
}

static void add(struct gpu_sums *sums, const struct catalog *cat, const struct record *rec)
{
	if (is_sample_of(cat, rec, EVENT_KIND_GPU))
		sums->work += (double)rec->sample.weight;
	else if (is_sample_of(cat, rec, EVENT_KIND_GPU_IDLE))
		sums->idle += (double)rec->sample.weight;
}

/* NULL for a device that is not known. */
static struct gpu_gap *gap_of(struct gpu_time *time, int64_t device)
{
	return device >= 0 && device < MAX_DEVICES ? vec_at(&time->by_device, (size_t)device)
						   : NULL;
}

void gpu_time_take_stored(struct gpu_time *time, const struct record *rec)
{
	struct gpu_gap *gap;

	add(&time->in_result, time->cat, rec);
	if (rec->kind == RECORD_RANGE && is_named(time->cat, rec->range.name, SLICE(OPEN_GAP)) &&
	    rec->range.start_ns >= 0 && (gap = gap_of(time, rec->range.tid))) {
		gap->is_stored = true;
		gap->stored = rec->range;
	}
}

static void take_work(struct gpu_time *time, const struct record *rec)
{
	const struct sample *work = &rec->sample;
	struct gpu_gap *gap = gap_of(time, work->device);
	int64_t end_ns;

	if (!gap || work->time_ns < 0 ||
	    __builtin_add_overflow(work->time_ns, work->weight, &end_ns))
		return;
	gap->has_old_work |= end_ns < time->old_cut_ns;
	gap->has_later_work |= end_ns >= time->cut_ns;
	if (end_ns < time->old_cut_ns)
		return;
	if (!gap->has_next || work->time_ns < gap->next.sample.time_ns)
		gap->next = *rec;
	gap->has_next = true;
	if (end_ns < time->cut_ns && end_ns >= gap->last.end_ns) {
		gap->has_last = true;
		gap->last = (struct range){ .end_ns = end_ns, .pid = work->pid };
	}
}

void gpu_time_take_detail(struct gpu_time *time, const struct record *rec, bool is_kept)
{
	add(&time->in_detail, time->cat, rec);
	if (is_kept)
		add(&time->in_result, time->cat, rec);
	if (is_sample_of(time->cat, rec, EVENT_KIND_GPU))
		take_work(time, rec);
	time->gpus += record_is_total(time->cat, rec, SLICE(QUANTITY_IDLE));
	time->saw_unseen_work |=
		rec->kind == RECORD_RANGE &&
		is_named(time->cat, rec->range.name, SLICE(MARKER_UNSEEN_GPU_WORK));
}

/* Between one program's last work and the next one's first, nobody waits for anything. */
static int64_t missed_ns(const struct gpu_time *time, const struct gpu_gap *gap)
{
	if (!gap->is_stored || !gap->has_next || gap->stored.pid != gap->next.sample.pid ||
	    time->saw_unseen_work)
		return 0;

	int64_t end_ns =
		MIN(gap->next.sample.time_ns, gap->has_old_work ? time->old_cut_ns : time->cut_ns);

	return end_ns > gap->stored.start_ns ? end_ns - gap->stored.start_ns : 0;
}

void gpu_time_put_missed(struct gpu_time *time, struct sink *sink)
{
	vec_for_each(&time->by_device, gap) {
		struct record rec = gap->next;

		if (!missed_ns(time, gap))
			continue;

		frame_id marker =
			catalog_add_symbol(time->cat, SLICE(MARKER_UNSAMPLED), FRAME_MARKER);

		rec.sample.time_ns = gap->stored.start_ns;
		rec.sample.event =
			catalog_add_event(time->cat, SLICE(EVENT_GPU_IDLE), SLICE(UNIT_NS));
		rec.sample.count = 0;
		rec.sample.weight = (uint64_t)missed_ns(time, gap);
		rec.sample.stack = catalog_add_stack(time->cat, &marker, 1);
		rec.sample.stream = rec.sample.launch_ns = rec.sample.bytes = UNKNOWN;
		add(&time->in_result, time->cat, &rec);
		sink_put(sink, &rec);
	}
}

void gpu_time_put_open_gaps(const struct gpu_time *time, struct sink *sink)
{
	vec_for_each(&time->by_device, gap) {
		struct record rec = { .kind = RECORD_RANGE, .range = gap->stored };

		if (!gap->is_stored && !gap->has_last)
			continue;
		if (gap->has_last)
			rec.range.pid = gap->last.pid;
		if (gap->has_next)
			rec.range.start_ns = gap->has_later_work ? time->cut_ns : gap->last.end_ns;
		rec.range.end_ns = time->cut_ns;
		rec.range.tid = gap - time->by_device.items;
		rec.range.name = catalog_add_string(time->cat, OPEN_GAP);
		sink_put(sink, &rec);
	}
}

/* Busy time is the work's less its overlap, which totals do not show: it is taken to be as ever. */
void gpu_time_scale(const struct gpu_time *time, struct record *rec)
{
	struct gpu_sums from = time->in_detail, to = time->in_result;
	double *value = &rec->counter.value;

	if (record_is_total(time->cat, rec, SLICE(QUANTITY_BUSY)) && from.work > 0)
		*value = round(*value * to.work / from.work);
	else if (record_is_total(time->cat, rec, SLICE(QUANTITY_IDLE)))
		*value = round(to.idle * (from.idle > 0 ? *value / from.idle : 1 / time->gpus));
}
