#include "view/fold/namer.h"

#include "view/fold/compat.h"

struct thread_key {
	int64_t pid, tid;
	uint64_t comm;
};

struct thread {
	label_id label;
	bool has_label, is_java;
};

/* The labels that a frame is shown as: nearly always one. */
struct shown {
	uint32_t first, count; /* in namer->pool */
	bool is_named, ends_stack;
	bool is_plain; /* it is named, has one label and ends no stack */
};

struct namer {
	struct catalog *cat;
	const struct namer_options *options;
	struct intern labels;
	struct buf text;

	struct intern thread_keys;
	VEC(struct thread) threads;
	struct thread_key last_key;
	uint32_t last_thread;

	VEC(struct shown) shown[2]; /* by is_java, then frame_id */
	VEC(label_id) pool, line;
};

struct namer *namer_new(struct catalog *cat, const struct namer_options *options)
{
	struct namer *namer = xcalloc(1, sizeof(*namer));

	namer->cat = cat;
	namer->options = options;
	return namer;
}

void namer_free(struct namer *namer)
{
	if (!namer)
		return;
	intern_fini(&namer->labels);
	buf_fini(&namer->text);
	intern_fini(&namer->thread_keys);
	vec_fini(&namer->threads);
	vec_fini(&namer->shown[false]);
	vec_fini(&namer->shown[true]);
	vec_fini(&namer->pool);
	vec_fini(&namer->line);
	free(namer);
}

const struct intern *namer_labels(const struct namer *namer)
{
	return &namer->labels;
}

static struct thread name_thread(struct namer *namer, const struct sample *sample)
{
	const struct namer_options *options = namer->options;

	namer->text.len = 0;
	if (options->compat)
		compat_thread(namer->cat, sample, &options->style, &namer->text);
	else
		label_thread(namer->cat, sample, &options->style, &namer->text);
	return (struct thread){ .label = intern_add(&namer->labels, buf_slice(&namer->text)),
				.has_label = namer->text.len,
				.is_java = options->compat && compat_is_java(namer->cat, sample) };
}

uint32_t namer_thread(struct namer *namer, const struct sample *sample)
{
	const struct label_style *style = &namer->options->style;
	bool shows_tid = style->tid || (style->pid && namer->options->compat);
	struct thread_key key = { .pid = style->pid || style->tid ? sample->pid : 0,
				  .tid = shows_tid ? sample->tid : 0,
				  .comm = sample->comm };

	if (namer->threads.len && !memcmp(&key, &namer->last_key, sizeof(key)))
		return namer->last_thread;
	namer->last_key = key;
	namer->last_thread = intern_add(&namer->thread_keys, KEY_OF(key));
	if (namer->last_thread == namer->threads.len)
		vec_push(&namer->threads, name_thread(namer, sample));
	return namer->last_thread;
}

static void add_label(struct namer *namer, const struct frame *frame,
		      const struct namer_options *options, bool is_java)
{
	namer->text.len = 0;
	if (options->compat)
		compat_frame(namer->cat, frame, options, is_java, &namer->text);
	else
		label_frame(namer->cat, frame, &options->style, &namer->text);
	vec_push(&namer->pool, intern_add(&namer->labels, buf_slice(&namer->text)));
}

/*
 * perf-map-agent names JVM code "caller->inlined->inlined". The Perl script splits at any "->",
 * which breaks C++'s "operator->" and Rust's "fn() -> u8".
 */
static const char *find_arrow(const struct namer *namer, const struct frame *frame,
			      struct slice symbol)
{
	const char *arrow = slice_search(symbol, SLICE("->"));

	if (!arrow || arrow == symbol.ptr)
		return NULL;
	if (namer->options->compat)
		return arrow;

	bool splits = !namer->options->style.raw && (frame->flags & FRAME_JIT) &&
		      arrow[-1] != ' ' &&
		      !slice_ends_with(slice_between(symbol.ptr, arrow), SLICE("operator")) &&
		      arrow + 2 < slice_end(symbol);

