/*
 * runtime_target.h - one recorded process, from when it is first seen until it or the recording
 * ends.
 *
 * It is watched until it turns out to be a runtime's, as a shell may yet exec one, and is then
 * profiled. It ends with a profile, a perf map or an error stack, or with nothing if it was brief.
 */
#pragma once

#include "collect/runtime/jit_maps.h"
#include "collect/runtime/runtime_spy.h"
#include "collect/save_symbols.h"

/* What the targets of one recording share. */
struct runtime_context {
	struct session *session;
	char *profilers[RUNTIME_KINDS]; /* paths; NULL where one is not installed */
	bool is_passive;		/* a runtime that has no profiler is then left as it is */
	bool has_complained[RUNTIME_KINDS];
	unsigned serial; /* of the last journal */
	size_t running;	 /* profilers */
	struct symbol_saver saver;
	struct jit_maps maps;

	/* Finished files, oldest first, while there is a limit on disk use. */
	VEC(char *) files;
	bool has_deleted_files;
};

enum target_state {
	TARGET_WATCHED,
	TARGET_PROFILED,
	TARGET_MAPPED,	/* there is no profiler, so it depends on a perf map */
	TARGET_MAPPING, /* jcmd is making one */
	TARGET_DONE,
};

struct runtime_target {
	struct runtime_context *context;
	pid_t pid;
	enum target_state state;
	enum runtime_kind kind;
	bool is_embedded; /* known only by a library, so a failure may mean that it is not in use */
	bool is_urgent;	  /* named by -p, so profiled even while it is idle */
	bool is_ending, holds_map, skips_idle;
	int64_t seen_ns, next_check_ns;
	int64_t cpu_when_seen_ns;
	struct buf comm;
	struct buf auxv; /* it has addresses that each exec draws anew */
	struct runtime_journal *journal;
	struct runtime_spy spy;
	struct child *jcmd;
};

/* @is_older says that it ran before the recording began. */
struct runtime_target *runtime_target_new(struct runtime_context *context, pid_t pid,
					  bool is_older);
void runtime_target_free(struct runtime_target *target);

/* Never blocks. Once @is_ending is set, it goes on to TARGET_DONE. */
void runtime_target_step(struct runtime_target *target);
