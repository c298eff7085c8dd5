#include "stream/hosts.h"

#include <inttypes.h>

#include "base/number.h"
#include "stream/origin.h"

struct process {
	int64_t host, pid;
};

void hosts_fini(struct hosts *hosts)
{
	vec_fini(&hosts->of_origin);
	map_fini(&hosts->of_name);
	intern_fini(&hosts->processes);
	intern_fini(&hosts->devices);
	vec_fini(&hosts->uuids);
}

uint32_t hosts_host(struct hosts *hosts, name_id origin)
{
	uint32_t *known = vec_at(&hosts->of_origin, origin);

	if (unlikely(!*known)) {
		name_id name = origin_get(hosts->cat, origin, "host");
		uint64_t *host = name ? map_put(&hosts->of_name, name) : NULL;

		if (host && !*host)
			*host = hosts->of_name.len;
		*known = host ? (uint32_t)*host : 1;
	}
	return *known - 1;
}

uint32_t hosts_process(struct hosts *hosts, name_id origin, int64_t pid)
{
	if (unlikely(!hosts->last.process || origin != hosts->last.origin ||
		     pid != hosts->last.pid)) {
		struct process process = { hosts_host(hosts, origin), pid };

		hosts->last.origin = origin;
		hosts->last.pid = pid;
		hosts->last.process = intern_add(&hosts->processes, KEY_OF(process)) + 1;
	}
	return hosts->last.process - 1;
}

int64_t hosts_process_pid(const struct hosts *hosts, uint32_t process)
{
	const struct process *found = (const void *)intern_key(&hosts->processes, process).ptr;

	return found->pid;
}

uint32_t hosts_device(struct hosts *hosts, name_id origin, int64_t pid, int64_t number)
{
	struct device device = { hosts_host(hosts, origin), pid, number };

	return intern_add(&hosts->devices, KEY_OF(device));
}

struct label hosts_uuid_label(struct catalog *cat, int64_t pid, int64_t number, struct slice uuid)
{
	AUTO_FREE char *key = xasprintf("gpu%" PRId64 ".uuid", number);

	return (struct label){ pid, catalog_add_string(cat, key), catalog_add_name(cat, uuid) };
}

bool hosts_is_gpu_label(const struct catalog *cat, const struct record *rec, struct slice suffix,
			int64_t *number)
{
	struct slice key =
		rec->kind == RECORD_LABEL ? catalog_name(cat, rec->label.key) : SLICE("");

	return slice_strip_prefix(&key, SLICE("gpu")) && slice_strip_suffix(&key, suffix) &&
	       number_parse_signed(key, number);
}

void hosts_observe(struct hosts *hosts, const struct record *rec)
{
	int64_t number;

	if (!hosts_is_gpu_label(hosts->cat, rec, SLICE(".uuid"), &number))
		return;

	name_id *uuid =
		vec_at(&hosts->uuids, hosts_device(hosts, rec->origin, rec->label.pid, number));

	/* Older recordings also label the GPUs that a process could not see, after those it could.
	 */
	if (!*uuid)
		*uuid = rec->label.value;
}

/* The first device that was filed in @firsts under @host and @key. */
static uint32_t first_device(struct map *firsts, int64_t host, uint32_t key, uint32_t device)
{
	uint64_t *first = map_put(firsts, map_key((uint32_t)host, key));

	if (!*first)
		*first = device + 1;
	return (uint32_t)*first - 1;
}

/* In the order of their say in what a bare number means. */
enum naming { MACHINE_UUID, PROCESS_UUID, NUMBER_ONLY, NAMING_COUNT };

static enum naming naming_of(const struct device *device, name_id uuid)
{
	if (!uuid)
		return NUMBER_ONLY;
	return device->pid == UNKNOWN ? MACHINE_UUID : PROCESS_UUID;
}

uint32_t *hosts_match_devices(struct hosts *hosts)
{
	uint32_t count = hosts_device_count(hosts);
	uint32_t *same = xcalloc(count + 1, sizeof(*same));
	SCOPED(map) by_uuid = { 0 };
	SCOPED(map) by_number = { 0 };

	for (enum naming naming = 0; naming < NAMING_COUNT; naming++) {
		for (uint32_t i = 0; i < count; i++) {
			const struct device *device = hosts_device_at(hosts, i);
			uint32_t number = (uint32_t)device->number;
			name_id uuid = *vec_at(&hosts->uuids, i);

			if (naming_of(device, uuid) != naming)
				continue;
			same[i] = uuid ? first_device(&by_uuid, device->host, uuid, i)
				       : first_device(&by_number, device->host, number, i);
			first_device(&by_number, device->host, number, same[i]);
		}
	}
	return same;
}
