/* session.h - one recording in progress: what its collectors share. */
#pragma once

#include <sys/types.h>

#include "stream/writer.h"
#include "supervise/cgroup.h"
#include "supervise/options.h"
#include "supervise/process.h"

struct session {
	const struct record_options *options;
	char **user_environment; /* from before collectors set their variables for the command */
	char *dir;		 /* absolute */
	struct sink *log;	 /* recording.pp, flushed at each turn of the loop */
	name_id origin;		 /* for records put to @log */
	pid_t launcher; /* every run of the command inherits its events; 0 with no command */

	int64_t opened_ns;
	int64_t recorded_ns; /* wall time, without the starts and stops of collectors */
	bool has_launched;
	struct cpu_times reaped;  /* of the runs, and of their orphans, that have ended */
	struct pid_list attached; /* by -p */
	struct cgroup cgroup;	  /* by --cgroup */
	uint64_t max_file_bytes;  /* past this a collector starts a new file; 0 is never */
	uint64_t rate_hz;	  /* -F, as --retry has raised it */
	uint64_t max_rate_hz;	  /* the kernel's limit; set by the CPU collector */
	bool has_dwarf_stacks;	  /* in perf.data; likewise */
	char *why_empty;	  /* set by the CPU collector, if it ends with no sample */
	bool rate_was_too_low;	  /* with that: it is the reason */
	bool has_other_samples;	  /* set by another collector that took CPU samples */

	/* The targets' CPU time so far, in this attempt. With -a both stay 0. */
	int64_t charged_ns;
	int64_t lasting_ns; /* of the processes that lived to be looked at */

	/* When a target last ran with the in-process sampler, and when one began or ran without. */
	int64_t sampler_ran_ns, perf_needed_ns;

	/* The rest is for the supervisor. */
	struct catalog *cat;
	struct output *output;
	struct writer *writer;
	VEC(struct child *) children;
	VEC(int) watched;
	struct pid_list bystanders; /* the children of the shell that exec'd perfrec */
	struct pid_list targets;
	size_t added_targets;
	int64_t targets_expire_ns;
};

/* Checks the targets, claims a directory and starts recording.pp. Borrows both. */
struct session *session_open(const struct record_options *options, char **user_environment,
			     struct error *err);

/* Ends recording.pp. */
bool session_finish(struct session *session, struct error *err);

void session_free(struct session *session);
DEFINE_AUTO(session)

/* DIR/NAME. The caller frees it. */
PRINTF_LIKE(2, 3) char *session_path(const struct session *session, const char *name, ...);

/* Makes the private folder DIR/@name, if it is not there. */
bool session_make_folder(const struct session *session, const char *name, struct error *err);

/*
 * Each keeps a line for the report. A loss is also printed at once, and so is a note if no summary
 * will follow. @source names the collector.
 */
PRINTF_LIKE(3, 4)
void session_note(struct session *session, const char *source, const char *text, ...);
PRINTF_LIKE(4, 5)
void session_lose(struct session *session, const char *source, const char *what, const char *reason,
		  ...);

/* A note for the report alone: advice that is no reason to interrupt the command's output. */
void session_advise(struct session *session, const char *source, struct slice text);

/* Describes process @pid, or with 0 the whole recording, to the report. */
void session_label(struct session *session, pid_t pid, const char *key, struct slice value);
void session_label_time(struct session *session, pid_t pid, const char *key, int64_t ns);

/* Wakes the loop when @fd is readable. Unwatch it at end of file, and before closing it. */
void session_watch(struct session *session, int fd);
void session_unwatch(struct session *session, int fd);

/* Whether any of the -p processes is still there. */
bool session_attached_are_alive(const struct session *session);

/* Whether perf samples CPUs, and so perfrec and its children too. */
bool session_is_system_wide(const struct session *session);

/* Whether only the command and its descendants are recorded. */
bool session_follows_command(const struct session *session);

/*
 * Replaces @list with the processes that are being recorded: the command or the -p pids with their
 * descendants, a cgroup's members, or with -a all. perfrec and its children are left out. Looking
 * takes at most a hundredth of the time, so on a crowded machine the answer may be seconds old.
 */
void session_list_targets(struct session *session, struct pid_list *list);

/* Puts a process that a target has just started on that list. */
void session_add_target(struct session *session, pid_t pid);

/* What perfrec and the programs that it runs for collectors have used. */
struct cpu_times session_own_cpu_times(const struct session *session);

/* The targets as they are now. Parents come before their children. */
void session_find_targets(const struct session *session, struct pid_list *list);
