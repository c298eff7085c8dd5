/*
 * dialect.h - what each profiler means by the text of a folded stack.
 *
 * They all write "root;...;leaf NUMBER", and differ in how they write a frame and in which of the
 * first frames are really a process or a thread.
 */
#pragma once

#include "stream/sink.h"

/* A sample while its stack is read. */
struct draft {
	struct catalog *cat;
	struct sample sample;
	VEC(frame_id) frames;
	name_id container;
};

void draft_fini(struct draft *draft);

/* Starts on the next sample. */
void draft_reset(struct draft *draft);

static inline void draft_push(struct draft *draft, frame_id frame)
{
	vec_push(&draft->frames, frame);
}

/* Sets the sample's stack to the frames. Fails if there are more than STACK_MAX_DEPTH. */
bool draft_finish(struct draft *draft);

struct dialect {
	/* Whether this stack could hardly be another profiler's. */
	bool (*claims)(struct slice stack);
	/* Whether it could be this one's. NULL: any could. */
	bool (*allows)(struct slice stack);
	/* Whether this line stops at a newline inside a frame. NULL: none does. */
	bool (*continues)(struct slice line);
	void (*parse)(struct draft *draft, struct slice stack);
};

extern const struct dialect plain_dialect;
extern const struct dialect perf_dialect; /* stackcollapse-perf.pl --pid or --tid */
extern const struct dialect pyspy_dialect;
extern const struct dialect rbspy_dialect;
extern const struct dialect asprof_dialect;

/* gProfiler's stacks are read by what the first line of its file says. */
struct gprofiler_header {
	bool has_index, has_container;
	double rate_hz; /* 0 if it is not given, or if the numbers are not CPU samples */
};

/* Whether @line is such a header. */
bool gprofiler_header_parse(struct slice line, struct gprofiler_header *header);
void gprofiler_parse(const struct gprofiler_header *header, struct draft *draft,
		     struct slice stack);

/* Removes a suffix such as "_[k]" from @name, and returns the frame flags that it stands for. */
uint64_t dialect_strip_suffix(struct slice *name);

/* A frame as it is written, but for its suffix. */
frame_id dialect_plain_frame(struct catalog *cat, struct slice text);

/* Removes ":LINE" from the end of @place and returns it, or 0. */
uint32_t dialect_strip_line(struct slice *place);

/* A pid or a tid. */
bool dialect_parse_id(struct slice text, int64_t *id);
