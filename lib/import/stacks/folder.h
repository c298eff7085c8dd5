/* folder.h - the runtime/ folder of a recording: journals, and the profiles beside them. */
#pragma once

#include "base/error.h"
#include "stream/sink.h"

/*
 * Puts the samples of every profile, on the recording's clock, and the profilers' errors. @path
 * may also be the recording itself. A file that cannot be read is a loss and not a failure.
 */
bool folder_read(const char *path, struct sink *sink, struct error *err);

/* The Unix time at which the writing of this file began, as near as can be told, or UNKNOWN. */
int64_t folder_written_at(int fd);
