/* convert.h - one perf.data file to samples, launches and losses. */
#pragma once

#include "import/perfdata/file.h"
#include "import/perfdata/setting.h"
#include "stream/writer.h"
#include "symbols/binary.h"

struct conversion {
	struct perf_file *file;
	/* Already taken from @file, as only then has a pipe told of its machine. May be NULL. */
	const struct perf_record *first;
	const struct setting *setting;
	struct binaries *binaries;
	struct sink *sink;
	struct writer *writer; /* of @sink, or NULL: see struct reading_options */
};

void convert_file(const struct conversion *job);
