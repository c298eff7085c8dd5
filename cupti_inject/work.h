/* work.h - from one of CUPTI's activity records to the journal's. */
#pragma once

#include <cupti_activity.h>

#include "guest/guest.h"

/* Whether CUPTI has filled in all that work_record() reads. */
bool work_is_complete(const CUpti_Activity *activity);

/* Work that has no times is only counted. Takes the journal's lock. */
void work_record(const CUpti_Activity *activity);

/* Records the work that has been counted since the last call as lost, for @reason. */
void work_report_untimed(const char *reason);
