/*
 * file.h - the records of a recording by perf, in the order of their times.
 *
 * It reads the file, pipe and directory formats, also unfinished, cut or damaged, and loads no
 * symbols. Memory does not grow with the length of the recording.
 */
#pragma once

#include "base/input.h"
#include "import/perfdata/header.h"
#include "stream/sink.h"

struct perf_file;

/*
 * @path is a file, or a directory that perf wrote. Messages call it @name. Returns NULL and fills
 * @err if it cannot be opened or is of another kind. An empty file opens, and has no records.
 */
struct perf_file *perf_file_open(const char *path, const char *name, struct error *err);

/* The same for @given, which it takes over. */
struct perf_file *perf_file_from_input(struct input *given, struct error *err);

void perf_file_free(struct perf_file *file);
DEFINE_AUTO(perf_file)

/* Whether @path is a directory that perf wrote, with --threads or --kcore. */
bool perf_file_is_directory(const char *path);

const char *perf_file_name(const struct perf_file *file);

/* For a pipe it fills up as the first records are read. */
const struct perf_header *perf_file_header(const struct perf_file *file);

/* The next of the kernel's records, which is borrowed until the next call. */
bool perf_file_next(struct perf_file *file, struct perf_record *rec);

/* The bytes read so far, and how many there are, or 0 if that is not known. */
uint64_t perf_file_position(const struct perf_file *file);
uint64_t perf_file_size(const struct perf_file *file);

/* After the last record: says what could not be read. */
void perf_file_report(const struct perf_file *file, struct sink *sink);
