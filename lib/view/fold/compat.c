#include "view/fold/compat.h"

#include <inttypes.h>

bool compat_is_java(const struct catalog *cat, const struct sample *sample)
{
	return slice_starts_with(catalog_name(cat, sample->comm), SLICE("java"));
}

static bool is_go_method(struct slice name)
{
	const char *open = slice_search(name, SLICE(".("));

	return open && slice_search(slice_between(open + 2, slice_end(name)), SLICE(")."));
}

/* All before the first parenthesis, even one inside a template's arguments. */
static struct slice before_parameters(struct slice name)
{
	if (is_go_method(name))
		return name;
	/* The script drops a frame that starts with one, which is a fault and is not copied. */
	for (size_t i = 1; i < name.len; i++)
		if (name.ptr[i] == '(' &&
		    !slice_starts_with(slice_skip(name, i), SLICE("(anonymous namespace)")))
			return slice_head(name, i);
	return name;
}

static void add_tidied(struct slice name, bool is_java, struct buf *to)
{
	name = before_parameters(name);
	if (is_java && slice_find(name, '/'))
		slice_strip_prefix(&name, SLICE("L"));
	for (size_t i = 0; i < name.len; i++)
		if (name.ptr[i] != '"' && name.ptr[i] != '\'')
			buf_add_byte(to, name.ptr[i]);
}

static void replace_from(struct buf *text, size_t start, char old, char new)
{
	for (size_t i = start; i < text->len; i++)
		if (text->ptr[i] == old)
			text->ptr[i] = new;
}

/* That includes "[vdso]" and "[stack]". */
static bool looks_like_kernel(struct slice path)
{
	return (slice_starts_with(path, SLICE("[")) || slice_ends_with(path, SLICE("vmlinux"))) &&
	       !slice_search(path, SLICE("unknown"));
}

static bool looks_like_jit(struct slice path)
{
	const struct slice start = SLICE("/tmp/perf-");
	const char *found = slice_search(path, start);

	if (!found)
		return false;

	const char *digits = found + start.len;
	size_t count = strspn(digits, "0123456789");

	return count && !strncmp(digits + count, ".map", strlen(".map"));
}

static struct slice mark_of(const struct frame *frame, struct slice path,
			    const struct label_style *style)
{
	if (frame->flags & FRAME_GPU)
		return SLICE("_[g]");
	if (style->mark_inline && (frame->flags & FRAME_INLINED))
		return SLICE("_[i]");
	/* perf prints no path for an inlined frame. */
	if (frame->flags & FRAME_INLINED)
		return SLICE("");
	if (style->mark_kernel && looks_like_kernel(path))
		return SLICE("_[k]");
	return style->mark_jit && looks_like_jit(path) ? SLICE("_[j]") : SLICE("");
}

/* Where perf has no source line it prints "libc.so.6[2724a]", and the script drops all "[...]". */
static void add_source_line(const struct catalog *cat, const struct frame *frame, struct slice path,
			    struct buf *to)
{
	struct slice binary = slice_basename(path);

	if (frame->file)
		buf_printf(to, ":%s:%" PRIu32, catalog_name(cat, frame->file).ptr, frame->line);
	else if (binary.len && binary.ptr[0] != '[')
		buf_printf(to, ":%.*s", SLICE_ARGS(binary));
}

void compat_frame(const struct catalog *cat, const struct frame *frame,
		  const struct namer_options *options, bool is_java, struct buf *to)
{
	const struct label_style *style = &options->style;
	struct slice path = catalog_name(cat, catalog_dso(cat, frame->dso)->path);
	struct slice mark = mark_of(frame, path, style);
	SCOPED(buf) name = { 0 };

	if (frame->symbol)
		buf_add(&name, catalog_name(cat, frame->symbol));
	else
		label_unknown(cat, frame, style->addresses, &name);

	size_t start = to->len;

	add_tidied(buf_slice(&name), is_java, to);
	if (!slice_search(slice_skip(buf_slice(to), start), mark))
		buf_add(to, mark);
	if (style->lines && !options->finds_inlined)
		add_source_line(cat, frame, path, to);
	else if (style->lines && frame->file)
		buf_printf(to, ":%s:%" PRIu32, slice_basename(catalog_name(cat, frame->file)).ptr,
			   frame->line);
	replace_from(to, start, ';', ':');
	replace_from(to, start, '\n', ' ');
}

void compat_thread(const struct catalog *cat, const struct sample *sample,
		   const struct label_style *style, struct buf *to)
{
	struct sample shown = *sample;
	struct label_style raw = *style;
	size_t start = to->len;

	/* To Perl a tid of 0 is no tid, so "0/0" is read as a lone id. */
	if (!sample->tid && sample->pid != UNKNOWN) {
		shown.tid = sample->pid;
		shown.pid = UNKNOWN;
	}
	raw.raw = true;
	label_thread(cat, &shown, &raw, to);
	replace_from(to, start, ' ', '_');
}

bool compat_drops_frame(const struct catalog *cat, const struct frame *frame)
{
	if (frame->flags & FRAME_MARKER)
		return slice_equal(catalog_name(cat, frame->symbol), SLICE(MARKER_TRUNCATED));
	return (frame->flags & FRAME_AS_WRITTEN) && !frame->symbol;
}

bool compat_marks_unended(const struct catalog *cat, const struct record *rec)
{
	return rec->kind == RECORD_LABEL &&
	       slice_equal(catalog_name(cat, rec->label.key), SLICE("unended"));
}

uint64_t compat_weight(const struct sample *sample)
{
	return sample->time_ns == UNKNOWN || !sample->weight ? sample->count : sample->weight;
}
