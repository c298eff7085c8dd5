/* convert.h - one perf.data file to the stream's records. */
#pragma once

#include "perfdata/file.h"
#include "perfdata/setting.h"
#include "stream/writer.h"
#include "symbols/binary.h"

/*
 * Puts the samples, launches and losses of @file, from @first on, to @writer. @first is what
 * perf_file_next() gave first, by when a pipe has told of its machine; NULL if it gave nothing.
 * To bound memory, this restarts @writer and clears its catalog now and then.
 */
void convert_file(struct perf_file *file, const struct perf_record *first,
		  const struct setting *setting, struct binaries *binaries, struct writer *writer);
