#include "guest/cpython.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "guest/cpython_layout.h"
#include "guest/hash.h"
#include "guest/journal.h"
#include "guest/linetable.h"
#include "guest/modules.h"
#include "guest/utf8.h"

/* The field of @type at @offset in one of CPython's structures. */
#define FIELD(type, object, offset) (*(type const *)(const void *)((object) + (offset)))
#define POINTER(object, offset) FIELD(const char *, object, offset)

static struct {
	struct cpython_layout layout; /* its minor is 0 unless frames can be read */
	const char *(*this_thread)(void);
	int (*is_finalizing)(void);
	const char *code_type;
	uintptr_t eval_start, eval_end;
} python;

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

	if (!layout || !find_symbols())
		return NULL;
	/* Builds that are free-threaded or trace references have larger objects. */
	return FIELD(int64_t, python.code_type, TYPE_BASIC_SIZE) == layout->code.size ? layout
										      : NULL;
}

void cpython_init(void)
{
	const char *(*get_version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
	const struct cpython_layout *layout;
	const char *version;

	if (!get_version)
		return;
	version = get_version();
	layout = find_layout(version);
	if (layout)
		python.layout = *layout;
	else
		journal_note(
			"launch stacks have native frames only: Python %.*s%s is not one of the "
			"standard builds of CPython 3.%d to 3.%d",
			(int)strcspn(version, " "), version,
			strstr(version, "free-threading") ? " (free-threaded)" : "",
			CPYTHON_OLDEST_MINOR, CPYTHON_NEWEST_MINOR);
}

uintptr_t cpython_address(void)
{
	return python.layout.minor ? python.eval_start : 0;
}

static struct wide_text text_of(const char *str)
{
	uint32_t state = FIELD(uint32_t, str, STR_STATE);
	struct wide_text text = { .length = FIELD(size_t, str, OBJECT_LENGTH),
				  .width = state >> 2 & 7 };

	if (!(state & STR_IS_COMPACT))
		text.characters = POINTER(str, python.layout.str.compact_size);
	else if (state & STR_IS_ASCII)
		text.characters = str + python.layout.str.ascii_size;
	else
		text.characters = str + python.layout.str.compact_size;
	return text;
}

static struct linetable linetable_of(const char *code)
{
	const char *bytes = POINTER(code, python.layout.code.lines);

	return (struct linetable){
		.bytes = (const uint8_t *)bytes + BYTES_DATA,
		.size = FIELD(size_t, bytes, OBJECT_LENGTH),
		.first_line = FIELD(int, code, python.layout.code.first_line),
	};
}

static uint64_t hash_str(const char *str, uint64_t seed)
{
	struct wide_text text = text_of(str);

	return XXH3_64bits_withSeed(text.characters, text.length * text.width, seed);
}

/*
 * Code that is freed leaves its address, and often those of its names, to the next that is made.
 * From 3.12 code objects are numbered. Before that only their contents tell them apart.
 */
static uint64_t stamp_of(const char *code)
{
	const struct cpython_layout *layout = &python.layout;
	uint64_t stamp = layout->code.version ? FIELD(uint32_t, code, layout->code.version) : 0;
	struct linetable lines;

	if (stamp)
		return stamp;
	lines = linetable_of(code);
	stamp = XXH3_64bits(lines.bytes, lines.size) + (uint64_t)lines.first_line;
	stamp = hash_str(POINTER(code, layout->code.name), stamp);
	return hash_str(POINTER(code, layout->code.file), stamp);
}

/* The byte offset of the instruction that @frame is running, or -1 if it has yet to start. */
static int64_t position_of(const char *frame, const char *code)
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

static void add_site(struct python_stack *stack, const char *frame)
{
	uintptr_t reference = FIELD(uintptr_t, frame, python.layout.frame.code);
	const char *code = (const char *)(reference & ~(uintptr_t)REFERENCE_TAGS);
	int64_t offset;

	if (!code || POINTER(code, OBJECT_TYPE) != python.code_type)
		return;
	offset = position_of(frame, code);
	if (offset < 0)
		return;
	if (stack->depth == MAX_PYTHON_DEPTH) {
		stack->truncated = true;
		return;
	}
	stack->anchors[stack->depth] = UINTPTR_MAX;
	stack->sites[stack->depth++] =
		(struct python_site){ code, stamp_of(code), (uint32_t)offset, false };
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
static void walk_cframes(struct python_stack *stack, const char *frame, const char *cframe)
{
	const struct cpython_layout *layout = &python.layout;
	size_t first = 0;

	for (; frame; frame = POINTER(frame, layout->frame.previous)) {
		const char *outer;

		add_site(stack, frame);
		if (layout->frame.is_entry && !FIELD(bool, frame, layout->frame.is_entry))
			continue;
		/* The outermost is part of the thread's state, and not on the stack. */
		outer = cframe ? POINTER(cframe, layout->cframe.previous) : NULL;
		end_call(stack, first, outer ? cframe : NULL);
		first = stack->depth;
		cframe = outer;
	}
}

/* From 3.12 each call puts a frame of its own, which is on the C stack, into the chain. */
static void walk_shims(struct python_stack *stack, const char *frame)
{
	const struct cpython_layout *layout = &python.layout;
	size_t first = 0;

	for (; frame; frame = POINTER(frame, layout->frame.previous)) {
		if (FIELD(uint8_t, frame, layout->frame.owner) < FRAME_OWNED_BY_NATIVE_CODE) {
			add_site(stack, frame);
			continue;
		}
		end_call(stack, first, frame);
		first = stack->depth;
	}
}

void cpython_walk(struct python_stack *stack)
{
	const struct cpython_layout *layout = &python.layout;
	const char *thread, *cframe, *frame;

	stack->depth = 0;
	stack->truncated = false;
	/* Finalization frees the state of daemon threads while they run. */
	if (!layout->minor || python.is_finalizing())
		return;
	thread = python.this_thread();
	if (!thread)
		return;
	cframe = layout->thread.cframe ? POINTER(thread, layout->thread.cframe) : NULL;
	if (layout->thread.frame)
		frame = POINTER(thread, layout->thread.frame);
	else
		frame = cframe ? POINTER(cframe, layout->cframe.frame) : NULL;
	if (layout->minor >= 12)
		walk_shims(stack, frame);
	else
		walk_cframes(stack, frame, cframe);
}

static size_t frame_size(const struct trace *trace, size_t index)
{
	return trace->cfas[index] - trace->cfas[index - 1];
}

static bool is_in_eval(uintptr_t ip)
{
	return ip > python.eval_start && ip <= python.eval_end;
}

/*
 * 3.9 keeps nothing on the C stack, so its frames are paired in order with the native frames of
 * _PyEval_EvalFrameDefault(). Optimised builds move that function's rare paths, such as `a @= b`,
 * outside its symbol. When frames are missing, those are known by the size of their frame.
 */
void cpython_anchor(struct python_stack *stack, const struct trace *trace)
{
	size_t found = 0, eval_size = 0, missing, next = 0;
	struct module interpreter;

	if (python.layout.minor != 9 || !modules_find(python.eval_start, &interpreter))
		return;
	for (size_t i = 1; i < trace->depth; i++) {
		if (is_in_eval(trace->ips[i])) {
			eval_size = frame_size(trace, i);
			found++;
		}
	}
	missing = found < stack->depth && !trace->truncated ? stack->depth - found : 0;
	for (size_t i = 1; i < trace->depth && next < stack->depth; i++) {
		if (!is_in_eval(trace->ips[i])) {
			if (!missing || frame_size(trace, i) != eval_size ||
			    !module_holds(&interpreter, trace->ips[i]))
				continue;
			missing--;
		}
		stack->anchors[next++] = trace->cfas[i] - 1;
	}
}

void cpython_describe(const struct python_site *site, struct python_source *source)
{
	const struct cpython_layout *layout = &python.layout;

	utf8_encode(text_of(POINTER(site->code, layout->code.name)), source->function,
		    sizeof(source->function));
	utf8_encode(text_of(POINTER(site->code, layout->code.file)), source->file,
		    sizeof(source->file));
	source->line = linetable_find(linetable_of(site->code), layout->minor, site->offset);
}
