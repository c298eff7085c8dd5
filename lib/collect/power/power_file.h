/*
 * power_file.h - the stream of live readings, which may be kept within a size.
 *
 * Beside the stream it keeps a coarse history of each source's joules. When the file is full, a new
 * one takes its place, which starts with that history and goes on in full detail. So the totals
 * stay exact, and only the older part of the timeline gets coarser.
 */
#pragma once

#include "base/error.h"
#include "stream/sink.h"

struct power_file;

/* With no @path it is stdout. With no @max_bytes it has no limit, and with one it needs a path. */
struct power_file *power_file_open(const char *path, uint64_t max_bytes, struct error *err);
void power_file_free(struct power_file *file);
DEFINE_AUTO(power_file)

struct sink *power_file_sink(struct power_file *file);

/* Call it after each round of readings. */
void power_file_flush(struct power_file *file);

bool power_file_finish(struct power_file *file, struct error *err);
