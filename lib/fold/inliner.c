#include "fold/inliner.h"

#include "symbols/binary.h"

struct inliner {
	struct catalog *cat;
	struct binaries *binaries;
	bool as_printed;
	VEC(stack_id) expansions[2]; /* by is_return, then frame_id: the frames that it becomes */
	VEC(frame_id) frames;
};

struct inliner *inliner_new(struct catalog *cat, bool as_printed)
{
	struct inliner *inliner = xcalloc(1, sizeof(*inliner));

	inliner->cat = cat;
	inliner->binaries = binaries_new(&(struct binary_search){ .inlines = true });
	inliner->as_printed = as_printed;
	return inliner;
}

void inliner_free(struct inliner *inliner)
{
	if (!inliner)
		return;
	binaries_free(inliner->binaries);
	vec_fini(&inliner->expansions[false]);
	vec_fini(&inliner->expansions[true]);
	vec_fini(&inliner->frames);
	free(inliner);
}

static stack_id expand_frame(struct inliner *inliner, frame_id id, bool is_return)
{
	struct catalog *cat = inliner->cat;
	const struct frame *frame = catalog_frame(cat, id);
	struct binary_id binary = { .kind = BINARY_ELF,
				    .path = catalog_name(cat, catalog_dso(cat, frame->dso)->path) };
	frame_id found[BINARY_MAX_FRAMES];

	if (frame->flags || !frame->symbol || !frame->dso)
		return catalog_add_stack(cat, &id, 1);

	/* perf prints offsets in the file, and older versions printed virtual addresses. */
	for (int is_vaddr = 0; is_vaddr < 2; is_vaddr++) {
		struct place place = { frame->address, .is_return = is_return,
				       .is_vaddr = is_vaddr };
		size_t count =
			binary_frames(binaries_add(inliner->binaries, &binary), place, cat, found);
		const struct frame *function = catalog_frame(cat, found[0]);

		if (function->symbol == frame->symbol &&
		    (!frame->offset || function->offset == frame->offset))
			return catalog_add_stack(cat, found, count);
	}
	return catalog_add_stack(cat, &id, 1);
}

stack_id inliner_expand(struct inliner *inliner, stack_id id)
{
	struct stack stack = catalog_stack(inliner->cat, id);

	inliner->frames.len = 0;
	for (size_t i = 0; i < stack.depth; i++) {
		bool is_leaf = i + 1 == stack.depth;
		uint64_t callee =
			is_leaf ? 0 : catalog_frame(inliner->cat, stack.frames[i + 1])->flags;

		if (callee & FRAME_INLINED) {
			vec_push(&inliner->frames, stack.frames[i]);
			continue;
		}

		/* Below the kernel's frames is where the program was stopped, not a return address.
		 */
		bool is_return = !inliner->as_printed && !is_leaf && !(callee & FRAME_KERNEL);
		stack_id *expansion = vec_at(&inliner->expansions[is_return], stack.frames[i]);

		if (!*expansion)
			*expansion = expand_frame(inliner, stack.frames[i], is_return);

		struct stack frames = catalog_stack(inliner->cat, *expansion);

		for (size_t n = 0; n < frames.depth; n++)
			vec_push(&inliner->frames, frames.frames[n]);
	}
	return catalog_add_stack(inliner->cat, inliner->frames.items, inliner->frames.len);
}
