#include "view/cause.h"

#include "view/escape.h"

#define SHOWN_FRAMES 3
#define MOST_NAME_CHARACTERS 60

typedef bool frame_test(const struct catalog *cat, const struct frame *frame);

static struct slice binary_name(const struct catalog *cat, const struct frame *frame)
{
	return slice_basename(catalog_name(cat, catalog_dso(cat, frame->dso)->path));
}

static bool is_python(const struct catalog *cat, const struct frame *frame)
{
	(void)cat;
	return frame->flags & FRAME_PYTHON;
}

static bool is_interpreter(const struct catalog *cat, const struct frame *frame)
{
	struct slice name = binary_name(cat, frame);

	slice_strip_prefix(&name, SLICE("lib"));
	return slice_starts_with(name, SLICE("python"));
}

/* Not the system, whose malloc() and read() serve every cause. */
static bool is_application(const struct catalog *cat, const struct frame *frame)
{
	return !(frame->flags & (FRAME_KERNEL | FRAME_MARKER)) && (frame->symbol || frame->dso) &&
	       !slice_starts_with(binary_name(cat, frame), SLICE("libc.so"));
}

/* The depth down to the innermost frame that passes @test, or 0. */
static size_t depth_through(const struct catalog *cat, struct stack stack, frame_test *test)
{
	while (stack.depth && !test(cat, catalog_frame(cat, stack.frames[stack.depth - 1])))
		stack.depth--;
	return stack.depth;
}

static void add_frames(struct functions *functions, const frame_id *frames, size_t depth,
		       struct buf *to)
{
	if (depth > SHOWN_FRAMES)
		buf_add(to, SLICE("... > "));
	for (size_t i = depth - MIN(depth, SHOWN_FRAMES); i < depth; i++) {
		const struct site *site =
			functions_site(functions, functions_frame_site(functions, frames[i]));

		text_add_shortened(to, functions_name(functions, site->function),
				   MOST_NAME_CHARACTERS);
		if (i + 1 < depth)
			buf_add(to, SLICE(" > "));
	}
}

/* perf alone sees only the interpreter, so all there is to go by is the library that it called. */
static void add_interpreted(struct functions *functions, struct stack called, struct buf *to)
{
	for (size_t i = 0; i < called.depth; i++) {
		if (is_application(functions->cat,
				   catalog_frame(functions->cat, called.frames[i]))) {
			add_frames(functions, &called.frames[i], 1, to);
			buf_add(to, SLICE(", called from Python"));
			return;
		}
	}
	buf_add(to, SLICE("Python code (py-spy on PATH would name it)"));
}

void cause_describe(struct functions *functions, struct stack stack, struct buf *to)
{
	const struct catalog *cat = functions->cat;
	size_t python = depth_through(cat, stack, is_python);
	size_t interpreter = depth_through(cat, stack, is_interpreter);
	size_t application = depth_through(cat, stack, is_application);

	if (!stack.depth)
		buf_add(to, SLICE("[unknown]"));
	else if (python)
		add_frames(functions, stack.frames, python, to);
	else if (interpreter)
		add_interpreted(
			functions,
			(struct stack){ stack.frames + interpreter, stack.depth - interpreter },
			to);
	else
		add_frames(functions, stack.frames, application ? application : stack.depth, to);

	/* correlate ends a stack with a marker when it is the late launch and not code that ran. */
	if (stack.depth > 1 &&
	    catalog_frame(cat, stack.frames[stack.depth - 1])->flags & FRAME_MARKER)
		buf_add(to, SLICE(", whose launch came late while no CPU ran"));
}
