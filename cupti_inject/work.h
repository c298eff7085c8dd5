/* work.h - launches, and the activity records of the work that they caused, into the journal. */
#pragma once

#include <cupti_activity.h>

#include "guest/guest.h"

struct launch {
	uint64_t time_ns;
	uint64_t returned_ns; /* of a copy. For a replay, the end of its last work so far */
	uint64_t passed_ns;   /* a time by which the work of a later launch had begun, or 0 */
	uint32_t tid;
	uint32_t stack;
	uint32_t written_epoch; /* the journal's, or 0 */
	bool is_replay;
	bool has_waited; /* and that has been recorded */
	bool may_lack_work;
	bool is_still_in_call; /* it stands in for a launch whose work has come first */
};

/* Whether CUPTI has filled in all that work_record() reads. */
bool work_is_complete(const CUpti_Activity *activity);

/* Whether it is a kernel, a copy or a memset, and if so its correlation id. */
bool work_correlation(const CUpti_Activity *activity, uint32_t *correlation);

/* These two take the journal's lock. */

/* Work that has no times is only counted. */
void work_record(const CUpti_Activity *activity);

/* Records the work that has been counted since the last call as lost, for @reason. */
void work_report_untimed(const char *reason);

/* The rest needs that lock. */

void work_add_launch(uint32_t correlation, const struct launch *launch);

/* Stops waiting for the work of launches before @time_ns. Returns the time of the oldest left. */
uint64_t work_write_launches(uint64_t time_ns);

/* Marks a time in which the GPU may have run work that is not on record. */
void work_write_unseen(uint64_t start_ns, uint64_t end_ns);

/* Names the devices, unless the file does. */
void work_write_devices(void);

/* See definitions_add_holder(). */
void work_keep_stacks(void);
