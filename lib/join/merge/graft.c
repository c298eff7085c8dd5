#include "join/merge/graft.h"

#include "base/buf.h"

#define FRAME_INTERPRETED (FRAME_PYTHON | FRAME_RUBY | FRAME_JVM | FRAME_OTHER_RUNTIME)

enum role {
	ROLE_UNSEEN,
	ROLE_NATIVE,
	ROLE_GARBAGE,	  /* no name and no binary: a walk through code without frame pointers */
	ROLE_INTERPRETER, /* it and all that called it are what the runtime's frames replace */
	ROLE_ROOT,	  /* likewise, but a thread need not go on from it to the interpreter */
	ROLE_OUTSIDE,	  /* the process is starting or ending */
};

static const struct {
	const char *prefix;
	enum role role;
} known_functions[] = {
	{ "_PyEval_EvalFrame", ROLE_INTERPRETER },
	{ "PyEval_EvalFrameEx", ROLE_INTERPRETER },
	{ "_TAIL_CALL_", ROLE_INTERPRETER }, /* CPython 3.14 built with tail calls */
	{ "py::", ROLE_INTERPRETER },	     /* -X perf */
	{ "vm_exec", ROLE_INTERPRETER },
	{ "rb_vm_exec", ROLE_INTERPRETER },
	/* A walk by frame pointers can step over the interpreter and go on from here. */
	{ "__libc_start_", ROLE_ROOT },
	{ "start_thread", ROLE_ROOT },
	{ "Py_BytesMain", ROLE_INTERPRETER },
	{ "Py_RunMain", ROLE_INTERPRETER },
	{ "ruby_run_node", ROLE_INTERPRETER },
	{ "_dl_start", ROLE_OUTSIDE },
	{ "_dl_sysdep_start", ROLE_OUTSIDE },
	{ "Py_InitializeFromConfig", ROLE_OUTSIDE },
	{ "Py_Finalize", ROLE_OUTSIDE },
	{ "ruby_setup", ROLE_OUTSIDE },
	{ "ruby_cleanup", ROLE_OUTSIDE },
	{ "do_execveat_common", ROLE_OUTSIDE },
	{ "do_exit", ROLE_OUTSIDE },
};

void grafter_fini(struct grafter *grafter)
{
	map_fini(&grafter->grafted);
	map_fini(&grafter->marked);
	intern_fini(&grafter->paths);
	vec_fini(&grafter->path_of_stack);
	vec_fini(&grafter->roles);
	vec_fini(&grafter->frames);
}

static enum role find_role(const struct catalog *cat, const struct frame *frame)
{
	struct slice symbol = catalog_name(cat, frame->symbol);

	if (!frame->dso && (!symbol.len || slice_equal(symbol, SLICE("[unknown]"))) &&
	    !(frame->flags & FRAME_KERNEL))
		return ROLE_GARBAGE;
	for (size_t i = 0; i < ARRAY_LEN(known_functions); i++)
		if (slice_starts_with(symbol, slice_of(known_functions[i].prefix)))
			return (frame->flags & FRAME_KERNEL) &&
					       known_functions[i].role != ROLE_OUTSIDE
				       ? ROLE_NATIVE
				       : known_functions[i].role;
	return ROLE_NATIVE;
}

static enum role role_of(struct grafter *grafter, frame_id frame)
{
	uint8_t *role = vec_at(&grafter->roles, frame);

	if (*role == ROLE_UNSEEN)
		*role = (uint8_t)find_role(grafter->cat, catalog_frame(grafter->cat, frame));
	return *role;
}

/* Cuts @perf down to its leaves. Fails if the process was outside the interpreter. */
static bool keep_leaves(struct grafter *grafter, struct stack *perf)
{
	size_t first = 0;

	for (size_t i = perf->depth; i > 0 && !first; i--) {
		enum role role = role_of(grafter, perf->frames[i - 1]);

		if (role == ROLE_OUTSIDE)
			return false;
		if (role == ROLE_INTERPRETER || role == ROLE_ROOT)
			first = i;
	}
	while (first + 1 < perf->depth && role_of(grafter, perf->frames[first]) == ROLE_GARBAGE)
		first++;
	*perf = (struct stack){ perf->frames + first, perf->depth - first };
	return true;
}

static stack_id concatenate(struct grafter *grafter, struct stack roots, struct stack leaves)
{
	grafter->frames.len = 0;
	for (size_t i = 0; i < roots.depth; i++)
		vec_push(&grafter->frames, roots.frames[i]);
	for (size_t i = 0; i < leaves.depth; i++)
		vec_push(&grafter->frames, leaves.frames[i]);
	return catalog_add_stack(grafter->cat, grafter->frames.items,
				 MIN(grafter->frames.len, STACK_MAX_DEPTH));
}

static uint32_t find_path(struct grafter *grafter, stack_id perf)
{
	struct stack leaves = catalog_stack(grafter->cat, perf);
	SCOPED(buf) key = { 0 };

	if (!keep_leaves(grafter, &leaves))
		return GRAFT_OUTSIDE;
	for (size_t i = 0; i < leaves.depth; i++) {
		const struct frame *frame = catalog_frame(grafter->cat, leaves.frames[i]);

		buf_add(&key, KEY_OF(frame->symbol));
		buf_add(&key, KEY_OF(frame->dso));
	}
	return intern_add(&grafter->paths, buf_slice(&key)) + 1;
}

uint32_t graft_native_path(struct grafter *grafter, stack_id perf)
{
	uint32_t *known = vec_at(&grafter->path_of_stack, perf);

	*known = *known ?: find_path(grafter, perf);
	return *known;
}

bool graft_has_code(const struct grafter *grafter, stack_id runtime)
{
	struct stack stack = catalog_stack(grafter->cat, runtime);

	return stack.depth &&
	       !(catalog_frame(grafter->cat, stack.frames[stack.depth - 1])->flags & FRAME_MARKER);
}

static stack_id graft_uncached(struct grafter *grafter, stack_id runtime, stack_id perf)
{
	struct stack roots = catalog_stack(grafter->cat, runtime);
	struct stack leaves = catalog_stack(grafter->cat, perf);
	size_t depth = roots.depth;

	/* The profiler's own native leaves give way to perf's. */
	while (depth &&
	       !(catalog_frame(grafter->cat, roots.frames[depth - 1])->flags & FRAME_INTERPRETED))
		depth--;
	roots.depth = depth ?: roots.depth;
	keep_leaves(grafter, &leaves);
	return concatenate(grafter, roots, leaves);
}

stack_id graft_stacks(struct grafter *grafter, stack_id runtime, stack_id perf)
{
	uint64_t *known = map_put(&grafter->grafted, map_key(runtime, perf));

	if (!*known)
		*known = graft_uncached(grafter, runtime, perf);
	return (stack_id)*known;
}

bool graft_is_interpreting(struct grafter *grafter, stack_id perf)
{
	struct stack stack = catalog_stack(grafter->cat, perf);

	while (stack.depth && role_of(grafter, stack.frames[stack.depth - 1]) != ROLE_INTERPRETER)
		stack.depth--;
	return stack.depth;
}

stack_id graft_mark(struct grafter *grafter, frame_id mark, stack_id perf)
{
	uint64_t *known = map_put(&grafter->marked, map_key(mark, perf));

	if (!*known)
		*known = concatenate(grafter, (struct stack){ &mark, 1 },
				     catalog_stack(grafter->cat, perf));
	return (stack_id)*known;
}
