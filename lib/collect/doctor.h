/* doctor.h - checks what this machine can record, and says what to change. */
#pragma once

#include "base/output.h"

enum verdict {
	VERDICT_OK,
	VERDICT_ABSENT,	 /* something optional is not there */
	VERDICT_LIMITED, /* recording works, and gives less than it could */
	VERDICT_FAILED,	 /* the main job cannot be done */
};

struct doctor {
	struct output *out;
	bool failed;
};

/* One line of the table. @subject is a word or two: "py-spy". */
PRINTF_LIKE(4, 5)
void doctor_find(struct doctor *doctor, enum verdict verdict, const char *subject,
		 const char *finding, ...);

/* What to change, under the line before. */
PRINTF_LIKE(2, 3) void doctor_advise(struct doctor *doctor, const char *advice, ...);

/* Runs every check. Returns false if one of them failed. */
bool doctor_examine(struct output *out);

/* Every check, in the order shown. It ends with NULL. */
typedef void doctor_check(struct doctor *doctor);
extern doctor_check *const doctor_checks[];
