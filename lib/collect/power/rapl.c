/*
 * CPU packages and their memory, from the kernel's powercap tree. AMD's are under intel-rapl too.
 *
 * The other zones would count energy twice: core and uncore are inside a package, psys is around
 * it, and intel-rapl-mmio is the same package again.
 */
#include <errno.h>
#include <math.h>

#include "base/file.h"
#include "base/listing.h"
#include "base/number.h"
#include "collect/power/sensor.h"
#include "stream/power.h"

#define ZONE_PREFIX "intel-rapl:"

struct zone {
	struct sensor sensor;
	char *path;
};

static bool read_attribute(const char *zone_path, const char *name, struct buf *to)
{
	AUTO_FREE char *path = xasprintf("%s/%s", zone_path, name);

	return file_read(path, to);
}

/* NAN, with errno set, if it cannot be read. */
static double read_joules(const char *zone_path, const char *name)
{
	SCOPED(buf) text = { 0 };
	uint64_t microjoules;

	if (!read_attribute(zone_path, name, &text))
		return NAN;
	errno = ENODATA;
	return number_parse(slice_trim(buf_slice(&text)), &microjoules) ? (double)microjoules / 1e6
									: NAN;
}

static struct sensor_values zone_read(struct sensor *sensor)
{
	const struct zone *zone = CONTAINER_OF(sensor, struct zone, sensor);

	return (struct sensor_values){ read_joules(zone->path, "energy_uj"), NAN, NAN };
}

static void zone_free(struct sensor *sensor)
{
	struct zone *zone = CONTAINER_OF(sensor, struct zone, sensor);

	free(zone->path);
	free(zone);
}

/* "package-0" or "dram-0"; 0 for a zone that is not wanted. */
static name_id zone_source(struct catalog *cat, const char *path, const char *entry)
{
	SCOPED(buf) text = { 0 };

	if (!read_attribute(path, "name", &text))
		return 0;

	struct slice name = slice_trim(buf_slice(&text));
	const char *package = entry + strlen(ZONE_PREFIX);
	AUTO_FREE char *dram = xasprintf("dram-%.*s", (int)strcspn(package, ":"), package);

	if (slice_starts_with(name, SLICE("package")))
		return catalog_add_name(cat, name);
	return slice_equal(name, SLICE("dram")) ? catalog_add_string(cat, dram) : 0;
}

static bool add_zone(const char *root, const char *entry, struct sensors *to, struct catalog *cat,
		     struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/%s", root, entry);
	name_id source = zone_source(cat, path, entry);

	if (!source)
		return true;
	if (isnan(read_joules(path, "energy_uj")))
		return error_set(err, "cannot read %s/energy_uj: %s%s", path, strerror(errno),
				 errno == EACCES ? "; run as root, or have root make it readable"
						 : "");

	struct zone *zone = xmalloc(sizeof(*zone));
	double range = read_joules(path, "max_energy_range_uj");

	*zone = (struct zone){ { source, isnan(range) ? 0 : range, POWER_MOST_CPU_WATTS, zone_read,
				 zone_free },
			       TAKE(path) };
	vec_push(&to->list, &zone->sensor);
	return true;
}

bool rapl_find_sensors(struct sensors *to, struct sink *sink, struct error *why_none)
{
	const char *chosen = getenv("PERFPIPE_POWERCAP");
	const char *root = chosen && *chosen ? chosen : "/sys/class/powercap";
	SCOPED(listing) entries = { 0 };
	size_t before = to->list.len;
	bool all_readable = true;

	/* A tree that is missing reads as an empty one. */
	listing_init(&entries, root, why_none);
	error_set(why_none, "%s has no RAPL package, as is usual in a virtual machine", root);
	vec_for_each(&entries, entry)
		if (slice_starts_with(slice_of(*entry), SLICE(ZONE_PREFIX)))
			all_readable &= add_zone(root, *entry, to, sink->cat, why_none);
	if (!all_readable && to->list.len > before)
		sink_note(sink, "CPU energy is measured only in part: %s", why_none->message);
	return to->list.len > before;
}
