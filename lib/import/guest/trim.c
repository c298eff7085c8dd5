#include "import/guest/trim.h"

#include "stream/stripped_name.h"

static bool is_in(const struct catalog *cat, frame_id id, struct slice library)
{
	const struct dso *dso = catalog_dso(cat, catalog_frame(cat, id)->dso);

	return slice_starts_with(slice_basename(catalog_name(cat, dso->path)), library);
}

/* The library also stands in the middle of PyTorch's autograd engine, and calls on into that. */
static bool enters_profiler(const struct catalog *cat, struct stack stack, size_t at)
{
	if (at + 1 < stack.depth && is_in(cat, stack.frames[at + 1], SLICE("libtorch")))
		return false;
	return is_in(cat, stack.frames[at], SLICE("libperfpipe_cupti.")) ||
	       is_in(cat, stack.frames[at], SLICE("libcupti."));
}

/* The static CUDA runtime hides each of its own functions behind a hash. */
bool trim_is_nameless_cuda(const struct catalog *cat, frame_id id)
{
	const struct frame *frame = catalog_frame(cat, id);
	name_id symbol = frame->symbol;

	if (!symbol || frame_has_stripped_name(cat, frame))
		return is_in(cat, id, SLICE("libcuda.")) || is_in(cat, id, SLICE("libcudart"));
	return slice_starts_with(catalog_name(cat, symbol), SLICE("libcudart_static_")) ||
	       slice_starts_with(catalog_name(cat, symbol), SLICE("__cudart"));
}

struct stack trim_launch_stack(const struct catalog *cat, struct stack stack)
{
	size_t depth = 0;

	while (depth < stack.depth && !enters_profiler(cat, stack, depth))
		depth++;
	while (depth && trim_is_nameless_cuda(cat, stack.frames[depth - 1]))
		depth--;
	return (struct stack){ stack.frames, depth };
}
