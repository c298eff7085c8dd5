/*
 * disk_collector.h - keeps the recording within --max-disk, by running `perfpipe compact` on it.
 *
 * Without the option the limit is a share of the space that was free at the start.
 */
#pragma once

#include "supervise/collector.h"

/* Make it before the others: it sets session->max_file_bytes, at which they start a new file. */
struct collector *disk_collector_new(struct session *session);
