/*
 * functions.h - frames as views show them.
 *
 * The frames of one name and kind are a function. Within it, those of one symbol, binary and
 * source line are a site. Both are numbered from 0, and each frame is looked at once.
 */
#pragma once

#include "base/buf.h"
#include "stream/catalog.h"

typedef uint32_t function_id;
typedef uint32_t site_id;

enum code_kind {
	CODE_THREAD,
	CODE_PYTHON,
	CODE_RUNTIME,
	CODE_JIT,
	CODE_NATIVE,
	CODE_KERNEL,
	CODE_GPU,
	CODE_RANGE,
	CODE_MARKER,
	CODE_ERROR,
	CODE_KIND_COUNT,
};

struct code_style {
	const char *name;
	int hue, saturation;
};

extern const struct code_style code_styles[CODE_KIND_COUNT];

struct function {
	name_id name; /* as fold prints it, but with no "_[g]" */
	enum code_kind kind;
};

struct site {
	function_id function;
	name_id symbol; /* in full */
	dso_id dso;
	name_id file;
	uint32_t line;
};

struct functions {
	struct catalog *cat;
	bool by_name; /* ignore kinds, which folded stacks may not have; set it first */
	VEC(struct function) list;
	struct intern function_keys, sites;
	VEC(site_id) frame_sites, thread_sites; /* one more than the id, or 0 */
	VEC(name_id) line_names;		/* by site */
	struct buf scratch;
};

/* Borrows @cat, and adds names to it. */
struct functions *functions_new(struct catalog *cat);
void functions_free(struct functions *functions);
DEFINE_AUTO(functions)

site_id functions_frame_site(struct functions *functions, frame_id frame);

/* The site that stands for a thread's name, at the root of its stacks. */
site_id functions_thread_site(struct functions *functions, name_id comm);

static inline const struct site *functions_site(const struct functions *functions, site_id id)
{
	return (const void *)intern_key(&functions->sites, id).ptr;
}

static inline struct slice functions_name(const struct functions *functions, function_id id)
{
	return catalog_name(functions->cat, functions->list.items[id].name);
}

/* Whether the function's name leaves out some of the site's symbol, such as its parameters. */
static inline bool site_symbol_says_more(const struct functions *functions, const struct site *site)
{
	return !slice_search(functions_name(functions, site->function),
			     catalog_name(functions->cat, site->symbol));
}

/* Appends "score (etl.py:12)", or the function's name if it has no line. */
void site_describe(const struct functions *functions, const struct site *site, struct buf *to);

/* Appends "etl.py:score (/srv/etl.py:12)", likewise. */
void site_describe_fully(const struct functions *functions, const struct site *site,
			 struct buf *to);

/* What site_describe() gives, made once. */
name_id functions_line_name(struct functions *functions, site_id site);

/* The frames of @stack, or one unknown frame if it has none. */
static inline struct stack frames_of(const struct catalog *cat, stack_id stack)
{
	static const frame_id unknown = 0;

	return stack ? catalog_stack(cat, stack) : (struct stack){ &unknown, 1 };
}

/* Whether the root of @stack is no code, but such as "[truncated]" or "[unattributed]". */
static inline bool starts_with_marker(const struct catalog *cat, struct stack stack)
{
	return stack.depth &&
	       (catalog_frame(cat, stack.frames[0])->flags & (FRAME_MARKER | FRAME_ERROR));
}

/* The marker that @stack ends in, such as the reason for a wait; or nothing. */
static inline struct slice leaf_marker(const struct catalog *cat, struct stack stack)
{
	const struct frame *leaf =
		catalog_frame(cat, stack.depth ? stack.frames[stack.depth - 1] : 0);

	return catalog_name(cat, leaf->flags & FRAME_MARKER ? leaf->symbol : 0);
}

/* From -FUNCTION_SHADES to FUNCTION_SHADES, and the same for a name in every picture. */
#define FUNCTION_SHADES 4
int functions_shade(const struct functions *functions, function_id id);
