#include "import/stacks/repair_truncated.h"

#include "base/intern.h"

/* One function in one thread. */
struct function_key {
	uint64_t pthread;
	name_id symbol, file;
};

struct function {
	bool is_called;
	stack_id whole; /* a stack that has it, or 0 */
	size_t callers; /* in that stack */
};

struct mender {
	struct catalog *cat;
	struct intern keys;
	VEC(struct function) functions;
	VEC(frame_id) frames;
};

static void mender_fini(struct mender *mender)
{
	intern_fini(&mender->keys);
	vec_fini(&mender->functions);
	vec_fini(&mender->frames);
}

/* Borrowed until the next call. */
static struct function *function_at(struct mender *mender, const struct span *span, size_t depth)
{
	const struct frame *frame =
		catalog_frame(mender->cat, catalog_stack(mender->cat, span->stack).frames[depth]);
	struct function_key key = { span->pthread, frame->symbol, frame->file };

	return vec_at(&mender->functions, intern_add(&mender->keys, KEY_OF(key)));
}

static size_t depth_of(const struct mender *mender, const struct span *span)
{
	return catalog_stack(mender->cat, span->stack).depth;
}

static bool is_torn(struct mender *mender, const struct span *span)
{
	return depth_of(mender, span) && function_at(mender, span, 0)->is_called;
}

/* Of a function that recurses, the outermost call counts. */
static void remember(struct mender *mender, const struct span *span)
{
	for (size_t depth = depth_of(mender, span); depth-- > 1;)
		*function_at(mender, span, depth) = (struct function){ true, span->stack, depth };
}

static bool mend(struct mender *mender, struct span *span)
{
	const struct function *root = function_at(mender, span, 0);
	struct stack rest = catalog_stack(mender->cat, span->stack);

	if (!root->whole || root->callers + rest.depth > STACK_MAX_DEPTH)
		return false;
	mender->frames.len = 0;
	for (size_t i = 0; i < root->callers; i++)
		vec_push(&mender->frames, catalog_stack(mender->cat, root->whole).frames[i]);
	for (size_t i = 0; i < rest.depth; i++)
		vec_push(&mender->frames, rest.frames[i]);
	span->stack = catalog_add_stack(mender->cat, mender->frames.items, mender->frames.len);
	return true;
}

void torn_mend(struct span_list *spans, struct catalog *cat)
{
	SCOPED(mender) mender = { .cat = cat };
	SCOPED(map) started = { 0 };

	vec_for_each(spans, span)
		for (size_t depth = 1; depth < depth_of(&mender, span); depth++)
			function_at(&mender, span, depth)->is_called = true;
	/* Until a function is seen in a whole stack, the first to have it stands in. */
	for (size_t i = spans->len; i--;)
		if (!is_torn(&mender, &spans->items[i]))
			remember(&mender, &spans->items[i]);
	/* While the interpreter starts, importlib's functions really are roots. */
	vec_for_each(spans, span) {
		if (!is_torn(&mender, span))
			map_put(&started, span->pthread);
		else if (!map_get(&started, span->pthread) || !mend(&mender, span))
			continue;
		remember(&mender, span);
	}
}
