/*
 * collector.h - one source of data in a recording, as perfrec drives it.
 *
 * perfrec has one thread and one loop. A collector is a state machine that never blocks for long:
 *
 *	NAME_collector_new()	before the command exists: make folders, setenv() for the command
 *	start()			the command is held until every collector has left STARTING
 *	step()			at each wake-up, from start() until DONE
 *	stop()			the last run has ended; step() goes on until DONE
 *	free()
 *
 * One that fails says why with session_lose() and becomes DONE; the others and the command go on.
 * One that stays STARTING or STOPPING beyond --timeout is named as the cause and freed.
 */
#pragma once

#include "supervise/session.h"

enum collector_state {
	COLLECTOR_NEW,
	COLLECTOR_STARTING,
	COLLECTOR_READY,
	COLLECTOR_STOPPING,
	COLLECTOR_DONE,
};

/* Embed it, and recover the outer struct with CONTAINER_OF(). */
struct collector {
	const struct collector_ops *ops;
	struct session *session;
	/* perfrec sets STARTING before start(), and STOPPING before stop(). */
	enum collector_state state;
};

/* Only @name and @free are required. With no start() it is READY at once, with no stop() DONE. */
struct collector_ops {
	const char *name;    /* for messages: "power" */
	bool is_auxiliary;   /* it records nothing that is of use without another */
	bool is_per_attempt; /* --retry stops it, and makes a new one */
	bool starts_last;    /* once the others are ready, and perf has locked its memory */
	void (*start)(struct collector *self);

	/*
	 * Called when a child has ended, when a descriptor given to session_watch() is readable,
	 * at least every 100 ms, and every 2 ms while any collector is STARTING or STOPPING.
	 */
	void (*step)(struct collector *self);

	/*
	 * The command is about to run again, for --repeat or --retry. Collectors go on across runs;
	 * one that must prepare sets STARTING here.
	 */
	void (*rerun)(struct collector *self);

	void (*stop)(struct collector *self);

	/* In any state. It must leave no process and no probe behind. */
	void (*free)(struct collector *self);
};

/* Each returns NULL if the options do not ask for it, or if it has said why it cannot work. */
typedef struct collector *collector_constructor(struct session *session);

/* Every kind, in the order in which they start. It ends with NULL. */
extern collector_constructor *const collector_constructors[];
