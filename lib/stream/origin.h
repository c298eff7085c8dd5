/*
 * origin.h - where a segment's records came from: the KEY=VALUE attributes of its header, such
 * as host, rank, clock and realtime_offset, held as one name. 0 has no attributes.
 *
 * A pid or a time means something only together with its host.
 */
#pragma once

#include "stream/catalog.h"

/* @origin with @key set to @value. */
name_id origin_set(struct catalog *cat, name_id origin, const char *key, struct slice value);

/* The value of @key, or 0. It searches text: cache the answer for each origin. */
name_id origin_get(struct catalog *cat, name_id origin, const char *key);

/* The value of @key as a time, or @otherwise_ns if it is none. */
int64_t origin_seconds(struct catalog *cat, name_id origin, const char *key, int64_t otherwise_ns);

/* This machine now: host, clock=monotonic and realtime_offset. */
name_id origin_here(struct catalog *cat);
