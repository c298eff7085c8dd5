/* activity.h - what ran on the GPU: from CUPTI's activity records to the journal. */
#pragma once

#include <cupti_activity.h>

#include "guest/guest.h"

/* Needs libcupti_subscribe(). A failure is recorded in the journal. */
bool activity_start(void);

/* Adds the migration of unified memory to what is traced, if that has not been done. */
void activity_trace_migrations(void);

bool activity_is_traced(CUpti_ActivityKind kind);

/* As cuptiActivityGetNextRecord(). */
bool activity_next_record(uint8_t *bytes, size_t size, CUpti_Activity **activity);

/* As cuptiActivityFlushAll(), but it also waits for a flush by another thread. */
CUptiResult activity_flush(uint32_t flags);

/* Adds the work that has finished to the journal, with any losses. */
void activity_collect(void);

/* The last collection, which counts the work that has not finished as lost. */
void activity_finish(void);
