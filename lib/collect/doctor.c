#include "collect/doctor.h"

#include <stdarg.h>

#include "base/diag.h"

#define VERDICT_WIDTH 9
#define SUBJECT_WIDTH 16

static const struct {
	const char *word, *colour;
} verdicts[] = {
	[VERDICT_OK] = { "ok", "\033[32m" },
	[VERDICT_ABSENT] = { "absent", "\033[2m" },
	[VERDICT_LIMITED] = { "limited", "\033[33m" },
	[VERDICT_FAILED] = { "FAILED", "\033[31m" },
};

PRINTF_LIKE(2, 0) static void end_line(struct output *out, const char *format, va_list args)
{
	SCOPED(buf) text = { 0 };

	buf_vprintf(&text, format, args);
	diag_add_printable(&out->buf, buf_slice(&text));
	output_add_byte(out, '\n');
	output_flush(out);
}

void doctor_find(struct doctor *doctor, enum verdict verdict, const char *subject,
		 const char *finding, ...)
{
	bool has_colour = output_wants_colour(doctor->out);
	va_list args;

	doctor->failed |= verdict == VERDICT_FAILED;
	output_printf(doctor->out, "%s%-*s%s%-*s", has_colour ? verdicts[verdict].colour : "",
		      VERDICT_WIDTH, verdicts[verdict].word, has_colour ? "\033[0m" : "",
		      SUBJECT_WIDTH, subject);
	va_start(args, finding);
	end_line(doctor->out, finding, args);
	va_end(args);
}

void doctor_advise(struct doctor *doctor, const char *advice, ...)
{
	va_list args;

	output_printf(doctor->out, "%*s", VERDICT_WIDTH + SUBJECT_WIDTH, "-> ");
	va_start(args, advice);
	end_line(doctor->out, advice, args);
	va_end(args);
}

bool doctor_examine(struct output *out)
{
	struct doctor doctor = { .out = out };

	for (doctor_check *const *check = doctor_checks; *check; check++)
		(*check)(&doctor);
	return !doctor.failed;
}
