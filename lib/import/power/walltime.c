#include "import/power/walltime.h"

#include <ctype.h>
#include <time.h>

#include "base/number.h"

#define NS_PER_MINUTE (60 * NS_PER_SECOND)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define MAX_DAYS 10000

/* Reads up to @most digits, and returns -1 if there is none. */
static int scan_digits(struct slice *text, size_t most)
{
	int value = -1;

	for (; most && text->len && isdigit((unsigned char)*text->ptr); most--) {
		value = (value < 0 ? 0 : value * 10) + (*text->ptr - '0');
		*text = slice_skip(*text, 1);
	}
	return value;
}

/* Takes the next byte if it is one of @marks, and returns it or 0. */
static char scan_mark(struct slice *text, const char *marks)
{
	if (!text->len || !*text->ptr || !strchr(marks, *text->ptr))
		return '\0';
	*text = slice_skip(*text, 1);
	return text->ptr[-1];
}

static int64_t scan_fraction_ns(struct slice *text)
{
	int64_t ns = 0;

	if (scan_mark(text, ":")) {
		int ms = scan_digits(text, 3);

		return ms < 0 ? -1 : ms * NS_PER_MS;
	}
	if (!scan_mark(text, ".,"))
		return 0;
	for (int64_t unit = NS_PER_SECOND / 10, digit; (digit = scan_digits(text, 1)) >= 0;
	     unit /= 10)
		ns += digit * unit;
	return ns;
}

static bool scan_clock(struct slice *text, const char *marks, int64_t *since_midnight_ns)
{
	int hour = scan_digits(text, 2);
	int minute = scan_mark(text, marks) ? scan_digits(text, 2) : -1;
	int second = scan_mark(text, marks) ? scan_digits(text, 2) : -1;
	int64_t fraction_ns = scan_fraction_ns(text);

	*text = slice_trim(*text);
	if (slice_strip_prefix(text, SLICE("AM")))
		hour %= 12;
	else if (slice_strip_prefix(text, SLICE("PM")))
		hour = hour % 12 + 12;
	*since_midnight_ns =
		hour * NS_PER_HOUR + minute * NS_PER_MINUTE + second * NS_PER_SECOND + fraction_ns;
	return hour >= 0 && hour < 24 && minute >= 0 && minute < 60 && second >= 0 &&
	       second <= 60 && fraction_ns >= 0;
}

bool walltime_scan_time(struct slice *text, int64_t *since_midnight_ns)
{
	return scan_clock(text, ":", since_midnight_ns);
}

static bool is_real(struct date date)
{
	return date.year > 1970 && date.year < 2200 && date.month >= 1 && date.month <= 12 &&
	       date.day >= 1 && date.day <= 31;
}

bool walltime_parse_session(struct slice text, struct date *date, int64_t *since_midnight_ns)
{
	static const char *const months[] = { "Jan-", "Feb-", "Mar-", "Apr-", "May-", "Jun-",
					      "Jul-", "Aug-", "Sep-", "Oct-", "Nov-", "Dec-" };

	date->month = 1;
	while (date->month <= 12 && !slice_strip_prefix(&text, slice_of(months[date->month - 1])))
		date->month++;
	date->day = scan_digits(&text, 2);
	date->year = scan_mark(&text, "-") ? scan_digits(&text, 4) : -1;
	return is_real(*date) && scan_mark(&text, "_") && scan_clock(&text, "-", since_midnight_ns);
}

static struct tm broken_down(struct date date, int64_t since_midnight_ns, int is_summer)
{
	return (struct tm){ .tm_year = date.year - 1900,
			    .tm_mon = date.month - 1,
			    .tm_mday = date.day,
			    .tm_hour = (int)(since_midnight_ns / NS_PER_HOUR),
			    .tm_min = (int)(since_midnight_ns / NS_PER_MINUTE % 60),
			    .tm_sec = (int)(since_midnight_ns / NS_PER_SECOND % 60),
			    .tm_isdst = is_summer };
}

