/* activity.h - what ran on the GPU: from CUPTI's activity records to the journal. */
#pragma once

#include "guest/guest.h"

/* Needs libcupti_subscribe(). A failure is recorded in the journal. */
bool activity_start(void);

/* Adds the work that has finished to the journal, with any losses. */
void activity_collect(void);

/* The last collection, which counts the work that has not finished as lost. */
void activity_finish(void);
