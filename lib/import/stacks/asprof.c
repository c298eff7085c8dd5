/* async-profiler's collapsed format. */
#include <ctype.h>

#include "import/stacks/dialect.h"

struct thread_root {
	struct slice name, rest;
	int64_t tid;
};

/* "[NAME tid=TID]" or "[tid=TID]". The name is not escaped. */
static bool thread_root_parse(struct slice stack, struct thread_root *root)
{
	struct slice digits;

	if (!slice_strip_prefix(&stack, SLICE("[")))
		return false;

	const char *mark = slice_search(stack, SLICE("tid="));

	if (!mark)
		return false;
	root->name = slice_trim(slice_between(stack.ptr, mark));
	root->rest = slice_between(mark + strlen("tid="), slice_end(stack));
	slice_split(&root->rest, ']', &digits);
	return root->rest.ptr && dialect_parse_id(digits, &root->tid) &&
	       (!root->rest.len || slice_strip_prefix(&root->rest, SLICE(";")));
}

/* "pkg/Class.method", as against a C++ name, a path, or a clone such as "inflate.part.0". */
static bool looks_like_java(struct slice name)
{
	const char *dot = slice_find(name, '.');

	if (!dot || dot == name.ptr || name.ptr[0] == '/' || slice_search(name, SLICE("::")))
		return false;
	if (slice_find(slice_between(name.ptr, dot), '/') || isupper((unsigned char)name.ptr[0]))
		return true;
	/* With the "dot" option, a package comes first. */
	for (; dot + 1 < slice_end(name); dot++)
		if (dot[0] == '.' && isupper((unsigned char)dot[1]))
			return true;
	return false;
}

static frame_id asprof_frame(struct catalog *cat, struct slice text)
{
	struct slice name = text;
	uint64_t flags = dialect_strip_suffix(&name);

	if (slice_strip_suffix(&name, SLICE("_[0]"))) /* interpreted */
		flags = FRAME_JVM;
	else if (slice_strip_suffix(&name, SLICE("_[1]"))) /* compiled by C1 */
		flags = FRAME_JVM | FRAME_JIT;
	else if ((flags & (FRAME_JIT | FRAME_INLINED)) || (!flags && looks_like_java(name)))
		flags |= FRAME_JVM;
	return flags ? catalog_add_symbol(cat, name, flags) : dialect_plain_frame(cat, text);
}

static void asprof_parse(struct draft *draft, struct slice stack)
{
	struct thread_root root;
	struct slice frame;

	if (thread_root_parse(stack, &root)) {
		draft->sample.comm = catalog_add_name(draft->cat, root.name);
		draft->sample.tid = root.tid;
		stack = root.rest;
	}
	while (stack.len && slice_split(&stack, ';', &frame))
		draft_push(draft, asprof_frame(draft->cat, frame));
}

static bool asprof_claims(struct slice stack)
{
	struct thread_root root;

	return thread_root_parse(stack, &root) || slice_search(stack, SLICE("java/lang/")) ||
	       slice_search(stack, SLICE("java.lang.Thread.run")) ||
	       slice_search(stack, SLICE(".main_[0]")) ||
	       slice_search(stack, SLICE(";thread_native_entry"));
}

const struct dialect asprof_dialect = { .claims = asprof_claims, .parse = asprof_parse };
