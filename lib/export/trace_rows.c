#include "export/trace_rows.h"

#include <inttypes.h>

#include "view/escape.h"

/* PID_MAX_LIMIT in the kernel's linux/threads.h. */
#define FIRST_INVENTED_ID (UINT32_C(1) << 22)

void trace_rows_fini(struct trace_rows *rows)
{
	map_fini(&rows->by_track);
	map_fini(&rows->pids);
	map_fini(&rows->owners);
}

/* A process shares its id with its main thread, so an id belongs to a process. */
static uint32_t claim_id(struct trace_rows *rows, int64_t wanted, uint32_t process)
{
	if (wanted > 0 && wanted < FIRST_INVENTED_ID) {
		uint64_t *owner = map_put(&rows->owners, (uint64_t)wanted);

		if (!*owner)
			*owner = process + 1;
		if (*owner == process + 1)
			return (uint32_t)wanted;
	}
	return FIRST_INVENTED_ID + rows->invented++;
}

static void write_name(struct trace_rows *rows, const char *what, struct row row,
		       const struct buf *name)
{
	if (rows->names_written++)
		output_add_byte(rows->out, ',');
	output_printf(rows->out,
		      "\n{\"ph\":\"M\",\"name\":\"%s\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32, what,
		      row.pid, row.tid);
	json_text(rows->out, ",\"args\":{\"name\":", buf_slice(name));
	output_add(rows->out, SLICE("}}"));
}

static void add_id(struct buf *to, const char *before, int64_t id)
{
	if (id != UNKNOWN)
		buf_printf(to, "%s%" PRId64, before, id);
}

/* The name of the thread @tid in the process of @track, or else of @track's own. */
static const char *comm_of(const struct timeline *timeline, const struct track *track, int64_t tid,
			   const char *otherwise)
{
	const struct track *thread = timeline_find(
		timeline, (struct track_key){ tid, 0, track->key.process, TRACK_THREAD });
	name_id comm = thread && thread->comm ? thread->comm : track->comm;

	return comm ? catalog_name(timeline->sink.cat, comm).ptr : otherwise;
}

static uint32_t pid_of(struct trace_rows *rows, const struct track *track)
{
	const struct timeline *timeline = rows->timeline;
	uint64_t *known = map_put(&rows->pids, track->key.process);

	if (*known)
		return (uint32_t)*known;

	const struct place *place = profile_place(timeline->profile, track->origin);
	int64_t real = hosts_process_pid(&timeline->hosts, track->key.process);
	uint32_t pid = claim_id(rows, real, track->key.process);
	bool is_process = track->key.kind != TRACK_SENSORS;
	SCOPED(buf) name = { 0 };

	buf_add(&name,
		slice_of(is_process ? comm_of(timeline, track, real, "process") : "Sensors"));
	if (is_process && pid != real)
		add_id(&name, " ", real);
	if (is_process && place->rank)
		buf_printf(&name, ", rank %s", catalog_name(timeline->sink.cat, place->rank).ptr);
	if (place->host)
		buf_printf(&name, " on %s", catalog_name(timeline->sink.cat, place->host).ptr);
	write_name(rows, "process_name", (struct row){ pid, pid }, &name);
	*known = pid;
	return pid;
}

static void describe_track(struct buf *to, const struct timeline *timeline,
			   const struct track *track)
{
	switch (track->key.kind) {
	case TRACK_THREAD:
		buf_add(to, slice_of(comm_of(timeline, track, track->key.number, "thread")));
		break;
	case TRACK_RANGES:
		buf_printf(to, "NVTX of %s", comm_of(timeline, track, track->key.number, "thread"));
		add_id(to, " ", track->key.number);
		break;
	case TRACK_STREAM:
		buf_add(to, SLICE("GPU"));
		add_id(to, " ", track->key.number);
		add_id(to, " stream ", track->key.stream);
		break;
	case TRACK_SENSORS:
		buf_add(to, SLICE("Sensors"));
		break;
	}
}

struct row trace_rows_get(struct trace_rows *rows, uint32_t number, uint32_t lane)
{
	const uint64_t *known = map_get(&rows->by_track, map_key(number, lane));

	if (likely(known))
		return (struct row){ (uint32_t)(*known >> 32), (uint32_t)*known };

	const struct track *track = &rows->timeline->tracks.items[number];
	bool is_thread = track->key.kind == TRACK_THREAD;
	struct row row = { .pid = pid_of(rows, track) };
	SCOPED(buf) name = { 0 };

	row.tid = claim_id(rows, is_thread ? track->key.number : UNKNOWN, track->key.process);
	describe_track(&name, rows->timeline, track);
	if (is_thread && row.tid != track->key.number)
		add_id(&name, " ", track->key.number);
	if (lane)
		buf_printf(&name, ", lane %" PRIu32, lane + 1);
	write_name(rows, "thread_name", row, &name);
	*map_put(&rows->by_track, map_key(number, lane)) = map_key(row.pid, row.tid);
	return row;
}