	return splits ? arrow : NULL;
}

static void add_labels(struct namer *namer, struct frame frame, bool is_java)
{
	struct namer_options options = *namer->options;
	struct slice rest = catalog_name(namer->cat, frame.symbol);
	const char *arrow;

	while ((arrow = find_arrow(namer, &frame, rest))) {
		frame.symbol = catalog_add_name(namer->cat, slice_between(rest.ptr, arrow));
		add_label(namer, &frame, &options, is_java);
		rest = slice_between(arrow + 2, slice_end(rest));
		if (!rest.len || namer->options->hide_inlined)
			return;
		frame.flags |= FRAME_INLINED;
		options.style.mark_inline = true;
	}
	frame.symbol = catalog_add_name(namer->cat, rest);
	add_label(namer, &frame, &options, is_java);
}

/* --skip-after takes a function as perf prints it, or as it is shown without marks. */
static bool ends_stack(struct namer *namer, const struct frame *frame)
{
	if (!namer->options->skip_after.len)
		return false;
	namer->text.len = 0;
	label_frame(namer->cat, frame, &(struct label_style){ 0 }, &namer->text);
	vec_for_each(&namer->options->skip_after, name)
		if (slice_equal(slice_of(*name), catalog_name(namer->cat, frame->symbol)) ||
		    slice_equal(slice_of(*name), buf_slice(&namer->text)))
			return true;
	return false;
}

static struct shown name_frame(struct namer *namer, frame_id id, bool is_java)
{
	const struct frame *frame = catalog_frame(namer->cat, id);
	size_t first = namer->pool.len;

	if ((!namer->options->hide_inlined || !(frame->flags & FRAME_INLINED)) &&
	    !(namer->options->compat && compat_drops_frame(namer->cat, frame)))
		add_labels(namer, *frame, is_java);
	return (struct shown){ .first = (uint32_t)first,
			       .count = (uint32_t)(namer->pool.len - first),
			       .is_named = true,
			       .ends_stack = ends_stack(namer, frame) };
}

/* Adds the labels of the frames from number @at on, while they are plain. Returns the next. */
static size_t add_plain_frames(struct namer *namer, bool is_java, struct stack stack, size_t at)
{
	const struct shown *shown = namer->shown[is_java].items;
	const label_id *pool = namer->pool.items;
	size_t known = namer->shown[is_java].len, len = namer->line.len;

	vec_reserve(&namer->line, len + stack.depth - at);

	label_id *line = namer->line.items;

	for (; at < stack.depth && stack.frames[at] < known && shown[stack.frames[at]].is_plain;
	     at++)
		line[len++] = pool[shown[stack.frames[at]].first];
	namer->line.len = len;
	return at;
}

struct slice namer_line(struct namer *namer, uint32_t thread_number, stack_id id)
{
	struct thread thread = namer->threads.items[thread_number];
	struct stack stack = catalog_stack(namer->cat, id);

	namer->line.len = 0;
	if (thread.has_label)
		vec_push(&namer->line, thread.label);
	for (size_t i = 0; (i = add_plain_frames(namer, thread.is_java, stack, i)) < stack.depth;
	     i++) {
		struct shown *shown = vec_at(&namer->shown[thread.is_java], stack.frames[i]);

		if (unlikely(!shown->is_named))
			*shown = name_frame(namer, stack.frames[i], thread.is_java);
		shown->is_plain = shown->count == 1 && !shown->ends_stack;
		if (unlikely(shown->ends_stack))
			namer->line.len = 0;
		for (uint32_t n = 0; n < shown->count; n++)
			vec_push(&namer->line, namer->pool.items[shown->first + n]);
	}
	if (!namer->line.len)
		vec_push(&namer->line, intern_add(&namer->labels, SLICE("[unknown]")));
	return (struct slice){ (const char *)namer->line.items,
			       namer->line.len * sizeof(label_id) };
}
