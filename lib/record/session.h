/* session.h - one recording in progress: what its collectors share. */
#pragma once

#include <sys/types.h>

#include "record/options.h"
#include "record/process.h"
#include "stream/writer.h"

struct session {
	const struct record_options *options;
	char *dir;	  /* absolute */
	struct sink *log; /* recording.pp, flushed at each turn of the loop */
	name_id origin;	  /* for records put to @log */
	pid_t launcher;	  /* every run of the command inherits its events; 0 with no command */

	/* The rest is for lib/record's own loop. */
	struct writer *writer;
	struct output *output;
	int lock_fd;
	struct pid_list attached;
	VEC(struct child *) children;
	VEC(int) watched;
};

/* DIR/NAME. The caller frees it. */
PRINTF_LIKE(2, 3) char *session_path(const struct session *session, const char *name, ...);

/* Makes the private folder DIR/@name, if it is not there. */
bool session_make_folder(const struct session *session, const char *name, struct error *err);

/* Each prints a line and keeps it for the report. @source names the collector. */
PRINTF_LIKE(3, 4)
void session_note(struct session *session, const char *source, const char *text, ...);
PRINTF_LIKE(4, 5)
void session_lose(struct session *session, const char *source, const char *what, const char *reason,
		  ...);

/* Describes process @pid to the report. */
void session_label(struct session *session, pid_t pid, const char *key, struct slice value);

/* Wakes the loop when @fd is readable. Unwatch it at end of file, and before closing it. */
void session_watch(struct session *session, int fd);
void session_unwatch(struct session *session, int fd);

/*
 * Replaces @list with the live processes that are being recorded: the command or the -p pids with
 * their descendants, a cgroup's members, or with -a all. perfrec and its children are left out.
 */
void session_list_targets(const struct session *session, struct pid_list *list);
