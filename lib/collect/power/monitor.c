#include "collect/power/monitor.h"

#include <math.h>
#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "collect/power/sensor.h"
#include "stream/origin.h"
#include "stream/power.h"

/* One sensor's past. */
struct track {
	double counter_joules; /* as last read; NAN before that */
	int64_t counter_ns;    /* when it last moved */
	double total_joules;
	int64_t failures;
};

struct monitor {
	struct writer *writer;
	struct sink *sink;
	name_id origin;
	struct sensors sensors;
	VEC(struct track) tracks;
};

static void monitor_fini(struct monitor *monitor)
{
	sensors_fini(&monitor->sensors);
	vec_fini(&monitor->tracks);
}

static void put(struct monitor *monitor, struct reading reading)
{
	if (!isnan(reading.value))
		reading_put(monitor->sink, monitor->origin, reading);
}

/* Adds what the counter has gained, and returns that as watts, or NAN if there is no telling. */
static double advance(struct track *track, const struct sensor *sensor, double joules,
		      int64_t now_ns)
{
	double gain = joules - track->counter_joules;
	double seconds = (double)(now_ns - track->counter_ns) / NS_PER_SECOND;

	if (gain == 0)
		return NAN;
	if (gain < 0)
		gain += sensor->wraps_at_joules;
	track->counter_joules = joules;
	track->counter_ns = now_ns;
	/* The first reading has no gain, and nor has one after the driver reset the counter. */
	if (isnan(gain) || gain < 0)
		return NAN;
	/* No sensor is finer than a microjoule, and this keeps rounding errors out of the text. */
	track->total_joules = round((track->total_joules + gain) * 1e6) / 1e6;
	return gain / seconds;
}

static void read_sensor(struct monitor *monitor, struct sensor *sensor, struct track *track)
{
	int64_t now_ns = clock_now_ns();
	struct glance glance = sensor->read(sensor);
	name_id source = sensor->source;

	track->failures += isnan(glance.joules) && isnan(glance.watts);
	if (!isnan(glance.joules)) {
		double mean_watts = advance(track, sensor, glance.joules, now_ns);

		put(monitor,
		    (struct reading){ now_ns, source, QUANTITY_ENERGY, track->total_joules });
		if (isnan(glance.watts))
			glance.watts = mean_watts;
	}
	put(monitor, (struct reading){ now_ns, source, QUANTITY_POWER, glance.watts });
	put(monitor, (struct reading){ now_ns, source, QUANTITY_UTILIZATION, glance.utilization });
}

static void read_sensors(struct monitor *monitor)
{
	for (size_t i = 0; i < monitor->tracks.len; i++)
		read_sensor(monitor, monitor->sensors.list.items[i], &monitor->tracks.items[i]);
	writer_flush(monitor->writer);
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
	while (monitor->tracks.len < monitor->sensors.list.len)
		vec_push(&monitor->tracks, (struct track){ .counter_joules = NAN });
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
	for (size_t i = 0; i < monitor->tracks.len; i++) {
		name_id source = monitor->sensors.list.items[i]->source;

		if (monitor->tracks.items[i].failures)
			sink_lose(monitor->sink, monitor->tracks.items[i].failures,
				  "power readings", "%s did not answer",
				  catalog_name(monitor->sink->cat, source).ptr);
	}
	if (span_ns < READING_LEAST_SPAN_NS)
		reading_note_short_run(monitor->sink, span_ns);
}

void monitor_run(const struct monitor_options *options, struct writer *writer)
{
	SCOPED(monitor) monitor = { .writer = writer, .sink = writer_sink(writer) };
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
