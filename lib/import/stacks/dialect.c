#include "import/stacks/dialect.h"

#include "base/number.h"

/* A "worker-3" at the root is a thread's own name. Numbers from here up are taken for pids. */
#define SMALLEST_SURE_PID 100

void draft_fini(struct draft *draft)
{
	vec_fini(&draft->frames);
}

void draft_reset(struct draft *draft)
{
	draft->sample = SAMPLE_INIT;
	draft->frames.len = 0;
	draft->container = 0;
}

bool draft_finish(struct draft *draft)
{
	if (draft->frames.len > STACK_MAX_DEPTH)
		return false;
	draft->sample.stack = catalog_add_stack(draft->cat, draft->frames.items, draft->frames.len);
	return true;
}

uint64_t dialect_strip_suffix(struct slice *name)
{
	static const struct {
		const char *text;
		uint64_t flags;
	} suffixes[] = {
		{ "_[k]", FRAME_KERNEL },
		{ "_[j]", FRAME_JIT },
		{ "_[i]", FRAME_INLINED },
		{ "_[g]", FRAME_GPU },
		{ "_[p]", FRAME_PYTHON },
		{ "_[pn]", 0 }, /* native code that Python called */
		{ "_[rb]", FRAME_RUBY },
		{ "_[php]", FRAME_OTHER_RUNTIME },
		{ "_[net]", FRAME_OTHER_RUNTIME },
	};

	if (!slice_ends_with(*name, SLICE("]")))
		return 0;
	for (size_t i = 0; i < ARRAY_LEN(suffixes); i++)
		if (slice_strip_suffix(name, slice_of(suffixes[i].text)))
			return suffixes[i].flags;
	return 0;
}

frame_id dialect_plain_frame(struct catalog *cat, struct slice text)
{
	uint64_t flags = dialect_strip_suffix(&text);

	if (slice_starts_with(text, SLICE("[Profiling ")) && slice_ends_with(text, SLICE("]")))
		flags = FRAME_ERROR;
	/* It need not be a parameter list: "ThreadId(1)-main", "pool(io)". */
	else if (slice_find(text, '('))
		flags |= FRAME_AS_WRITTEN;
	return catalog_add_symbol(cat, text, flags);
}

uint32_t dialect_strip_line(struct slice *place)
{
	const char *colon = slice_find_last(*place, ':');
	uint64_t line;

	if (!colon || !number_parse(slice_between(colon + 1, slice_end(*place)), &line) ||
	    line > UINT32_MAX)
		return 0;
	*place = slice_between(place->ptr, colon);
	return (uint32_t)line;
}

bool dialect_parse_id(struct slice text, int64_t *id)
{
	uint64_t value;

	if (!number_parse(text, &value) || value > INT32_MAX)
		return false;
	*id = (int64_t)value;
	return true;
}

static void plain_parse(struct draft *draft, struct slice stack)
{
	struct slice frame;

	while (stack.len && slice_split(&stack, ';', &frame))
		draft_push(draft, dialect_plain_frame(draft->cat, frame));
}

const struct dialect plain_dialect = { .parse = plain_parse };

struct perf_root {
	struct slice comm, rest;
	int64_t pid, tid;
};

/* "COMM-PID" or "COMM-PID/TID", where an id that perf did not print is "?". */
static bool perf_root_parse(struct slice stack, struct perf_root *root)
{
	struct slice text = { 0 };
	struct slice pid = { 0 };

	*root = (struct perf_root){ .rest = stack, .pid = UNKNOWN, .tid = UNKNOWN };
	slice_split(&root->rest, ';', &text);

	const char *dash = slice_find_last(text, '-');

	if (!dash)
		return false;

	struct slice ids = slice_between(dash + 1, slice_end(text));

	root->comm = slice_between(text.ptr, dash);
	slice_split(&ids, '/', &pid);
	return (slice_equal(pid, SLICE("?")) || dialect_parse_id(pid, &root->pid)) &&
	       (!ids.ptr || dialect_parse_id(ids, &root->tid));
}

static bool perf_claims(struct slice stack)
{
	struct perf_root root;

	return perf_root_parse(stack, &root) &&
	       (root.tid != UNKNOWN || root.pid >= SMALLEST_SURE_PID);
}

static bool perf_allows(struct slice stack)
{
	struct perf_root root;

	return perf_root_parse(stack, &root);
}

static void perf_parse(struct draft *draft, struct slice stack)
{
	struct perf_root root;

	if (perf_root_parse(stack, &root)) {
		draft->sample.comm = catalog_add_name(draft->cat, root.comm);
		draft->sample.pid = root.pid;
		draft->sample.tid = root.tid;
		stack = root.rest;
	}
	plain_parse(draft, stack);
}

const struct dialect perf_dialect = {
	.claims = perf_claims,
	.allows = perf_allows,
	.parse = perf_parse,
};
