/*
 * catalog.h - the names, events, binaries, frames and stacks that records refer to.
 *
 * Each distinct thing is stored once and has a small dense id, so equal ids mean equal things and
 * vec_at() on an id is a cache. Id 0 is the empty name, the empty stack, or "unknown". What the
 * accessors return is borrowed until the catalog is freed or cleared. It is for one thread.
 */
#pragma once

#include <stdint.h>

#include "base/intern.h"
#include "stream/event_kind.h"

typedef uint32_t name_id;
typedef uint32_t event_id;
typedef uint32_t dso_id;
typedef uint32_t frame_id;
typedef uint32_t stack_id;

#define STACK_MAX_DEPTH 65536

/* The privilege levels that an event samples, by its modifiers. */
enum event_levels { LEVELS_ALL, LEVELS_USER, LEVELS_KERNEL };

struct event {
	name_id name;
	name_id unit;
	name_id kind_word; /* as the stream has it, which may be newer than this version */

	/* These follow from the above. */
	enum event_kind kind;
	name_id quantity, pmu;
	enum event_levels levels;
};

/* Frames that stand for no code. */
#define MARKER_TRUNCATED "[truncated]" /* callers that could not be had */
#define MARKER_UNSAMPLED "[unsampled]" /* time that the kernel charged and no sample saw */
#define MARKER_UNSAMPLED_KERNEL "[unsampled kernel time]"

struct dso {
	name_id path;
	name_id build_id; /* lower-case hex */
};

/* In the order of their letters in the stream. */
#define FRAME_FLAG_LETTERS "kjigprvonmew"
enum frame_flag {
	FRAME_KERNEL = 1 << 0,
	FRAME_JIT = 1 << 1,
	FRAME_INLINED = 1 << 2,
	FRAME_GPU = 1 << 3, /* a kernel, copy or memset; the symbol has no "_[g]" */
	FRAME_PYTHON = 1 << 4,
	FRAME_RUBY = 1 << 5,
	FRAME_JVM = 1 << 6,
	FRAME_OTHER_RUNTIME = 1 << 7,
	FRAME_RANGE = 1 << 8,	    /* an NVTX range */
	FRAME_MARKER = 1 << 9,	    /* not code: "[unattributed]", "[idle]" */
	FRAME_ERROR = 1 << 10,	    /* a profiler's failure */
	FRAME_AS_WRITTEN = 1 << 11, /* another tool chose this name, so it is not shortened */
};

/* Every field may be 0, for unknown. It has no padding, as it is hashed whole. */
struct frame {
	uint64_t address; /* as perf script prints it in a call chain */
	uint64_t offset;  /* from the start of the symbol */
	name_id symbol;
	dso_id dso;
	name_id file;
	uint32_t line;
	uint64_t flags;
};

struct stack {
	const frame_id *frames; /* root first */
	size_t depth;
};

/*
 * Which frames keep their address and offset. A function has many addresses, so a consumer that
 * shows only names has a tenth of the frames without them, and half of the stacks.
 */
enum kept_addresses { ADDRESSES_ALL, ADDRESSES_OF_UNNAMED, ADDRESSES_NONE };

struct catalog {
	struct intern names, events, dsos, frames, stacks;
	enum kept_addresses kept_addresses; /* set it before adding frames */
	uint64_t generation; /* not 0, nor that of another catalog or of this one before a clear */
	dso_id last_dso;     /* the last that was added, which is mostly the next too */
};

struct catalog *catalog_new(void);
void catalog_free(struct catalog *cat);
DEFINE_AUTO(catalog)

/* Forgets everything, so that a producer can bound its memory. See writer_restart(). */
void catalog_clear(struct catalog *cat);

/* The bytes of memory that @cat holds. */
size_t catalog_size(const struct catalog *cat);

name_id catalog_add_name(struct catalog *cat, struct slice text);
name_id catalog_add_string(struct catalog *cat, const char *text);
dso_id catalog_add_dso(struct catalog *cat, struct slice path, struct slice build_id);
frame_id catalog_add_frame(struct catalog *cat, const struct frame *frame);
stack_id catalog_add_stack(struct catalog *cat, const frame_id *root_first, size_t depth);

/* catalog_add_frame() of each, but faster. It may change @frames. */
#define CATALOG_MAX_AT_ONCE 32
void catalog_add_frames(struct catalog *cat, struct frame *frames, size_t count, frame_id *ids);

/* A frame with a symbol and flags and nothing else. */
frame_id catalog_add_symbol(struct catalog *cat, struct slice symbol, uint64_t flags);

/* An event of the kind that its name and unit imply, or of a stated one. */
event_id catalog_add_event(struct catalog *cat, struct slice name, struct slice unit);
event_id catalog_add_event_of_kind(struct catalog *cat, struct slice name, struct slice unit,
				   enum event_kind kind);

/* The same as a stream states it. @kind_word may be 0. */
event_id catalog_add_stated_event(struct catalog *cat, name_id name, name_id unit,
				  name_id kind_word);

/* One of perf's events by its printed name: ns for the clocks, else a count. */
event_id catalog_add_perf_event(struct catalog *cat, struct slice name);

/* The text is followed by a NUL. */
static inline struct slice catalog_name(const struct catalog *cat, name_id id)
{
	return intern_key(&cat->names, id);
}

static inline const struct event *catalog_event(const struct catalog *cat, event_id id)
{
	return (const void *)intern_key(&cat->events, id).ptr;
}

static inline const struct dso *catalog_dso(const struct catalog *cat, dso_id id)
{
	return (const void *)intern_key(&cat->dsos, id).ptr;
}

static inline const struct frame *catalog_frame(const struct catalog *cat, frame_id id)
{
	return (const void *)intern_key(&cat->frames, id).ptr;
}

static inline struct stack catalog_stack(const struct catalog *cat, stack_id id)
{
	struct slice bytes = intern_key(&cat->stacks, id);

	return (struct stack){ (const void *)bytes.ptr, bytes.len / sizeof(frame_id) };
}

static inline struct slice catalog_event_name(const struct catalog *cat, event_id id)
{
	return catalog_name(cat, catalog_event(cat, id)->name);
}

static inline struct slice catalog_event_unit(const struct catalog *cat, event_id id)
{
	return catalog_name(cat, catalog_event(cat, id)->unit);
}

static inline enum event_kind catalog_event_kind(const struct catalog *cat, event_id id)
{
	return catalog_event(cat, id)->kind;
}

/* Whether its weights are nanoseconds. */
static inline bool catalog_event_is_time(const struct catalog *cat, event_id id)
{
	return slice_equal(catalog_event_unit(cat, id), SLICE(UNIT_NS));
}

/* Whether its weights are nanoseconds on a CPU. */
static inline bool catalog_event_is_cpu_time(const struct catalog *cat, event_id id)
{
	return catalog_event_kind(cat, id) == EVENT_KIND_CPU && catalog_event_is_time(cat, id);
}