/*
 * A day beyond its month's last counts on into the next. Of the hour that comes twice when summer
 * time ends, it takes the one that does not go back from @previous_ns.
 */
static int64_t walltime_local(struct date date, int64_t since_midnight_ns, int64_t previous_ns)
{
	struct tm summer = broken_down(date, since_midnight_ns, 1);
	struct tm winter = broken_down(date, since_midnight_ns, 0);
	int64_t summer_ns = mktime(&summer) * NS_PER_SECOND;
	int64_t winter_ns = mktime(&winter) * NS_PER_SECOND;

	/* mktime() moves a time that was not in the season asked for, and corrects the season. */
	bool is_summer = summer.tm_isdst > 0 &&
			 (winter.tm_isdst > 0 || summer_ns + NS_PER_MINUTE > previous_ns);

	return (is_summer ? summer_ns : winter_ns) + since_midnight_ns % NS_PER_SECOND;
}

int64_t day_clock_advance(struct day_clock *clock, int64_t since_midnight_ns)
{
	if (since_midnight_ns < clock->since_midnight_ns - 12 * NS_PER_HOUR &&
	    clock->date.day < MAX_DAYS)
		clock->date.day++;
	clock->since_midnight_ns = since_midnight_ns;
	clock->unix_ns = walltime_local(clock->date, since_midnight_ns, clock->unix_ns);
	return clock->unix_ns;
}

static const char *scan_date(struct slice *text, struct date *date)
{
	int first = scan_digits(text, 4);
	char mark = scan_mark(text, "/-.");
	int second = scan_digits(text, 2);
	int third = !mark		     ? scan_digits(text, 2)
		    : scan_mark(text, "/-.") ? scan_digits(text, 4)
					     : -1;

	if (first > 31)
		*date = (struct date){ first, second, third };
	else if (mark == '.' || first > 12 || first == second)
		*date = (struct date){ third, second, first };
	else
		*date = (struct date){ third, first, second };
	if (!is_real(*date))
		return "is not a date and time such as 2025/06/23 12:07:50.283";
	if (first <= 12 && second <= 12 && first != second && mark != '.')
		return "could have the day or the month first; save the dates with the year first";
	return NULL;
}

/* "Z", "+02:00", "-0700" or "+02". */
static bool parse_zone(struct slice text, int64_t *ahead_ns)
{
	*ahead_ns = 0;
	if (slice_equal(text, SLICE("Z")) || slice_equal(text, SLICE("UTC")))
		return true;

	char sign = scan_mark(&text, "+-");
	int hours = scan_digits(&text, 2);

	scan_mark(&text, ":");

	int minutes = text.len ? scan_digits(&text, 2) : 0;

	*ahead_ns = (sign == '-' ? -1 : 1) * (hours * NS_PER_HOUR + minutes * NS_PER_MINUTE);
	return sign && hours >= 0 && minutes >= 0 && !text.len;
}

const char *walltime_parse(struct slice text, int64_t previous_ns, int64_t *unix_ns)
{
	struct date date;
	int64_t since_midnight_ns, ahead_ns;
	const char *complaint = scan_date(&text, &date);

	if (complaint)
		return complaint;
	scan_mark(&text, "T");
	text = slice_trim(text);
	if (!walltime_scan_time(&text, &since_midnight_ns))
		return "has no time of day with seconds";
	if (!text.len) {
		*unix_ns = walltime_local(date, since_midnight_ns, previous_ns);
		return NULL;
	}
	if (!parse_zone(text, &ahead_ns))
		return "has a time zone that is not Z or such as +02:00";

	struct tm midnight = broken_down(date, 0, 0);

	*unix_ns = timegm(&midnight) * NS_PER_SECOND + since_midnight_ns - ahead_ns;
	return NULL;
}
