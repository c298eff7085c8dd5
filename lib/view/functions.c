#include "view/functions.h"

#include "base/number.h"
#include "view/label.h"

const struct code_style code_styles[CODE_KIND_COUNT] = {
	[CODE_THREAD] = { "thread", 215, 16 },	 [CODE_PYTHON] = { "Python", 208, 88 },
	[CODE_RUNTIME] = { "runtime", 178, 58 }, [CODE_JIT] = { "JIT", 264, 78 },
	[CODE_NATIVE] = { "native", 33, 96 },	 [CODE_KERNEL] = { "kernel", 4, 84 },
	[CODE_GPU] = { "GPU", 128, 52 },	 [CODE_RANGE] = { "NVTX", 66, 62 },
	[CODE_MARKER] = { "marker", 40, 6 },	 [CODE_ERROR] = { "error", 332, 100 },
};

static enum code_kind kind_of(uint64_t flags)
{
	/* The first that fits: JIT-compiled Java is JIT code. */
	static const struct {
		uint64_t flags;
		enum code_kind kind;
	} kinds[] = {
		{ FRAME_ERROR, CODE_ERROR },
		{ FRAME_GPU, CODE_GPU },
		{ FRAME_MARKER, CODE_MARKER },
		{ FRAME_RANGE, CODE_RANGE },
		{ FRAME_KERNEL, CODE_KERNEL },
		{ FRAME_PYTHON, CODE_PYTHON },
		{ FRAME_JIT, CODE_JIT },
		{ FRAME_RUBY | FRAME_JVM | FRAME_OTHER_RUNTIME, CODE_RUNTIME },
	};

	for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
		if (flags & kinds[i].flags)
			return kinds[i].kind;
	return CODE_NATIVE;
}

struct functions *functions_new(struct catalog *cat)
{
	struct functions *functions = xcalloc(1, sizeof(*functions));

	functions->cat = cat;
	return functions;
}

void functions_free(struct functions *functions)
{
	if (!functions)
		return;
	vec_fini(&functions->list);
	intern_fini(&functions->function_keys);
	intern_fini(&functions->sites);
	vec_fini(&functions->frame_sites);
	vec_fini(&functions->thread_sites);
	vec_fini(&functions->line_names);
	buf_fini(&functions->scratch);
	free(functions);
}

static function_id add_function(struct functions *functions, struct slice name, enum code_kind kind)
{
	struct function function = { catalog_add_name(functions->cat, name), kind };
	struct function key = { function.name, functions->by_name ? CODE_NATIVE : kind };
	function_id id = intern_add(&functions->function_keys, KEY_OF(key));

	if (id == functions->list.len)
		vec_push(&functions->list, function);
	return id;
}

/* V8 names a function "sort /srv/a.js:3:14". That is where it starts, not the line that ran. */
static name_id file_in_jit_name(struct catalog *cat, struct slice name)
{
	for (int i = 0; i < 2; i++) {
		const char *colon = slice_find_last(name, ':');
		uint64_t number;

		if (!colon || !number_parse(slice_between(colon + 1, slice_end(name)), &number))
			return 0;
		name = slice_between(name.ptr, colon);
	}

	const char *space = slice_search(name, SLICE(" /"))
				    ?: slice_search(name, SLICE(" file:///")) ?: slice_find_last(name, ' ');

	if (!space)
		return 0;
	name = slice_between(space + 1, slice_end(name));
	slice_strip_prefix(&name, SLICE("file://"));
	return catalog_add_name(cat, name);
}

static site_id add_frame_site(struct functions *functions, const struct frame *frame)
{
	/* A bare name, as in folded stacks, is already as its writer wanted it. */
	bool is_bare = frame->symbol && !frame->dso && !frame->address && !frame->file &&
		       !(frame->flags & FRAME_GPU);

	functions->scratch.len = 0;
	label_frame(functions->cat, frame, &(struct label_style){ .raw = is_bare },
		    &functions->scratch);

	struct slice name = buf_slice(&functions->scratch);

	if (frame->flags & FRAME_GPU)
		slice_strip_suffix(&name, SLICE("_[g]"));

	struct site site = { add_function(functions, name, kind_of(frame->flags)), frame->symbol,
			     frame->dso, frame->file, frame->line };

	if (!site.file && (frame->flags & FRAME_JIT))
		site.file = file_in_jit_name(functions->cat, name);
	return intern_add(&functions->sites, KEY_OF(site));
}

site_id functions_frame_site(struct functions *functions, frame_id frame)
{
	site_id *known = vec_at(&functions->frame_sites, frame);

	if (!*known)
		*known = add_frame_site(functions, catalog_frame(functions->cat, frame)) + 1;
	return *known - 1;
}

site_id functions_thread_site(struct functions *functions, name_id comm)
{
	site_id *known = vec_at(&functions->thread_sites, comm);

	if (!*known) {
		functions->scratch.len = 0;
		label_thread(functions->cat, &(struct sample){ .comm = comm },
			     &(struct label_style){ 0 }, &functions->scratch);

		struct site site = { .symbol = comm };

		site.function =
			add_function(functions, buf_slice(&functions->scratch), CODE_THREAD);
		*known = intern_add(&functions->sites, KEY_OF(site)) + 1;
	}
	return *known - 1;
}

void site_describe(const struct functions *functions, const struct site *site, struct buf *to)
{
	struct slice name = functions_name(functions, site->function);
	struct slice file = slice_basename(catalog_name(functions->cat, site->file));

	if (!site->file || !site->line) {
		buf_add(to, name);
		return;
	}
	if (name.len > file.len && slice_starts_with(name, file) && name.ptr[file.len] == ':')
		name = slice_skip(name, file.len + 1);
	buf_add(to, name);
	buf_printf(to, " (%s:%u)", file.ptr, site->line);
}

void site_describe_fully(const struct functions *functions, const struct site *site, struct buf *to)
{
	buf_add(to, functions_name(functions, site->function));
	if (site->file && site->line)
		buf_printf(to, " (%s:%u)", catalog_name(functions->cat, site->file).ptr,
			   site->line);
}

name_id functions_line_name(struct functions *functions, site_id site)
{
	name_id *name = vec_at(&functions->line_names, site);

	if (!*name) {
		functions->scratch.len = 0;
		site_describe(functions, functions_site(functions, site), &functions->scratch);
		*name = catalog_add_name(functions->cat, buf_slice(&functions->scratch));
	}
	return *name;
}

int functions_shade(const struct functions *functions, function_id id)
{
	struct slice name = functions_name(functions, id);
	unsigned sum = 0;

	for (size_t i = 0; i < name.len; i++)
		sum = sum * 31 + (unsigned char)name.ptr[i];
	return (int)(sum % (2 * FUNCTION_SHADES + 1)) - FUNCTION_SHADES;
}
