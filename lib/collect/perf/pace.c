#include "collect/perf/pace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/random.h>

#include "base/diag.h"
#include "base/number.h"
#include "collect/kernel.h"
#include "import/perfdata/format.h"

#define LAST_HZ 99

/* 2% off a loop's period, 1,000 samples pass through every point of the loop 20 times. */
#define LEAST_OFF 0.02
#define MOST_OFF 0.15
#define MOST_OFF_ASKED 0.05 /* of a rate that the user chose */

#define FIRST_UNTIL_NS (250 * NS_PER_MS)
#define MIDDLE_UNTIL_NS (20 * NS_PER_SECOND)

/* A step's event is named "cpu-clock.at.999" while perf runs. */
#define STEP_MARK ".at."

/* More than the event descriptions of any perf.data that perfrec asks for. */
#define MAX_DESCRIPTIONS_BYTES ((uint64_t)256 << 20)

/* Up to @most_off above or below @rate_hz, as a fraction, and within what the kernel allows. */
static uint64_t draw_rate(uint64_t rate_hz, double most_off)
{
	int16_t random = 0;

	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) < 0)
		random = 0;

	double off = LEAST_OFF + (most_off - LEAST_OFF) * abs(random) / INT16_MAX;
	double limit = (double)kernel_max_rate_hz(), nominal = MIN((double)rate_hz, limit);

	return (uint64_t)round(nominal *
			       (random < 0 || nominal * (1 + off) > limit ? 1 - off : 1 + off));
}

static void add_step(struct pace *pace, uint64_t rate_hz, int64_t until_ns)
{
	if (!pace->len || rate_hz < pace->steps[pace->len - 1].rate_hz)
		pace->len++;
	pace->steps[pace->len - 1] = (struct pace_step){ rate_hz, until_ns };
}

void pace_init_fixed(struct pace *pace, uint64_t rate_hz)
{
	*pace = (struct pace){ 0 };
	add_step(pace, draw_rate(rate_hz, MOST_OFF_ASKED), INT64_MAX);
}

void pace_init_slowing(struct pace *pace, uint64_t first_hz)
{
	*pace = (struct pace){ 0 };
	if (first_hz)
		add_step(pace, draw_rate(first_hz, MOST_OFF), FIRST_UNTIL_NS);
	add_step(pace, draw_rate(PACE_MIDDLE_HZ, MOST_OFF), MIDDLE_UNTIL_NS);
	add_step(pace, draw_rate(LAST_HZ, MOST_OFF), INT64_MAX);
}

void pace_advance(struct pace *pace, int64_t spent_ns)
{
	while (pace->due + 1 < pace->len && spent_ns >= pace->steps[pace->due].until_ns)
		pace->due++;
}

void pace_drop_past(struct pace *pace)
{
	pace->len -= pace->due;
	memmove(pace->steps, pace->steps + pace->due, pace->len * sizeof(pace->steps[0]));
	pace->current -= pace->due;
	pace->due = 0;
}

static char *step_name(const struct pace *pace, size_t step, const char *event)
{
	return xasprintf("%s" STEP_MARK "%" PRIu64, event, pace->steps[step].rate_hz);
}

void pace_describe_events(const struct pace *pace, const char *event, struct buf *to)
{
	struct slice clock = slice_of(event);
	const char *modifier = slice_strip_suffix(&clock, SLICE(":u")) ? "u" : "";

	/* The first event also tracks mappings and names, so it must be one that never stops. */
	buf_add(to, SLICE("dummy:u"));
	for (size_t step = 0; step < pace->len; step++) {
		AUTO_FREE char *name = step_name(pace, step, event);

		buf_printf(to, ",%.*s/freq=%" PRIu64 ",name='%s'/%s", SLICE_ARGS(clock),
			   pace->steps[step].rate_hz, name, modifier);
	}
}

static void tell_step(const struct pace *pace, size_t step, const char *event, const char *verb,
		      struct perf_process *perf)
{
	AUTO_FREE char *name = step_name(pace, step, event);

	perf_process_tell(perf, "%s %s", verb, name);
}

/* The new step starts before the old one stops, so that there is no gap. */
static void tell_steps(const struct pace *pace, const char *event, struct perf_process *perf)
{
	if (pace->len < 2)
		return;
	tell_step(pace, pace->current, event, "enable", perf);
	for (size_t step = 0; step < pace->len; step++)
		if (step != pace->current)
			tell_step(pace, step, event, "disable", perf);
}

void pace_begin(struct pace *pace, const char *event, struct perf_process *perf)
{
	tell_steps(pace, event, perf);
	pace->must_repeat = true;
}

void pace_switch(struct pace *pace, size_t step, const char *event, struct perf_process *perf)
{
	if (step != pace->current) {
		pace->current = step;
		pace_begin(pace, event, perf);
	} else if (pace->must_repeat && perf_process_is_ready(perf)) {
		tell_steps(pace, event, perf);
		pace->must_repeat = false;
	}
}

static bool read_at(int fd, void *to, size_t size, uint64_t offset)
{
	return pread(fd, to, size, (off_t)offset) == (ssize_t)size;
}

/* After the records comes a table with the place of each feature that the header has a bit for. */
static bool find_descriptions(int fd, struct perf_section *section)
{
	const uint64_t bit = UINT64_C(1) << FEATURE_EVENT_DESC;
	struct perf_file_header header;

	if (!read_at(fd, &header, sizeof(header), 0) || header.size != sizeof(header) ||
	    !header.data.size || !(header.features[0] & bit))
		return false;

	uint64_t index = (uint64_t)__builtin_popcountll(header.features[0] & (bit - 1));

	return read_at(fd, section, sizeof(*section),
		       header.data.offset + header.data.size + index * sizeof(*section)) &&
	       section->size <= MAX_DESCRIPTIONS_BYTES;
}

/* A file that perf did not finish has no names, and its readers make equal ones. */
void pace_unify_names(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
	struct perf_section section;

	if (fd < 0 || !find_descriptions(fd, &section))
		return;

	AUTO_FREE char *bytes = xmalloc(section.size + 1);
	bool has_changed = false;

	if (!read_at(fd, bytes, section.size, section.offset))
		return;
	bytes[section.size] = '\0';
	/* The names are padded with NULs, so they can be shortened where they stand. */
	for (char *mark; (mark = memmem(bytes, section.size, STEP_MARK, strlen(STEP_MARK)));) {
		memset(mark, 0, strlen(mark));
		has_changed = true;
	}
	if (has_changed && pwrite(fd, bytes, section.size, (off_t)section.offset) < 0)
		diag_print("cannot give the events of %s one name: %s", path, strerror(errno));
}
