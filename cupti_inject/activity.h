/* activity.h - what ran on the GPU: from CUPTI's activity records to the journal. */
#pragma once

#include "cupti_inject/guest.h"

/* Needs libcupti_subscribe(). A failure is recorded in the journal. */
bool activity_start(void);

/* Collects the work that has finished. At exit, what has not is counted as lost. */
void activity_collect(bool at_exit);
