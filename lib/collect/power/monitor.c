#include "collect/power/monitor.h"

#include <math.h>
#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "collect/power/sensor.h"
#include "stream/origin.h"
#include "stream/power.h"

/* A counter moves in steps, so one read may bring the energy of this much more time. */
#define COUNTER_LAG_SECONDS 1

/* One sensor's past. */
struct sensor_state {
	double counter_joules; /* as last read; NAN before that */
	int64_t counter_ns;    /* when it last moved */
	double total_joules;
	double watts; /* the last that was possible */
	int64_t failures, impossible;
};

struct monitor {
	struct power_file *file;
	struct sink *sink;
	name_id origin;
	struct sensors sensors;
	VEC(struct sensor_state) states;
};

static void monitor_fini(struct monitor *monitor)
{
	sensors_fini(&monitor->sensors);
	vec_fini(&monitor->states);
}

static void put(struct monitor *monitor, struct power_reading reading)
{
	if (!isnan(reading.value))
		power_reading_put(monitor->sink, monitor->origin, reading);
}

/*
 * Adds what the counter has gained, and returns that as watts, or NAN if there is no telling.
 *
 * A counter that falls has wrapped or has been reset. It wrapped if the device could have used the
 * energy that this implies. Across a reset or a glitch, the last power that was known stands in.
 */
static double advance(struct sensor_state *state, const struct sensor *sensor, double joules,
		      int64_t now_ns)
{
	double gain = joules - state->counter_joules;
	double seconds = (double)(now_ns - state->counter_ns) / NS_PER_SECOND;

	if (gain == 0)
		return NAN;
	if (gain < 0)
		gain += sensor->wraps_at_joules;
	state->counter_joules = joules;
	state->counter_ns = now_ns;
	if (isnan(gain))
		return NAN;

	bool is_possible =
		gain >= 0 && gain <= sensor->most_watts * (seconds + COUNTER_LAG_SECONDS);

	if (!is_possible) {
		state->impossible++;
		gain = state->watts * seconds;
	}
	/* No sensor is finer than a microjoule, and this keeps rounding errors out of the text. */
	state->total_joules = round((state->total_joules + gain) * 1e6) / 1e6;
	return is_possible ? gain / seconds : NAN;
}

static void read_sensor(struct monitor *monitor, struct sensor *sensor, struct sensor_state *state)
{
	int64_t now_ns = clock_now_ns();
	struct sensor_values values = sensor->read(sensor);
	name_id source = sensor->source;

	state->failures += isnan(values.joules) && isnan(values.watts);
	if (values.watts > sensor->most_watts) {
		state->impossible++;
		values.watts = NAN;
	}
	if (!isnan(values.joules)) {
		double mean_watts = advance(state, sensor, values.joules, now_ns);

		put(monitor,
		    (struct power_reading){ now_ns, source, QUANTITY_ENERGY, state->total_joules });
		if (isnan(values.watts) && mean_watts <= sensor->most_watts)
			values.watts = mean_watts;
	}
	if (!isnan(values.watts))
		state->watts = values.watts;
	put(monitor, (struct power_reading){ now_ns, source, QUANTITY_POWER, values.watts });
	put(monitor,
	    (struct power_reading){ now_ns, source, QUANTITY_UTILIZATION, values.utilization });
}

static void read_sensors(struct monitor *monitor)
{
	for (size_t i = 0; i < monitor->states.len; i++)
		read_sensor(monitor, monitor->sensors.list.items[i], &monitor->states.items[i]);
	power_file_flush(monitor->file);
}

static bool find_sensors(struct monitor *monitor)
{
	struct error no_gpu, no_cpu;
	bool has_gpu = nvml_find_sensors(&monitor->sensors, monitor->sink, &no_gpu);
	bool has_cpu = rapl_find_sensors(&monitor->sensors, monitor->sink, &no_cpu);

	if (!has_gpu && !has_cpu)
		sink_lose(monitor->sink, UNKNOWN, "power readings",
			  "there is no sensor: %s; and %s", no_gpu.message, no_cpu.message);
	else if (!has_gpu)
		sink_note(monitor->sink, "GPU energy is not measured: %s", no_gpu.message);
	else if (!has_cpu)
		sink_note(monitor->sink, "CPU energy is not measured: %s", no_cpu.message);
	while (monitor->states.len < monitor->sensors.list.len)
		vec_push(&monitor->states, (struct sensor_state){ .counter_joules = NAN });
	return has_gpu || has_cpu;
}

/* Returns false if one of @signals came first. */
static bool wait_until(int64_t deadline_ns, const sigset_t *signals)
{
	for (;;) {
		int64_t left_ns = MAX(deadline_ns - clock_now_ns(), 0);
		struct timespec left = { left_ns / NS_PER_SECOND, left_ns % NS_PER_SECOND };

		if (sigtimedwait(signals, NULL, &left) > 0)
			return false;
		if (!left_ns)
			return true;
	}
}

static void keep_reading(struct monitor *monitor, const struct monitor_options *options,
			 int64_t start_ns, const sigset_t *signals)
{
	int64_t limit_ns = options->duration_ns ?: INT64_MAX / 2;

	for (bool goes_on = true; goes_on;) {
		/* Ticks that were missed are skipped, not made up for. */
		int64_t ticks = (clock_now_ns() - start_ns) / options->interval_ns + 1;
		int64_t due_ns = MIN(ticks * options->interval_ns, limit_ns);

		goes_on = wait_until(start_ns + due_ns, signals) && due_ns < limit_ns;
		read_sensors(monitor);
	}
}

static void report(struct monitor *monitor, int64_t span_ns)
{
	for (size_t i = 0; i < monitor->states.len; i++) {
		const struct sensor_state *state = &monitor->states.items[i];
		const char *source =
			catalog_name(monitor->sink->cat, monitor->sensors.list.items[i]->source)
				.ptr;

		if (state->failures)
			sink_lose(monitor->sink, state->failures, "power readings",
				  "%s did not answer", source);
		if (state->impossible)
			sink_lose(
				monitor->sink, state->impossible, "power readings",
				"%s's counter was reset, or it read more than the device can draw; "
				"the power before that stands in",
				source);
	}
	if (span_ns < POWER_LEAST_SPAN_NS)
		power_note_short_run(monitor->sink, span_ns);
}

void monitor_run(const struct monitor_options *options, struct power_file *file)
{
	SCOPED(monitor) monitor = { .file = file, .sink = power_file_sink(file) };
	sigset_t signals;

	/* Before NVML starts its threads, so that they inherit the mask. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	monitor.origin = monitor.sink->origin = origin_here(monitor.sink->cat);
	if (!find_sensors(&monitor))
		return;

	int64_t start_ns = clock_now_ns();

	read_sensors(&monitor);
	if (options->ready_fd >= 0) {
		file_write_all(options->ready_fd, SLICE("ready\n"));
		close(options->ready_fd);
	}
	keep_reading(&monitor, options, start_ns, &signals);
	report(&monitor, clock_now_ns() - start_ns);
}
