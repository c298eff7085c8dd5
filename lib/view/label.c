#include "view/label.h"

#include <inttypes.h>

#include "stream/jit_name.h"
#include "stream/stripped_name.h"
#include "view/fold/tidy.h"

/* These names are prose or a script's own, where a parenthesis starts no parameter list. */
#define FRAME_NOT_COMPILED \
	(FRAME_PYTHON | FRAME_RUBY | FRAME_RANGE | FRAME_MARKER | FRAME_ERROR | FRAME_AS_WRITTEN)

/* Appends @name without the bytes that would break a folded line or, unless @raw, a terminal. */
static void add_name(struct buf *to, struct slice name, bool raw)
{
	for (size_t i = 0; i < name.len; i++) {
		unsigned char byte = (unsigned char)name.ptr[i];

		if (byte == '\n' || (!raw && (byte < ' ' || byte == 0x7f)))
			buf_printf(to, "\\x%02x", byte);
		else
			buf_add_byte(to, (char)(byte == ';' ? ':' : byte));
	}
}

void label_unknown(const struct catalog *cat, const struct frame *frame, bool with_address,
		   struct buf *to)
{
	struct slice binary = slice_basename(catalog_name(cat, catalog_dso(cat, frame->dso)->path));

	buf_add_byte(to, '[');
	buf_add(to, binary.len ? binary : SLICE("unknown"));
	if (with_address)
		buf_printf(to, " <%" PRIx64 ">", frame->address);
	buf_add_byte(to, ']');
}

static void add_symbol(const struct catalog *cat, const struct frame *frame,
		       const struct label_style *style, struct buf *to)
{
	struct slice symbol = catalog_name(cat, frame->symbol);

	if (slice_equal(symbol, SLICE(" "))) /* perf's text for a symbol with no name */
		symbol.len = 0;
	/* The raw names are perf's, and an address says more than a function's start. */
	if ((style->raw || style->addresses) && frame_has_stripped_name(cat, frame))
		symbol.len = 0;
	if (!symbol.len && style->raw && !style->addresses)
		buf_add(to, SLICE("[unknown]"));
	else if (!symbol.len && (frame->flags & FRAME_JIT) && !style->addresses)
		buf_add(to, SLICE(JIT_UNNAMED)); /* its binary is named for a pid */
	else if (!symbol.len)
		label_unknown(cat, frame, style->addresses, to);
	else if (style->raw || (frame->flags & FRAME_NOT_COMPILED))
		buf_add(to, symbol);
	else if (!(frame->flags & FRAME_JIT) || !jit_name_show(symbol, to))
		tidy_symbol(symbol, to);
}

static void add_line(const struct frame *frame, struct buf *to)
{
	if (frame->line)
		buf_printf(to, ":%" PRIu32, frame->line);
}

/* A script's function means little without its file. The raw forms are py-spy's and rbspy's. */
static void add_script_function(const struct catalog *cat, const struct frame *frame,
				const struct label_style *style, struct buf *to)
{
	struct slice file = catalog_name(cat, frame->file);
	bool is_python = frame->flags & FRAME_PYTHON;

	if (style->raw) {
		add_symbol(cat, frame, style, to);
		buf_add(to, is_python ? SLICE(" (") : SLICE(" - "));
		buf_add(to, file);
		add_line(frame, to);
		buf_add(to, is_python ? SLICE(")") : SLICE(""));
		return;
	}
	buf_add(to, slice_basename(file));
	buf_add_byte(to, ':');
	add_symbol(cat, frame, style, to);
	if (style->lines)
		add_line(frame, to);
}

static void add_function(const struct catalog *cat, const struct frame *frame,
			 const struct label_style *style, struct buf *to)
{
	add_symbol(cat, frame, style, to);
	if (!style->lines || !frame->file)
		return;
	buf_add_byte(to, ':');
	buf_add(to, slice_basename(catalog_name(cat, frame->file)));
	add_line(frame, to);
}

static struct slice mark_of(const struct frame *frame, const struct label_style *style)
{
	if (frame->flags & FRAME_GPU)
		return SLICE("_[g]");
	if (style->mark_inline && (frame->flags & FRAME_INLINED))
		return SLICE("_[i]");
	if (style->mark_kernel && (frame->flags & FRAME_KERNEL))
		return SLICE("_[k]");
	if (style->mark_jit && (frame->flags & FRAME_JIT))
		return SLICE("_[j]");
	return SLICE("");
}

void label_frame(const struct catalog *cat, const struct frame *frame,
		 const struct label_style *style, struct buf *to)
{
	SCOPED(buf) name = { 0 };
	struct slice mark = mark_of(frame, style);

	if (frame->file && (frame->flags & (FRAME_PYTHON | FRAME_RUBY)))
		add_script_function(cat, frame, style, &name);
	else
		add_function(cat, frame, style, &name);
	add_name(to, buf_slice(&name), style->raw);
	/* Some JIT agents mark their own symbols. */
	if (!slice_ends_with(buf_slice(&name), mark))
		buf_add(to, mark);
}

static void add_id(struct buf *to, char separator, int64_t id)
{
	if (id == UNKNOWN)
		buf_printf(to, "%c?", separator);
	else
		buf_printf(to, "%c%" PRId64, separator, id);
}

void label_thread(const struct catalog *cat, const struct sample *sample,
		  const struct label_style *style, struct buf *to)
{
	size_t start = to->len;

	add_name(to, catalog_name(cat, sample->comm), style->raw);
	for (size_t i = start; !style->raw && i < to->len; i++)
		if (to->ptr[i] == ' ')
			to->ptr[i] = '_';
	if (style->pid || style->tid)
		add_id(to, '-', sample->pid);
	if (style->tid)
		add_id(to, '/', sample->tid);
}
