#include "view/sample_time.h"

#include "base/number.h"

#define MAX_LENGTH_NS (UINT64_C(1) << 56)

void clocks_fini(struct clocks *clocks)
{
	map_fini(&clocks->host_offsets);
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

struct interval sample_interval(const struct catalog *cat, const struct sample *sample)
{
	struct interval times = { sample->time_ns, sample->time_ns };
	int64_t length_ns = (int64_t)MIN(sample->weight, MAX_LENGTH_NS);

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
