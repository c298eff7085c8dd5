/* stripped_name.h - the name of a function that has unwind rules and no symbol. */
#pragma once

#include <inttypes.h>

#include "stream/catalog.h"

/* Its binary's file name and its start, as objdump counts: "[libz.so.1+0x3a10]". */
#define STRIPPED_NAME_FORMAT "[%.*s+0x%" PRIx64 "]"

/* perf itself has no name for such a frame. */
static inline bool frame_has_stripped_name(const struct catalog *cat, const struct frame *frame)
{
	struct slice symbol = catalog_name(cat, frame->symbol);

	return frame->dso && slice_starts_with(symbol, SLICE("[")) &&
	       slice_search(symbol, SLICE("+0x"));
}
