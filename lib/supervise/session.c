#include "supervise/session.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/diag.h"
#include "recording/directory.h"
#include "recording/rank.h"
#include "stream/origin.h"
#include "supervise/cgroup.h"
#include "supervise/child.h"

#define LOOKING_SHARE 100

/* A script can start thousands a second, which are gone before anyone looks at them. */
#define MAX_ADDED_TARGETS 32

static bool parse_attached(struct session *session, struct error *err)
{
	vec_for_each(&session->options->pids, word) {
		struct slice rest = slice_of(*word), field;
		pid_t pid;

		while (slice_split(&rest, ',', &field)) {
			if (!pid_parse(field, &pid))
				cli_usage("-p takes process ids, not '%s'", *word);
			if (!process_is_alive(pid))
				return error_set(err, "there is no process %d", pid);
			if (!pid_list_has(&session->attached, pid))
				vec_push(&session->attached, pid);
		}
	}
	return true;
}

/* In `bash -c 'server & perfpipe run client'` the server becomes a child of perfrec. */
static void find_bystanders(struct session *session)
{
	if (!process_has_children())
		return;
	vec_push(&session->bystanders, getpid());
	process_add_descendants(&session->bystanders, &(struct pid_list){ 0 });
}

static void describe_recording(struct session *session)
{
	SCOPED(buf) line = { 0 };
	struct utsname system;

	for (char **word = session->options->command; word && *word; word++)
		buf_printf(&line, "%s%s", line.len ? " " : "", *word);
	if (line.len)
		session_label(session, 0, "command", buf_slice(&line));
	if (!uname(&system))
		session_label(session, 0, "kernel", slice_of(system.release));
	session_label(session, getpid(), LABEL_PROFILER, SLICE("perfrec"));
}

static void start_log(struct session *session, int fd, const char *rank)
{
	AUTO_FREE char *path = session_path(session, RECORDING_LOG);
	AUTO_FREE char *version = xasprintf("%d", RECORDING_VERSION);
	struct catalog *cat = session->cat = catalog_new();

	session->output = output_from_fd(fd, path);
	session->writer = writer_new(cat, session->output, WRITER_COMPACT);
	session->log = writer_sink(session->writer);
	session->origin = origin_set(cat, origin_here(cat), "recording", slice_of(version));
	if (rank)
		session->origin = origin_set(cat, session->origin, "rank", slice_of(rank));
	describe_recording(session);
	writer_flush(session->writer);
}

struct session *session_open(const struct record_options *options, char **user_environment,
			     struct error *err)
{
	AUTO(session) *session = xcalloc(1, sizeof(*session));
	const char *rank = rank_from_environment();

	session->options = options;
	session->user_environment = user_environment;
	session->opened_ns = clock_now_ns();
	session->rate_hz = options->rate_hz;
	find_bystanders(session);
	if (!parse_attached(session, err))
		return NULL;
	if (options->cgroup && !cgroup_find(&session->cgroup, options->cgroup, err))
		return NULL;

	int fd = directory_claim(options->output, rank, options->force, &session->dir, err);

	if (fd < 0)
		return NULL;
	start_log(session, fd, rank);
	return TAKE(session);
}

bool session_finish(struct session *session, struct error *err)
{
	return writer_finish(session->writer, err);
}

void session_free(struct session *session)
{
	if (!session)
		return;
	writer_free(session->writer);
	output_free(session->output);
	catalog_free(session->cat);
	cgroup_fini(&session->cgroup);
	pid_list_fini(&session->attached);
	pid_list_fini(&session->bystanders);
	pid_list_fini(&session->targets);
	vec_fini(&session->children);
	vec_fini(&session->watched);
	free(session->why_empty);
	free(session->dir);
	free(session);
}

/* The text that the arguments after @format make. */
#define FORMAT_REST(to, format)                 \
	do {                                    \
		va_list args_;                  \
		va_start(args_, format);        \
		buf_vprintf(to, format, args_); \
		va_end(args_);                  \
	} while (0)

char *session_path(const struct session *session, const char *name, ...)
{
	SCOPED(buf) path = { 0 };

	buf_printf(&path, "%s/", session->dir);
	FORMAT_REST(&path, name);
	return xstrdup(buf_string(&path));
}

bool session_make_folder(const struct session *session, const char *name, struct error *err)
{
	AUTO_FREE char *path = session_path(session, "%s", name);

	return !mkdir(path, 0700) || errno == EEXIST || error_errno(err, "cannot make %s", path);
}

void session_advise(struct session *session, const char *source, struct slice text)
{
	struct record rec = { .kind = RECORD_NOTE, .origin = session->origin };

	rec.note.source = catalog_add_string(session->cat, source);
	rec.note.text = catalog_add_name(session->cat, text);
	sink_put(session->log, &rec);
}

