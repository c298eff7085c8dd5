#include "import/stacks/rbspy.h"

#define SEPARATOR SLICE(" - ")

frame_id rbspy_frame(struct catalog *cat, struct slice name, struct slice file, uint32_t line)
{
	struct frame frame = {
		.symbol = catalog_add_name(cat, name),
		.file = slice_equal(file, SLICE("(unknown)")) ? 0 : catalog_add_name(cat, file),
		.line = line,
		.flags = FRAME_RUBY,
	};

	return catalog_add_frame(cat, &frame);
}

frame_id rbspy_frame_from_text(struct catalog *cat, struct slice text)
{
	const char *separator = slice_search(text, SEPARATOR);

	if (!separator)
		return dialect_plain_frame(cat, text);

	struct slice file = slice_between(separator + SEPARATOR.len, slice_end(text));

	/* The method "-" looks like the start of the separator: "block in - - f.rb". */
	if (slice_strip_prefix(&file, SLICE("- ")))
		separator += 2;

	uint32_t line = dialect_strip_line(&file);

	return rbspy_frame(cat, slice_between(text.ptr, separator), file, line);
}

static void rbspy_parse(struct draft *draft, struct slice stack)
{
	struct slice frame;

	while (stack.len && slice_split(&stack, ';', &frame))
		draft_push(draft, rbspy_frame_from_text(draft->cat, frame));
}

static bool rbspy_claims(struct slice stack)
{
	return slice_starts_with(stack, SLICE("<main> - ")) ||
	       slice_search(stack, SLICE(" [c function] - ")) ||
	       (slice_search(stack, SEPARATOR) && slice_search(stack, SLICE(".rb:")));
}

const struct dialect rbspy_dialect = { .claims = rbspy_claims, .parse = rbspy_parse };
