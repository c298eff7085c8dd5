/* unpack.h - opens a pack: a recording and all that names its frames. See docs/commands/pack.md. */
#pragma once

#include "base/input.h"
#include "stream/sink.h"

/* The file RECORDING_PACK_MARK holds this, the version and a newline. */
#define PACK_MARK "perfpipe pack "
#define PACK_VERSION 1

/*
 * Unpacks @in into @dir, which must be absent or empty, and writes nothing outside it. A pack that
 * is cut or damaged gives up what comes before, less the symbols if it is damaged, and the loss
 * goes to @sink. After a refusal @dir is as it was.
 */
bool pack_extract(struct input *in, const char *dir, struct sink *sink, struct error *err);
