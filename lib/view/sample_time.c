#include "view/sample_time.h"

#include "base/number.h"
#include "stream/origin.h"

/* The attributes of a segment of totals. Its length is 0 in any other. */
struct grain {
	int64_t length_ns, until_ns;
	bool looked_up;
};

void clocks_fini(struct clocks *clocks)
{
	map_fini(&clocks->host_offsets);
	vec_fini(&clocks->grains);
}

int64_t clocks_shift(struct clocks *clocks, name_id origin)
{
	const struct place *place = profile_place(clocks->profile, origin);
	uint32_t host = hosts_host(clocks->hosts, origin);
	const uint64_t *known = map_get(&clocks->host_offsets, host);
	int64_t offset_ns = place->realtime_offset_ns;

	if (!place->has_unix_time || !is_time(offset_ns))
		return known ? (int64_t)*known - clocks->unix_offset_ns : 0;
	if (!clocks->has_unix_time)
		clocks->unix_offset_ns = offset_ns;
	clocks->has_unix_time = true;
	if (!known)
		*map_put(&clocks->host_offsets, host) = (uint64_t)offset_ns;
	else if (llabs(offset_ns - (int64_t)*known) <= NS_PER_SECOND)
		offset_ns = (int64_t)*known;
	return offset_ns - clocks->unix_offset_ns;
}

static int64_t seconds_of(struct catalog *cat, name_id origin, const char *key, int64_t otherwise)
{
	int64_t ns = origin_seconds(cat, origin, key, 0);

	return ns > 0 && is_time(ns) ? ns : otherwise;
}

static const struct grain *grain_of(struct clocks *clocks, name_id origin)
{
	struct catalog *cat = clocks->profile->sink.cat;
	struct grain *grain = vec_at(&clocks->grains, origin);

	if (unlikely(!grain->looked_up))
		*grain = (struct grain){ seconds_of(cat, origin, "grain", 0),
					 seconds_of(cat, origin, "until", MAX_CLOCK_NS), true };
	return grain;
}

bool clocks_are_coarse(struct clocks *clocks, name_id origin)
{
	return grain_of(clocks, origin)->length_ns;
}

struct interval clocks_interval(struct clocks *clocks, const struct record *rec)
{
	const struct catalog *cat = clocks->profile->sink.cat;
	const struct sample *sample = &rec->sample;
	const struct grain *grain = grain_of(clocks, rec->origin);
	struct interval times = { sample->time_ns, sample->time_ns };
	int64_t length_ns = (int64_t)MIN(sample->weight, MAX_LENGTH_NS);

	if (grain->length_ns) {
		int64_t end_ns = (sample->time_ns / grain->length_ns + 1) * grain->length_ns;

		times.last_ns = MAX(MIN(end_ns, grain->until_ns), times.first_ns);
		return times;
	}
	if (!catalog_event_is_time(cat, sample->event))
		return times;
	switch (catalog_event_kind(cat, sample->event)) {
	case EVENT_KIND_WAIT:
		times.first_ns -= length_ns;
		break;
	case EVENT_KIND_GPU:
	case EVENT_KIND_GPU_IDLE:
	case EVENT_KIND_GPU_WAIT:
		/* One that stands for many says only when they began. */
		times.last_ns += sample->count > 1 ? 0 : length_ns;
		break;
	default:
		break;
	}
	return times;
}