void session_note(struct session *session, const char *source, const char *text, ...)
{
	SCOPED(buf) line = { 0 };

	FORMAT_REST(&line, text);
	if (!session->options->has_summary)
		diag_print("%s", buf_string(&line));
	session_advise(session, source, buf_slice(&line));
}

void session_lose(struct session *session, const char *source, const char *what, const char *reason,
		  ...)
{
	SCOPED(buf) line = { 0 };

	FORMAT_REST(&line, reason);
	sink_put_lost(session->log,
		      &(struct lost){ .time_ns = clock_now_ns(),
				      .pid = UNKNOWN,
				      .source = catalog_add_string(session->cat, source),
				      .count = UNKNOWN,
				      .reason = catalog_add_name(session->cat, buf_slice(&line)),
				      .what = catalog_add_string(session->cat, what) });
}

void session_label(struct session *session, pid_t pid, const char *key, struct slice value)
{
	struct label label = { .pid = pid ? pid : UNKNOWN,
			       .key = catalog_add_string(session->cat, key),
			       .value = catalog_add_name(session->cat, value) };

	sink_put(session->log, &(struct record){ .kind = RECORD_LABEL,
						 .origin = session->origin,
						 .label = label });
}

void session_label_time(struct session *session, pid_t pid, const char *key, int64_t ns)
{
	char text[NUMBER_MAX_LEN];

	session_label(session, pid, key, slice_between(text, number_put_seconds(text, ns)));
}

void session_watch(struct session *session, int fd)
{
	vec_push(&session->watched, fd);
}

void session_unwatch(struct session *session, int fd)
{
	vec_for_each(&session->watched, item)
		if (*item == fd) {
			*item = session->watched.items[--session->watched.len];
			return;
		}
}

bool session_attached_are_alive(const struct session *session)
{
	vec_for_each(&session->attached, pid)
		if (process_is_alive(*pid))
			return true;
	return false;
}

bool session_is_system_wide(const struct session *session)
{
	return session->options->all_cpus || session->options->cgroup;
}

bool session_follows_command(const struct session *session)
{
	return !session->attached.len && !session_is_system_wide(session);
}

static void list_exceptions(const struct session *session, struct pid_list *exceptions)
{
	vec_push(exceptions, getpid());
	vec_push(exceptions, session->launcher);
	vec_for_each(&session->children, child)
		vec_push(exceptions, (*child)->pid);
	if (session_follows_command(session))
		vec_for_each(&session->bystanders, pid)
			vec_push(exceptions, *pid);
}

void session_find_targets(const struct session *session, struct pid_list *list)
{
	SCOPED(pid_list) exceptions = { 0 };
	SCOPED(pid_list) found = { 0 };

	list_exceptions(session, &exceptions);
	if (session->options->cgroup) {
		cgroup_list_members(&session->cgroup, &found);
	} else if (session->options->all_cpus) {
		process_list_all(&found);
	} else if (session->attached.len) {
		vec_for_each(&session->attached, pid)
			vec_push(&found, *pid);
		process_add_descendants(&found, &exceptions);
	} else if (session->has_launched && !process_has_only_children(&exceptions)) {
		/* perfrec is a subreaper, so the command's orphans stay below it. */
		vec_push(&found, getpid());
		process_add_descendants(&found, &exceptions);
	}
	list->len = 0;
	vec_for_each(&found, pid)
		if (!pid_list_has(&exceptions, *pid))
			vec_push(list, *pid);
}

void session_list_targets(struct session *session, struct pid_list *list)
{
	if (clock_now_ns() >= session->targets_expire_ns) {
		int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

		session_find_targets(session, &session->targets);
		session->added_targets = 0;
		session->targets_expire_ns =
			clock_now_ns() +
			LOOKING_SHARE * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns);
	}
	list->len = 0;
	vec_for_each(&session->targets, pid)
		vec_push(list, *pid);
}

void session_add_target(struct session *session, pid_t pid)
{
	if (session->added_targets >= MAX_ADDED_TARGETS || pid_list_has(&session->targets, pid) ||
	    getpgid(pid) < 0)
		return;
	session->added_targets++;
	vec_push(&session->targets, pid);
}

struct cpu_times session_own_cpu_times(const struct session *session)
{
	struct rusage self, children;
	struct process_usage usage;

	getrusage(RUSAGE_SELF, &self);
	getrusage(RUSAGE_CHILDREN, &children);

	struct cpu_times own = cpu_times_add(cpu_times_of(&self), cpu_times_of(&children));

	vec_for_each(&session->children, child)
		if (!(*child)->ended && process_read_usage((*child)->pid, &usage))
			own = cpu_times_add(own, usage.own);
	return cpu_times_subtract(own, session->reaped);
}
