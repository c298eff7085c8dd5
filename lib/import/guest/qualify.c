#include "import/guest/qualify.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/file.h"

#define MAX_SOURCE_BYTES (16 << 20)
#define MAX_NESTING 100 /* as in CPython's tokenizer */

/* A class or a function. In a file they are in the order of their first lines. */
struct python_scope {
	uint32_t first_line, last_line; /* from its decorators on */
	uint32_t body_line;
	name_id name, qualified;
	name_id prefix; /* of what is defined in it */
};

struct source {
	const char *at; /* the text is terminated */
	uint32_t line;
};

void qualifier_fini(struct qualifier *qualifier)
{
	map_fini(&qualifier->files);
	vec_fini(&qualifier->scopes);
}

static char take(struct source *source)
{
	char byte = *source->at;

	source->at += byte != '\0';
	source->line += byte == '\n';
	return byte;
}

static void skip_escaped(struct source *source)
{
	if (take(source) == '\r' && *source->at == '\n')
		take(source);
}

static void skip_string(struct source *source, char quote)
{
	const char triple[] = { quote, quote };
	bool is_triple = !strncmp(source->at, triple, sizeof(triple));

	source->at += is_triple ? sizeof(triple) : 0;
	for (char byte; (byte = take(source));) {
		if (byte == '\\')
			skip_escaped(source);
		else if (byte == quote &&
			 (!is_triple || !strncmp(source->at, triple, sizeof(triple))))
			break;
	}
	source->at += is_triple && *source->at ? sizeof(triple) : 0;
}

/* A statement goes on over the line ends that are in brackets or strings, or are escaped. */
static void skip_statement(struct source *source)
{
	int depth = 0;

	for (char byte; (byte = take(source)) && (byte != '\n' || depth > 0);) {
		if (byte == '#')
			source->at += strcspn(source->at, "\n");
		else if (byte == '\\')
			skip_escaped(source);
		else if (byte == '"' || byte == '\'')
			skip_string(source, byte);
		else
			depth += !!strchr("([{", byte) - !!strchr(")]}", byte);
	}
}

static struct slice take_word(const char **text)
{
	const char *start = *text += strspn(*text, " \t");

	while (isalnum((unsigned char)**text) || **text == '_' || (unsigned char)**text >= 0x80)
		(*text)++;
	return slice_between(start, *text);
}

static name_id join_names(struct catalog *cat, name_id prefix, name_id name, const char *suffix)
{
	AUTO_FREE char *text = xasprintf("%s%s%s", catalog_name(cat, prefix).ptr,
					 catalog_name(cat, name).ptr, suffix);

	return catalog_add_string(cat, text);
}

/* Fills the names of @scope if @statement opens one. */
static bool read_definition(struct catalog *cat, const char *statement, name_id prefix,
			    struct python_scope *scope)
{
	struct slice keyword = take_word(&statement);
	bool is_class = slice_equal(keyword, SLICE("class"));

	if (slice_equal(keyword, SLICE("async")))
		keyword = take_word(&statement);
	if (!is_class && !slice_equal(keyword, SLICE("def")))
		return false;
	scope->name = catalog_add_name(cat, take_word(&statement));
	scope->qualified = join_names(cat, prefix, scope->name, "");
	scope->prefix = join_names(cat, prefix, scope->name, is_class ? "." : ".<locals>.");
	return true;
}

static void read_scopes(struct qualifier *qualifier, struct catalog *cat, const char *text)
{
	struct {
		size_t indent, index;
	} open[MAX_NESTING];
	struct source source = { text, 1 };
	uint32_t decorator_line = 0;
	size_t depth = 0;

	while (*source.at) {
		size_t indent = strspn(source.at, " \t\f");
		const char *statement = source.at + indent;
		struct python_scope scope = { .first_line = decorator_line ?: source.line,
					      .last_line = UINT32_MAX };
		uint32_t line = source.line;

		skip_statement(&source);
		if (strchr("#\r\n", *statement))
			continue;
		for (; depth && open[depth - 1].indent >= indent; depth--)
			qualifier->scopes.items[open[depth - 1].index].last_line = line - 1;
		decorator_line = *statement == '@' ? scope.first_line : 0;
		scope.body_line = source.line;
		if (depth < MAX_NESTING &&
		    read_definition(cat, statement,
				    depth ? qualifier->scopes.items[open[depth - 1].index].prefix
					  : 0,
				    &scope)) {
			open[depth].indent = indent;
			open[depth++].index = qualifier->scopes.len;
			vec_push(&qualifier->scopes, scope);
		}
	}
}

static uint64_t find_file(struct qualifier *qualifier, struct catalog *cat, name_id file)
{
	const uint64_t *known = map_get(&qualifier->files, file);
	const char *path = catalog_name(cat, file).ptr;
	size_t first = qualifier->scopes.len;
	SCOPED(buf) text = { 0 };
	struct stat status;

	if (known)
		return *known;
	if (!stat(path, &status) && S_ISREG(status.st_mode) && status.st_size &&
	    status.st_size <= MAX_SOURCE_BYTES && file_read(path, &text))
		read_scopes(qualifier, cat, buf_string(&text));
	return *map_put(&qualifier->files, file) =
		       map_key((uint32_t)first, (uint32_t)(qualifier->scopes.len - first));
}

name_id qualifier_name(struct qualifier *qualifier, struct catalog *cat, const struct frame *frame)
{
	struct slice name = catalog_name(cat, frame->symbol);
	bool is_expression = slice_starts_with(name, SLICE("<")); /* a lambda or a comprehension */
	uint64_t range;

	if (slice_find(name, '.') || slice_equal(name, SLICE("<module>")))
		return frame->symbol;
	range = find_file(qualifier, cat, frame->file);
	for (size_t i = (uint32_t)range; i-- > 0;) {
		const struct python_scope *scope = &qualifier->scopes.items[(range >> 32) + i];

		if (frame->line < scope->first_line || frame->line > scope->last_line)
			continue;
		if (scope->name == frame->symbol)
			return scope->qualified;
		if (is_expression && frame->line >= scope->body_line)
			return join_names(cat, scope->prefix, frame->symbol, "");
	}
	return frame->symbol;
}
