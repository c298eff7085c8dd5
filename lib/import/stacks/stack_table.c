#include "import/stacks/stack_table.h"

#include <inttypes.h>
#include <math.h>

/* Nothing samples a thread more often than this. */
#define SHORTEST_PERIOD_NS (10 * NS_PER_US)

/* From here up few numbers are periods, so that one is evidence. Below 31,623 all of them are. */
#define RARE_PERIOD_NS (100 * NS_PER_US)
#define PERF_DEFAULT_PERIOD_NS (250 * NS_PER_US)
#define MANY_STACKS 8
#define MAX_COMMON_FACTOR 100

/* Scaled decimals add up to less than this, which leaves room for the sums of several files. */
#define MAX_SCALED_TOTAL 1e18L

struct entry {
	int64_t pid, tid;
	stack_id stack;
	name_id comm;
};

/* How a stack's number becomes a sample. */
struct weighing {
	const char *event, *unit;
	long double scale;	/* the weight of a 1 */
	uint64_t sample_weight; /* of one observation; 0 if the weights are not made of such */
};

void stack_table_fini(struct stack_table *table)
{
	intern_fini(&table->entries);
	vec_fini(&table->sums);
	*table = (struct stack_table){ 0 };
}

bool stack_number_parse(struct slice text, long double *number)
{
	uint64_t whole;
	double real;

	if (number_parse(text, &whole))
		*number = whole;
	else if (number_parse_real(text, &real) && real >= 0 && real < 0x1p63)
		*number = real;
	else
		return false;
	return true;
}

