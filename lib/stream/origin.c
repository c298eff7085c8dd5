/* An origin's text is the header's attributes as they are written: "\tKEY=VALUE" for each. */
#include "stream/origin.h"

#include <sys/utsname.h>
#include <time.h>

#include "base/number.h"
#include "stream/escape.h"

static bool strip_key(struct slice *attribute, const char *key)
{
	struct slice rest = *attribute;

	if (!slice_strip_prefix(&rest, slice_of(key)) || !slice_strip_prefix(&rest, SLICE("=")))
		return false;
	*attribute = rest;
	return true;
}

name_id origin_set(struct catalog *cat, name_id origin, const char *key, struct slice value)
{
	struct slice attributes = catalog_name(cat, origin), attribute;
	SCOPED(buf) text = { 0 };

	while (slice_split(&attributes, '\t', &attribute)) {
		if (attribute.len && !strip_key(&attribute, key)) {
			buf_add_byte(&text, '\t');
			buf_add(&text, attribute);
		}
	}
	buf_printf(&text, "\t%s=", key);
	escape_add(&text, value, "");
	return catalog_add_name(cat, buf_slice(&text));
}

name_id origin_get(struct catalog *cat, name_id origin, const char *key)
{
	struct slice attributes = catalog_name(cat, origin), attribute;
	SCOPED(buf) scratch = { 0 };

	while (slice_split(&attributes, '\t', &attribute))
		if (strip_key(&attribute, key))
			return catalog_add_name(cat, escape_decode(attribute, &scratch));
	return 0;
}

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

int64_t origin_seconds(struct catalog *cat, name_id origin, const char *key, int64_t otherwise_ns)
{
	int64_t ns;

	return number_parse_seconds(catalog_name(cat, origin_get(cat, origin, key)), &ns)
		       ? ns
		       : otherwise_ns;
}

name_id origin_here(struct catalog *cat)
{
	int64_t offset_ns = read_clock(CLOCK_REALTIME) - read_clock(CLOCK_MONOTONIC);
	char offset[NUMBER_MAX_LEN];
	struct utsname machine;
	name_id origin = 0;

	if (!uname(&machine))
		origin = origin_set(cat, origin, "host", slice_of(machine.nodename));
	origin = origin_set(cat, origin, "clock", SLICE("monotonic"));
	return origin_set(cat, origin, "realtime_offset",
			  slice_between(offset, number_put_seconds(offset, offset_ns)));
}
