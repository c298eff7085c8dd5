/* setting.h - what the directory around a perf.data file adds to it. See docs/recording.md. */
#pragma once

#include "import/perfdata/header.h"
#include "stream/catalog.h"

/* Zeroed is a file with nothing around it. A string that is not known is NULL. */
struct setting {
	char *directory;
	char *saved_dir;
	bool is_recording;
	bool is_unpacked;
	/* perfrec's own record of these outlasts a perf that is killed. */
	char *host, *rank, *realtime_offset, *kernel_release;
	int64_t written_ns; /* the Unix time of the recording's last rotated file, or 0 */
};

void setting_init(struct setting *setting, const char *directory);
void setting_fini(struct setting *setting);

/* Unix times, or 0 where they are not known, as for a pipe. */
struct file_times {
	int64_t created_ns, written_ns;
};

/* @path is one of perf's files or directories, or "-". */
struct file_times file_times_of(const char *path);

/* The attributes of a segment of records from the file with @header. */
name_id setting_origin(const struct setting *setting, const struct perf_header *header,
		       struct catalog *cat);