static uint64_t greatest_divisor(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

size_t stack_table_add(struct stack_table *table, const struct sample *sample, long double number)
{
	struct entry entry = { sample->pid, sample->tid, sample->stack, sample->comm };
	uint64_t whole = (uint64_t)number;

	if (number <= 0)
		return SIZE_MAX;

	uint32_t place = intern_add(&table->entries, KEY_OF(entry));

	if (!table->sums.len || number < table->smallest)
		table->smallest = number;
	*vec_at(&table->sums, place) += number;
	table->has_decimals |= number > (long double)whole;
	table->divisor = table->has_decimals ? 1 : greatest_divisor(whole, table->divisor);
	return place;
}

/* The nearest weight, but never 0: a stack that was there does not vanish. */
static uint64_t to_weight(long double value)
{
	return value >= 0x1p64L - 1 ? UINT64_MAX : MAX((uint64_t)roundl(value), 1);
}

/* Whether perf, asked for a whole number of samples a second, would give each this weight. */
static bool is_timer_period(uint64_t ns)
{
	return ns >= SHORTEST_PERIOD_NS && ns <= NS_PER_SECOND &&
	       NS_PER_SECOND / (NS_PER_SECOND / ns) == ns;
}

/* Counts that were written by hand are round too, but few, and seldom so large. */
static bool round_divisor_is_period(const struct stack_table *table, const struct source *source)
{
	return source->format == FOLDED_PERF ||
	       (table->sums.len >= MANY_STACKS && to_weight(table->smallest) == table->divisor &&
		table->divisor >= PERF_DEFAULT_PERIOD_NS);
}

/*
 * stackcollapse-perf.pl weighs each sample by its period. If all the numbers are multiples of one,
 * and that is unlikely to be chance, it tells how many samples they stand for, and so how much of a
 * difference is noise. Returns that period, or 0.
 */
static uint64_t find_period(const struct stack_table *table, const struct source *source)
{
	uint64_t divisor = table->divisor;

	if (divisor % 1000 == 0)
		return is_timer_period(divisor) && round_divisor_is_period(table, source) ? divisor
											  : 0;
	if (is_timer_period(divisor) && table->sums.len >= MANY_STACKS)
		return divisor;
	/* The counts of a few stacks may well have a factor in common. */
	for (uint64_t factor = 1; factor <= MAX_COMMON_FACTOR; factor++) {
		uint64_t period = divisor / factor;

		if (divisor % factor == 0 && period >= RARE_PERIOD_NS && is_timer_period(period))
			return period;
	}
	return 0;
}

static struct weighing weigh_time(const struct stack_table *table, const struct source *source,
				  int64_t unit_ns)
{
	struct weighing weighing = { EVENT_CPU_CLOCK, UNIT_NS, unit_ns,
				     (uint64_t)source->period_ns };
	uint64_t divisor_ns = to_weight((long double)table->divisor * unit_ns);

	if (!weighing.sample_weight && unit_ns == 1)
		weighing.sample_weight = find_period(table, source);
	if (!weighing.sample_weight)
		weighing.sample_weight = !table->has_decimals && is_timer_period(divisor_ns)
						 ? divisor_ns
						 : to_weight(table->smallest * unit_ns);
	return weighing;
}

/* Most files get the same scale, so that their weights can be added and compared. */
static struct weighing weigh_number(const struct stack_table *table, const char *event)
{
	long double total = 0;

	vec_for_each(&table->sums, sum)
		total += *sum;
	if (table->has_decimals && table->smallest < 1e-4L && total * 1e9L < MAX_SCALED_TOTAL)
		return (struct weighing){ event, UNIT_BILLIONTHS, 1e9L, 1 };
	if (table->has_decimals && total * 1e6L < MAX_SCALED_TOTAL)
		return (struct weighing){ event, UNIT_MILLIONTHS, 1e6L, 1 };
	return (struct weighing){ event, UNIT_COUNT, 1, 1 };
}

static struct weighing choose_weighing(const struct stack_table *table, const struct source *source)
{
	static const int64_t unit_ns[FOLDED_UNIT_BYTES] = {
		[FOLDED_UNIT_NS] = 1,
		[FOLDED_UNIT_US] = NS_PER_US,
		[FOLDED_UNIT_MS] = NS_PER_MS,
		[FOLDED_UNIT_SECONDS] = NS_PER_SECOND,
	};
	uint64_t period_ns = (uint64_t)source->period_ns;

	if (source->unit == FOLDED_UNIT_BYTES)
		return (struct weighing){ "memory", UNIT_BYTES, 1, 0 };
	if (unit_ns[source->unit])
		return weigh_time(table, source, unit_ns[source->unit]);
	if (source->unit == FOLDED_UNIT_SAMPLES && !period_ns)
		return weigh_number(table, EVENT_SAMPLES);

	uint64_t period = source->unit == FOLDED_UNIT_AUTO ? find_period(table, source) : 0;

	/* A rate turns samples into time, however many of its units the file counts for each. */
	if (period_ns)
		return (struct weighing){ EVENT_CPU_CLOCK, UNIT_NS,
					  (long double)period_ns / MAX(period, 1), period_ns };

	struct weighing weighing = weigh_number(table, EVENT_WEIGHT);

	weighing.sample_weight = MAX(period, 1);
	return weighing;
}

/* A time under a name of the user's own could be a latency, so it is not taken for CPU time. */
static event_id add_event(struct catalog *cat, const char *name, const char *unit)
{
	struct slice kind_unit = strcmp(unit, UNIT_NS) ? slice_of(unit) : SLICE(UNIT_COUNT);

	return catalog_add_event_of_kind(cat, slice_of(name), slice_of(unit),
					 event_kind_derive(slice_of(name), kind_unit));
}

void stack_table_put(const struct stack_table *table, const struct source *source,
		     struct sink *sink)
{
	struct weighing weighing = choose_weighing(table, source);
	struct record rec = { .kind = RECORD_SAMPLE, .origin = source->origin };
	struct sample *sample = &rec.sample;

	*sample = SAMPLE_INIT;
	sample->event = add_event(sink->cat, source->event ?: weighing.event, weighing.unit);
	if (catalog_event_kind(sink->cat, sample->event) == EVENT_KIND_WAIT && !source->period_ns)
		weighing.sample_weight = 0;
	for (uint32_t i = 0; i < table->sums.len; i++) {
		const struct entry *entry = (const void *)intern_key(&table->entries, i).ptr;

		sample->pid = entry->pid == UNKNOWN ? source->pid : entry->pid;
		sample->tid = entry->tid;
		sample->stack = entry->stack;
		sample->comm = entry->comm;
		sample->weight = to_weight(table->sums.items[i] * weighing.scale);
		if (weighing.sample_weight)
			sample->count =
				to_weight((long double)sample->weight / weighing.sample_weight);
		sink_put(sink, &rec);
	}
}

void rejects_report(const struct rejects *rejects, const char *what, const char *reason,
		    const struct input *in, struct sink *sink)
{
	if (rejects->count)
		sink_lose(sink, (int64_t)rejects->count, what, "%s:%" PRIu64 ": %s", input_name(in),
			  rejects->first_line, reason);
	if (input_damage(in))
		sink_lose(sink, UNKNOWN, "samples", "%s: %s", input_name(in), input_damage(in));
}
