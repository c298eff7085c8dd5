#include "stream/stack_root.h"

/* Threads, or coroutines, begin in these. */
static bool symbol_is_thread_entry(struct slice symbol)
{
	static const char *const entries[] = {
		/* glibc and musl. Without frame pointers in these, a walk ends below the first. */
		"_start",
		"_start_c",
		"__libc_start_main",
		"__libc_start_main_impl",
		"__libc_start_call_main",
		"libc_start_main_stage2",
		"main",
		"clone",
		"__clone",
		"__GI___clone",
		"clone3",
		"__clone3",
		"__GI___clone3",
		"start_thread",
		"thread_start",
		"_dl_start",
		"_dl_start_user",
		"__start_context",
		/* Go: a goroutine, and the scheduler's own stack. */
		"runtime.goexit",
		"runtime.rt0_go",
		"runtime.mstart",
		"runtime.mcall",
		"runtime.morestack",
		"runtime.clone",
		/* Boost.Context. */
		"make_fcontext",
	};
	const char *version = memchr(symbol.ptr, '@', symbol.len);

	if (version)
		symbol = slice_between(symbol.ptr, version);
	slice_strip_suffix(&symbol, SLICE(".abi0"));
	for (size_t i = 0; i < ARRAY_LEN(entries); i++)
		if (slice_equal(symbol, slice_of(entries[i])))
			return true;
	return false;
}

static struct slice file_name(const struct catalog *cat, const struct frame *frame)
{
	return slice_basename(catalog_name(cat, catalog_dso(cat, frame->dso)->path));
}

/* Code without a symbol may be given a name in brackets, after its place. */
static bool is_named(const struct catalog *cat, const struct frame *frame)
{
	return frame->symbol && catalog_name(cat, frame->symbol).ptr[0] != '[';
}

/* The walk may go on into data, which perf shows as frames in no binary. */
static bool is_code(const struct catalog *cat, const struct frame *frame)
{
	return frame->symbol ||
	       (frame->dso && !slice_equal(file_name(cat, frame), SLICE("[unknown]")));
}

/* The callers of main() and of a thread's function are static, so a stripped libc lacks their
 * names. */
static bool is_unnamed_entry(const struct catalog *cat, const struct frame *frame,
			     const struct frame *callee)
{
	struct slice file = file_name(cat, frame);

	return callee->dso != frame->dso && !(callee->flags & FRAME_KERNEL) &&
	       (slice_starts_with(file, SLICE("libc.so")) ||
		slice_starts_with(file, SLICE("libc-")) ||
		slice_starts_with(file, SLICE("libpthread")));
}

bool stack_reaches_root(const struct catalog *cat, stack_id id)
{
	struct stack stack = catalog_stack(cat, id);

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = catalog_frame(cat, stack.frames[i]);

		if (frame->flags & FRAME_KERNEL)
			return !i;
		if (!is_code(cat, frame))
			continue;
		if (symbol_is_thread_entry(catalog_name(cat, frame->symbol)))
			return true;
		if (is_named(cat, frame) || i + 1 == stack.depth)
			return false;
		if (is_unnamed_entry(cat, frame, catalog_frame(cat, stack.frames[i + 1])))
			return true;
	}
	return false;
}

bool stack_is_broken(const struct catalog *cat, stack_id id)
{
	struct stack stack = catalog_stack(cat, id);
	size_t user_frames = 0;
	bool has_evidence = false;

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = catalog_frame(cat, stack.frames[i]);

		if (frame->flags & ~(uint64_t)(FRAME_KERNEL | FRAME_JIT | FRAME_INLINED))
			return false;
		if (frame->flags & FRAME_KERNEL || !frame->dso || !is_code(cat, frame))
			continue;
		user_frames++;
		has_evidence |=
			is_named(cat, frame) || slice_search(file_name(cat, frame), SLICE(".so"));
	}
	return (has_evidence || user_frames == 1) && !stack_reaches_root(cat, id);
}

/* Go's scheduler starts afresh on the thread's stack, and a walk beyond reads what was left there.
 */
static size_t find_scheduler_entry(const struct catalog *cat, struct stack stack)
{
	for (size_t i = 0; i < stack.depth; i++) {
		struct slice symbol =
			catalog_name(cat, catalog_frame(cat, stack.frames[i])->symbol);

		if (slice_starts_with(symbol, SLICE("runtime.m")) && symbol_is_thread_entry(symbol))
			return i;
	}
	return stack.depth;
}

stack_id stack_mark_truncated(struct catalog *cat, stack_id id)
{
	struct stack stack = catalog_stack(cat, id);
	frame_id marker = catalog_add_symbol(cat, SLICE(MARKER_TRUNCATED), FRAME_MARKER);
	size_t kept = MIN(stack.depth, STACK_MAX_DEPTH - 1);

	if (!stack.depth || stack.frames[0] == marker || stack_reaches_root(cat, id))
		return id;

	size_t entry = find_scheduler_entry(cat, stack);

	if (entry < stack.depth)
		return catalog_add_stack(cat, stack.frames + entry, stack.depth - entry);

	AUTO_FREE frame_id *frames = xcalloc(kept + 1, sizeof(*frames));

	frames[0] = marker;
	for (size_t i = 1; i <= kept; i++)
		frames[i] = stack.frames[stack.depth - kept + i - 1];
	return catalog_add_stack(cat, frames, kept + 1);
}

/* With frame pointers the limit is on the whole stack, and with DWARF on the user's part. */
static bool is_at_frame_limit(const struct catalog *cat, struct stack stack)
{
	size_t all = 0, user = 0;

	for (size_t i = 0; i < stack.depth; i++) {
		uint64_t flags = catalog_frame(cat, stack.frames[i])->flags;

		all += !(flags & FRAME_INLINED);
		user += !(flags & (FRAME_INLINED | FRAME_KERNEL));
	}
	return all == PERF_DEFAULT_MAX_FRAMES || user == PERF_DEFAULT_MAX_FRAMES;
}

/* Where libunwind runs off the end of the dump, perf prints this address. */
static bool ends_in_failed_step(const struct catalog *cat, struct stack stack)
{
	return catalog_frame(cat, stack.frames[0])->address == UINT64_MAX;
}

/* A call site that the stack comes to again is in a recursion, and no thread begins in one. */
static bool ends_in_recursion(struct stack stack)
{
	bool is_repeated = false;

	for (size_t i = 1; i < stack.depth; i++)
		is_repeated |= stack.frames[i] == stack.frames[0];
	return is_repeated;
}

static bool has_cut_length(const struct catalog *cat, struct stack stack)
{
	return stack.depth >= PERF_DEFAULT_MAX_FRAMES && is_at_frame_limit(cat, stack);
}

stack_id stack_mark_if_broken(struct catalog *cat, stack_id id)
{
	bool is_cut = has_cut_length(cat, catalog_stack(cat, id)) || stack_is_broken(cat, id);

	return is_cut ? stack_mark_truncated(cat, id) : id;
}

stack_id stack_mark_if_perf_script_cut(struct catalog *cat, stack_id id)
{
	struct stack stack = catalog_stack(cat, id);

	if (stack.depth < 2)
		return id;
	if (ends_in_failed_step(cat, stack) || ends_in_recursion(stack))
		return stack_mark_if_broken(cat, id);
	return has_cut_length(cat, stack) ? stack_mark_truncated(cat, id) : id;
}
