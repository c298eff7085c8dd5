#include "view/fold/inliner.h"

#include "symbols/binary.h"

#define PAGE_OFFSET_MASK 0xfff

struct inliner {
	struct catalog *cat;
	struct binaries *binaries;
	bool as_printed;
	VEC(stack_id) expansions[2]; /* by is_return, then frame_id: the frames that it becomes */
	VEC(uint64_t) biases; /* by dso_id: what its last address was above the symbol table's */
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
	vec_fini(&inliner->biases);
	vec_fini(&inliner->frames);
	free(inliner);
}

/* The frames at @place, if they are in @frame's function and as far into it; else 0. */
static stack_id frames_at(struct inliner *inliner, struct binary *binary, struct place place,
			  const struct frame *frame)
{
	frame_id found[BINARY_MAX_FRAMES];
	size_t count = binary_frames(binary, place, inliner->cat, found);
	const struct frame *function = catalog_frame(inliner->cat, found[0]);

	if (function->symbol != frame->symbol ||
	    (frame->offset && function->offset != frame->offset))
		return 0;
	return catalog_add_stack(inliner->cat, found, count);
}

/* By its version, perf prints an offset in the file or the address in the running process. */
static stack_id find_frames(struct inliner *inliner, const struct frame *frame, bool is_return)
{
	const struct catalog *cat = inliner->cat;
	struct binary_id id = { .kind = BINARY_ELF,
				.path = catalog_name(cat, catalog_dso(cat, frame->dso)->path) };
	struct binary *binary = binaries_add(inliner->binaries, &id);
	uint64_t *bias = vec_at(&inliner->biases, frame->dso);
	struct place in_file = { frame->address, .is_return = is_return };
	struct place in_table = { frame->address - *bias, .is_return = is_return,
				  .is_vaddr = true };
	stack_id frames = frames_at(inliner, binary, in_table, frame);
	uint64_t start;

	if (!frames)
		frames = frames_at(inliner, binary, in_file, frame);
	if (frames || !frame->offset ||
	    !binary_find_function(binary, catalog_name(cat, frame->symbol),
				  (frame->address - frame->offset) & PAGE_OFFSET_MASK, &start))
		return frames;
	in_table.address = start + frame->offset;
	*bias = frame->address - in_table.address;
	return frames_at(inliner, binary, in_table, frame);
}

static stack_id expand_frame(struct inliner *inliner, frame_id id, bool is_return)
{
	const struct frame *frame = catalog_frame(inliner->cat, id);
	bool is_native = !frame->flags && frame->symbol && frame->dso;
	stack_id frames = is_native ? find_frames(inliner, frame, is_return) : 0;

	return frames ? frames : catalog_add_stack(inliner->cat, &id, 1);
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

		/* Below the kernel's frames is where the program was stopped, not a call. */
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
