#include "import/perftext/damage.h"

#include <inttypes.h>

#include "base/buf.h"

static const char *const reasons[DAMAGE_KINDS] = {
	[DAMAGE_STRAY_LINE] = "not understood as `perf script` text",
	[DAMAGE_BROKEN] = "a line of the sample is broken",
	[DAMAGE_NO_HEADER] = "frames without a header",
	[DAMAGE_TOO_LONG] = "a line is over the limit of 16 MiB",
	[DAMAGE_TOO_DEEP] = "a stack is over the limit of 65536 frames",
	[DAMAGE_CUT] = "the text is cut in the middle of a sample",
};

void damage_add(struct damage *damage, enum damage_kind kind, uint64_t count, uint64_t line)
{
	struct damage_tally *tally = &damage->tallies[kind];

	if (tally->places < DAMAGE_LINES_SHOWN)
		tally->lines[tally->places] = line;
	tally->places++;
	tally->count += count;
}

void damage_report(const struct damage *damage, const char *name, struct sink *sink)
{
	for (enum damage_kind kind = DAMAGE_STRAY_LINE; kind < DAMAGE_KINDS; kind++) {
		const struct damage_tally *tally = &damage->tallies[kind];
		SCOPED(buf) places = { 0 };

		if (!tally->count)
			continue;
		for (size_t i = 0; i < MIN(tally->places, DAMAGE_LINES_SHOWN); i++)
			buf_printf(&places, ", line %" PRIu64, tally->lines[i]);
		if (tally->places > DAMAGE_LINES_SHOWN)
			buf_printf(&places, " and %" PRIu64 " more places",
				   tally->places - DAMAGE_LINES_SHOWN);
		sink_lose(sink, (int64_t)tally->count,
			  kind == DAMAGE_STRAY_LINE ? "lines" : "samples", "%s%s: %s", name,
			  buf_string(&places), reasons[kind]);
	}
}
