/* forge.h - perf.data built by hand, for what no perf at hand can be made to write. */
#pragma once

#include "base/buf.h"
#include "import/perfdata/format.h"

/* The layout that forge_sample() writes and that the other helpers end their records with. */
#define FORGE_LAYOUT                                                                    \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN)

#define WORDS(...)                                                        \
	((struct slice){ (const char *)(const uint64_t[]){ __VA_ARGS__ }, \
			 sizeof((const uint64_t[]){ __VA_ARGS__ }) })

/* Two 32-bit fields as one word. */
#define PAIR(first, second) ((uint64_t)(second) << 32 | (uint32_t)(first))

enum forge_format { FORGE_FILE, FORGE_KILLED_FILE, FORGE_PIPE };

struct forged_event {
	struct perf_event_attr attr;
	const char *name;
};

/* Zeroed is empty. The records that follow have the @pid, @tid and @time that are set. */
struct forge {
	VEC(struct forged_event) events; /* their ids are 1, 2 ... */
	struct buf records, whole;
	uint32_t pid, tid;
	uint64_t time;
};

void forge_fini(struct forge *forge);

/* Adds cpu-clock with FORGE_LAYOUT, under @name. The caller may change it. */
struct perf_event_attr *forge_event(struct forge *forge, const char *name);

/* A record of just @body. */
void forge_record(struct forge *forge, uint32_t type, uint16_t misc, struct slice body);

/* A record of @fields, then @text unless that is NULL, and then the thread and time. */
void forge_side_record(struct forge *forge, uint32_t type, uint16_t misc, struct slice fields,
		       const char *text);

void forge_comm(struct forge *forge, const char *comm, uint16_t misc);
void forge_mmap(struct forge *forge, uint64_t start, uint64_t len, uint64_t file_off,
		const char *path);
void forge_fork(struct forge *forge, uint32_t parent_pid);
void forge_exit(struct forge *forge);
void forge_round(struct forge *forge);

/* A sample of event 1 that weighs 1, in the mode of the mark that @chain starts with. */
void forge_sample(struct forge *forge, struct slice chain);

/* Replaces the records by compressed ones of @type, flushing zstd after every @step bytes. */
void forge_compress(struct forge *forge, uint32_t type, size_t step);

/* The recording, borrowed until @forge changes. *@data_start becomes the records' offset. */
struct slice forge_finish(struct forge *forge, enum forge_format format, size_t *data_start);
