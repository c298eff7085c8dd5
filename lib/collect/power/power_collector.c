#include "collect/power/power_collector.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>

#include "base/diag.h"
#include "base/install.h"
#include "collect/power/sensor.h"
#include "stream/sink.h"
#include "supervise/child.h"

#define SOURCE "power"

/* The logger is a process of its own, so a slow sensor or a driver's crash costs only readings. */
struct power_collector {
	struct collector base;
	struct child *logger;
	int ready_fd;
};

static struct power_collector *power_of(struct collector *base)
{
	return CONTAINER_OF(base, struct power_collector, base);
}

static bool start_logger(struct power_collector *power, struct error *err)
{
	struct session *session = power->base.session;
	AUTO_FREE char *program = install_path("libexec/perfpipe/power");
	AUTO_FREE char *path = session_path(session, "power.pp");
	AUTO_FREE char *limit = xasprintf("--max-disk=%" PRIu64, session->max_file_bytes);
	const char *argv[] = {
		program, "--ready-fd=3", "-o", path, session->max_file_bytes ? limit : NULL, NULL
	};
	int ready[2];

	if (pipe2(ready, O_CLOEXEC | O_NONBLOCK))
		return error_errno(err, "cannot make a pipe");

	AUTO_CLOSE int theirs = ready[1];
	const struct child_spec spec = { .argv = argv, .fds = &theirs, .fd_count = 1 };

	power->ready_fd = ready[0];
	power->logger = child_start(session, &spec, err);
	return power->logger;
}

static void power_start(struct collector *base)
{
	struct error err;

	if (start_logger(power_of(base), &err))
		return;
	session_lose(base->session, SOURCE, "power readings", "%s", err.message);
	base->state = COLLECTOR_DONE;
}

/* Its notes and losses are in its stream already, so they are only shown, if no summary will. */
static void relay_messages(const struct child *logger)
{
	SCOPED(buf) messages = { 0 };

	child_messages(logger, &messages);
	for (struct slice rest = buf_slice(&messages), line; slice_split(&rest, '\n', &line);) {
		if (line.len && !logger->session->options->has_summary)
			diag_print("%.*s", SLICE_ARGS(line));
		if (slice_starts_with(line, SLICE(SOURCE ": lost ")))
			diag_mark_loss();
	}
}

static void power_step(struct collector *base)
{
	struct power_collector *power = power_of(base);
	SCOPED(buf) how = { 0 };
	char byte;

	if (base->state == COLLECTOR_STARTING && read(power->ready_fd, &byte, 1) == 1)
		base->state = COLLECTOR_READY;
	if (!power->logger->ended)
		return;
	base->state = COLLECTOR_DONE;
	if (child_succeeded(power->logger)) {
		relay_messages(power->logger);
		return;
	}
	child_describe_end(power->logger, &how);
	session_lose(base->session, SOURCE, "power readings", "the logger %s", buf_string(&how));
}

static void power_stop(struct collector *base)
{
	child_signal(power_of(base)->logger, SIGINT);
}

static void power_free(struct collector *base)
{
	struct power_collector *power = power_of(base);

	child_free(power->logger);
	auto_close(&power->ready_fd);
	free(power);
}

static const struct collector_ops power_ops = {
	.name = SOURCE,
	.start = power_start,
	.step = power_step,
	.stop = power_stop,
	.free = power_free,
};

struct collector *power_collector_new(struct session *session)
{
	if (!session->options->power)
		return NULL;

	struct power_collector *power = xmalloc(sizeof(*power));

	*power = (struct power_collector){ .base = { .ops = &power_ops, .session = session },
					   .ready_fd = -1 };
	return &power->base;
}

static void check_sensors(struct doctor *doctor, const char *subject, sensor_finder *find)
{
	AUTO(catalog) *cat = catalog_new();
	struct sink sink = null_sink(cat);
	SCOPED(sensors) sensors = { 0 };
	SCOPED(buf) names = { 0 };
	struct error why_none;

	if (!find(&sensors, &sink, &why_none)) {
		doctor_find(doctor, VERDICT_ABSENT, subject, "%s", why_none.message);
		return;
	}
	vec_for_each(&sensors.list, sensor)
		buf_printf(&names, " %s", catalog_name(cat, (*sensor)->source).ptr);
	doctor_find(doctor, VERDICT_OK, subject, "--power reads%s", buf_string(&names));
}

void power_check(struct doctor *doctor)
{
	check_sensors(doctor, "GPU power", nvml_find_sensors);
	check_sensors(doctor, "CPU power", rapl_find_sensors);
}
