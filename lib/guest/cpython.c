#include "guest/cpython.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "guest/cpython_layout.h"
#include "guest/hash.h"
#include "guest/linetable.h"
#include "guest/modules.h"
#include "guest/utf8.h"

/* The field of @type at @offset in one of CPython's structures, or 0 if @guard refuses it. */
#define FIELD(type, object, offset) \
	(*(type const *)readable(guard, (uintptr_t)(object) + (offset), sizeof(type)))
#define POINTER(object, offset) FIELD(const char *, object, offset)

#define PREFETCHED_FRAMES 128

/* The walk's parts are inlined, so that without a guard nothing is left of its checks. */
#define WALK_PART __attribute__((always_inline)) static inline

static struct {
	struct cpython_layout layout; /* its minor is 0 unless frames can be read */
	const char *(*this_thread)(void);
	int (*is_finalizing)(void);
	const char *code_type;
	uintptr_t eval_start, eval_end;
} python;

WALK_PART const void *readable(struct guard *guard, uintptr_t address, size_t size)
{
	static const uint64_t zero;

	return !guard || guard_allows(guard, address, size) ? (const void *)address : &zero;
}

static bool find_symbols(void)
{
	void *eval = dlsym(RTLD_DEFAULT, "_PyEval_EvalFrameDefault");
	const ElfW(Sym) *symbol = NULL;
	Dl_info info;

	python.this_thread = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
	python.code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
	python.is_finalizing = dlsym(RTLD_DEFAULT, "Py_IsFinalizing");
	if (!python.is_finalizing)
		python.is_finalizing = dlsym(RTLD_DEFAULT, "_Py_IsFinalizing");
	if (!eval || !dladdr1(eval, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
		return false;
	python.eval_start = (uintptr_t)eval;
	python.eval_end = python.eval_start + symbol->st_size;
	return python.this_thread && python.code_type && python.is_finalizing;
}

static const struct cpython_layout *find_layout(const char *version)
{
	long minor = strncmp(version, "3.", 2) == 0 ? strtol(version + 2, NULL, 10) : 0;
	const struct cpython_layout *layout = cpython_layout(minor);
	struct guard *guard = NULL;

	if (!layout || !find_symbols())
		return NULL;
	/* Builds that are free-threaded or trace references have larger objects. */
	return FIELD(int64_t, python.code_type, TYPE_BASIC_SIZE) == layout->code.size ? layout
										      : NULL;
}

const char *cpython_init(void)
{
	static char problem[160];
	const char *(*get_version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
	const struct cpython_layout *layout;
	const char *version;

	if (!get_version)
		return NULL;
	version = get_version();
	layout = find_layout(version);
	if (layout) {
		python.layout = *layout;
		return NULL;
	}
	snprintf(problem, sizeof(problem),
		 "Python %.*s%s is not one of the standard builds of CPython 3.%d to 3.%d",
		 (int)strcspn(version, " "), version,
		 strstr(version, "free-threading") ? " (free-threaded)" : "", CPYTHON_OLDEST_MINOR,
		 CPYTHON_NEWEST_MINOR);
	return problem;
}

uintptr_t cpython_address(void)
{
	return python.layout.minor ? python.eval_start : 0;
}

static struct wide_text text_of(struct guard *guard, const char *str)
{
	uint32_t state = FIELD(uint32_t, str, STR_STATE);
	struct wide_text text = { .length = FIELD(uint32_t, str, OBJECT_LENGTH),
				  .width = state >> 2 & 7 };

	if (!(state & STR_IS_COMPACT))
		text.characters = POINTER(str, python.layout.str.compact_size);
	else if (state & STR_IS_ASCII)
		text.characters = str + python.layout.str.ascii_size;
	else
		text.characters = str + python.layout.str.compact_size;
	if ((text.width != 1 && text.width != 2 && text.width != 4) ||
	    (guard && !guard_allows(guard, (uintptr_t)text.characters, text.length * text.width)))
		text.length = 0;
	return text;
}

static struct linetable linetable_of(struct guard *guard, const char *code)
{
	const char *bytes = POINTER(code, python.layout.code.lines);
	struct linetable table = {
		.bytes = (const uint8_t *)bytes + BYTES_DATA,
		.size = FIELD(size_t, bytes, OBJECT_LENGTH),
		.first_line = FIELD(int, code, python.layout.code.first_line),
	};

	if (guard && !guard_allows(guard, (uintptr_t)table.bytes, table.size))
		table.size = 0;
	return table;
}

static uint64_t hash_str(struct guard *guard, const char *str, uint64_t seed)
{
	struct wide_text text = text_of(guard, str);

	return XXH3_64bits_withSeed(text.characters, text.length * text.width, seed);
}

/*
 * Code that is freed leaves its address, and often those of its names, to the next that is made.
 * From 3.12 code objects are numbered. Before that only their contents tell them apart.
 */
WALK_PART uint64_t stamp_of(struct guard *guard, const char *code)
{
	const struct cpython_layout *layout = &python.layout;
	uint64_t stamp = layout->code.version ? FIELD(uint32_t, code, layout->code.version) : 0;
	struct linetable lines;

	if (stamp)
		return stamp;
	lines = linetable_of(guard, code);
	stamp = XXH3_64bits(lines.bytes, lines.size) + (uint64_t)lines.first_line;
	stamp = hash_str(guard, POINTER(code, layout->code.name), stamp);
	return hash_str(guard, POINTER(code, layout->code.file), stamp);
}

/* The byte offset of the instruction that @frame is running, or -1 if it has yet to start. */
WALK_PART int64_t position_of(struct guard *guard, const char *frame, const char *code)
{
	const struct cpython_layout *layout = &python.layout;
	int64_t offset;

	if (layout->minor <= 10) {
		offset = FIELD(int, frame, layout->frame.position);
		return offset < 0 ? 0 : layout->minor == 9 ? offset : 2 * offset;
	}
	offset = POINTER(frame, layout->frame.position) - (code + layout->code.size);
	/* As _PyFrame_IsIncomplete(), which also hides the shim that returns from __init__(). */
	if (FIELD(uint8_t, frame, layout->frame.owner) != FRAME_OWNED_BY_GENERATOR &&
	    offset < 2 * (int64_t)FIELD(int, code, layout->code.first_traceable))
		return -1;
	return offset < 0 ? 0 : offset;
}

WALK_PART void add_site(struct python_stack *stack, struct guard *guard, const char *frame)
{
	uintptr_t reference = FIELD(uintptr_t, frame, python.layout.frame.code);
	const char *code = (const char *)(reference & ~(uintptr_t)REFERENCE_TAGS);
	struct python_site *site = &stack->sites[stack->depth];
	int64_t offset;

	if (!code || POINTER(code, OBJECT_TYPE) != python.code_type) {
		stack->is_changing = true;
		return;
	}
	offset = position_of(guard, frame, code);
	if (offset < 0)
		return;
	if (stack->depth == MAX_PYTHON_DEPTH) {
		stack->truncated = true;
		return;
	}
	*site = (struct python_site){
		.code = code,
		.stamp = stack->depth && site[-1].code == code ? site[-1].stamp
							       : stamp_of(guard, code),
		.offset = (uint32_t)offset,
	};
	stack->anchors[stack->depth++] = UINTPTR_MAX;
}

/* A stale chain can be a circle, which comes back to the frame that was kept at a power of two. */
struct chain {
	const char *kept;
	size_t links;
};

WALK_PART bool may_follow(struct python_stack *stack, struct guard *guard, struct chain *chain,
			  const char *frame)
{
	if (!guard || !frame)
		return frame;
	guard->has_refused |= frame == chain->kept;
	chain->links++;
	if (!(chain->links & (chain->links - 1)))
		chain->kept = frame;
	return !guard->has_refused && !stack->truncated;
}

/* The sites from @first on are run by one call of the interpreter, whose frame holds @anchor. */
static void end_call(struct python_stack *stack, size_t first, const char *anchor)
{
	if (first < stack->depth)
		stack->sites[stack->depth - 1].is_entry = true;
	for (size_t i = first; anchor && i < stack->depth; i++)
		stack->anchors[i] = (uintptr_t)anchor;
}

/* Up to 3.10 each frame has a call of its own. 3.11 marks the first frame of each call. */
WALK_PART void walk_cframes(struct python_stack *stack, struct guard *guard, const char *frame,
			    const char *cframe)
{
	const struct cpython_layout *layout = &python.layout;
	size_t first = 0;

	for (struct chain chain = { 0 }; may_follow(stack, guard, &chain, frame);) {
		const char *previous = POINTER(frame, layout->frame.previous), *outer;

		add_site(stack, guard, frame);
		if (!layout->frame.is_entry || FIELD(uint8_t, frame, layout->frame.is_entry)) {
			/* The outermost is part of the thread's state, and not on the stack. */
			outer = cframe ? POINTER(cframe, layout->cframe.previous) : NULL;
			end_call(stack, first, outer ? cframe : NULL);
			first = stack->depth;
			cframe = outer;
			if (guard && layout->frame.is_entry)
				stack->is_changing |=
					POINTER(outer, layout->cframe.frame) != previous;
		}
		frame = previous;
	}
	/* Each call has had its frames, and each frame its call. */
	if (guard && layout->thread.cframe && !stack->truncated)
		stack->is_changing |= first != stack->depth || !cframe ||
				      POINTER(cframe, layout->cframe.previous);
}

/* From 3.12 each call puts a frame of its own, which is on the C stack, into the chain. */
WALK_PART void walk_shims(struct python_stack *stack, struct guard *guard, const char *frame)
{
	const struct cpython_layout *layout = &python.layout;
	size_t first = 0;

	for (struct chain chain = { 0 }; may_follow(stack, guard, &chain, frame);) {
		if (FIELD(uint8_t, frame, layout->frame.owner) < FRAME_OWNED_BY_NATIVE_CODE) {
			add_site(stack, guard, frame);
		} else {
			end_call(stack, first, frame);
			first = stack->depth;
		}
		frame = POINTER(frame, layout->frame.previous);
	}
	stack->is_changing |= first != stack->depth && !stack->truncated;
}

/* The calling thread's, or NULL. */
WALK_PART const char *innermost_frame(struct guard *guard, const char **cframe)
{
	const struct cpython_layout *layout = &python.layout;
	/* Finalization frees the state of daemon threads while they run. */
	const char *thread = layout->minor && !python.is_finalizing() ? python.this_thread() : NULL;

	*cframe = thread && layout->thread.cframe ? POINTER(thread, layout->thread.cframe) : NULL;
	if (thread && layout->thread.frame)
		return POINTER(thread, layout->thread.frame);
	return *cframe ? POINTER(*cframe, layout->cframe.frame) : NULL;
}

bool cpython_is_running(void)
{
	const char *cframe;

	return innermost_frame(NULL, &cframe);
}

WALK_PART void walk(struct python_stack *stack, struct guard *guard)
{
	const char *cframe, *frame = innermost_frame(guard, &cframe);

	stack->depth = 0;
	stack->truncated = stack->is_changing = false;
	if (python.layout.minor >= 12)
		walk_shims(stack, guard, frame);
	else if (frame || cframe)
		walk_cframes(stack, guard, frame, cframe);
}

void cpython_walk(struct python_stack *stack)
{
	walk(stack, NULL);
}

/* Each link would wait for the last, so the frames that the last list had are loaded at once. */
size_t cpython_list_frames(uint64_t *words, size_t max_frames)
{
	static const char *last_frames[PREFETCHED_FRAMES];
	static size_t last_depth;
	const struct cpython_layout layout = python.layout;
	struct guard *guard = NULL;
	const char *cframe, *frame = innermost_frame(guard, &cframe);
	size_t depth = 0;

	if (!frame)
		return 0;
	for (size_t i = 0; i < last_depth && i < PREFETCHED_FRAMES; i++) {
		__builtin_prefetch(last_frames[i] + layout.frame.previous);
		__builtin_prefetch(last_frames[i] + layout.frame.position);
	}
	for (; frame && depth < max_frames; frame = POINTER(frame, layout.frame.previous)) {
		last_frames[depth++ % PREFETCHED_FRAMES] = frame;
		*words++ =
			FIELD(uintptr_t, frame, layout.frame.code) +
			(layout.frame.is_entry ? FIELD(uint8_t, frame, layout.frame.is_entry) : 0);
		*words++ = layout.minor <= 10 ? FIELD(uint32_t, frame, layout.frame.position)
					      : FIELD(uintptr_t, frame, layout.frame.position);
	}
	last_depth = depth;
	return 2 * depth;
}

/* No GIL is needed to store one pointer. The type has no subtypes, and nothing tests this field. */
void cpython_replace_code_destructor(cpython_destructor *replacement, cpython_destructor **original)
{
	cpython_destructor **field = (void *)((uintptr_t)python.code_type + TYPE_DESTRUCTOR);

	if (!python.layout.minor)
		return;
	*original = *field;
	__atomic_store_n(field, replacement, __ATOMIC_RELEASE);
}

void cpython_walk_at_signal(struct python_stack *stack, struct guard *guard)
{
	guard->has_refused = false;
	walk(stack, guard);
	if (guard->has_refused) {
		stack->depth = 0;
		stack->is_changing = true;
	}
}

static size_t frame_size(const struct trace *trace, size_t index)
{
	return trace->cfas[index] - trace_sp(trace, index);
}

static bool is_in_eval(uintptr_t ip)
{
	return ip > python.eval_start && ip <= python.eval_end;
}

/*
 * 3.9 keeps nothing on the C stack, so its frames are paired in order with the native frames of
 * _PyEval_EvalFrameDefault(). Optimised builds move that function's rare paths, such as `a @= b`,
 * outside its symbol. When frames are missing, those are known by the size of their frame. One too
 * many is the innermost, which has not yet linked its frame or has just unlinked it.
 */
void cpython_anchor(struct python_stack *stack, const struct trace *trace)
{
	size_t found = 0, eval_size = 0, missing, extra, next = 0;
	struct module interpreter;

	if (python.layout.minor != 9 || !stack->depth ||
	    !modules_find(python.eval_start, &interpreter))
		return;
	for (size_t i = 0; i < trace->depth; i++) {
		if (is_in_eval(trace->ips[i])) {
			eval_size = frame_size(trace, i);
			found++;
		}
	}
	missing = found < stack->depth && !trace->truncated ? stack->depth - found : 0;
	extra = found == stack->depth + 1 && !stack->truncated;
	for (size_t i = 0; i < trace->depth && next < stack->depth; i++) {
		if (!is_in_eval(trace->ips[i])) {
			if (!missing || frame_size(trace, i) != eval_size ||
			    !module_holds(&interpreter, trace->ips[i]))
				continue;
			missing--;
		} else if (extra) {
			extra--;
			continue;
		}
		stack->anchors[next++] = trace->cfas[i] - 1;
	}
}

void cpython_describe_at_signal(const struct python_site *site, struct guard *guard,
				struct python_source *source)
{
	const struct cpython_layout *layout = &python.layout;

	utf8_encode(text_of(guard, POINTER(site->code, layout->code.name)), source->function,
		    sizeof(source->function));
	utf8_encode(text_of(guard, POINTER(site->code, layout->code.file)), source->file,
		    sizeof(source->file));
	source->line = linetable_find(linetable_of(guard, site->code), layout->minor, site->offset);
}

void cpython_describe(const struct python_site *site, struct python_source *source)
{
	cpython_describe_at_signal(site, NULL, source);
}

bool cpython_qualifies_names(void)
{
	return python.layout.minor >= 11;
}
