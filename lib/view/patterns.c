#include "view/patterns.h"

#include <ctype.h>

/* No table cuts a name shorter than this, so fewer characters and "..." are an expression. */
#define SHORTEST_SHORTENED 20

/* "[unknown]", "[libc.so.6]" and "[[vdso]]", but not "[a-z0-9]", "[^x]" or "[[:upper:]]". */
static bool is_bracketed_name(struct slice text)
{
	if (!slice_strip_prefix(&text, SLICE("[")) || !slice_strip_suffix(&text, SLICE("]")))
		return false;
	if (slice_starts_with(text, SLICE("[")))
		return !slice_starts_with(text, SLICE("[:"));
	if (slice_starts_with(text, SLICE("^")) || slice_find(text, ']'))
		return false;
	while (text.len >= 3 && text.ptr[1] == '-')
		text = slice_skip(text, 3);
	return text.len > 0;
}

/* C++'s "operator|" would match every name, and "operator()" every operator. */
static bool names_an_operator(struct slice text)
{
	const char *word = slice_search(text, SLICE("operator"));

	if (!word)
		return false;

	const char *after = word + strlen("operator");

	if (*after == '|')
		return !isalpha((unsigned char)after[1]);
	return !strncmp(after, "()", 2) || !strncmp(after, "[]", 2) || *after == '*' ||
	       *after == '+';
}

/* A bad expression with all its brackets closed is a name; one with a bracket open is a mistake. */
static bool closes_its_brackets(struct slice text)
{
	long open = 0;

	for (size_t i = 0; i < text.len && open >= 0; i++)
		open += (text.ptr[i] == '(' || text.ptr[i] == '[') -
			(text.ptr[i] == ')' || text.ptr[i] == ']');
	return !open;
}

static bool pattern_compile(struct pattern *pattern, const char *text, struct error *err)
{
	pattern->text = slice_of(text);
	if (is_bracketed_name(pattern->text) || names_an_operator(pattern->text))
		return true;

	pattern->is_shortened = pattern->text.len > SHORTEST_SHORTENED &&
				(slice_strip_suffix(&pattern->text, SLICE("...")) ||
				 slice_strip_prefix(&pattern->text, SLICE("...")));

	AUTO_FREE regex_t *regex = xmalloc(sizeof(*regex));
	int status = regcomp(regex, text, REG_EXTENDED | REG_NOSUB);
	char why[128];

	if (!status)
		pattern->regex = TAKE(regex);
	if (!status || pattern->is_shortened || closes_its_brackets(pattern->text))
		return true;
	regerror(status, regex, why, sizeof(why));
	return error_set(err, "bad pattern '%s': %s", text, why);
}

bool patterns_compile(struct patterns *patterns, const struct cli_words *texts, struct error *err)
{
	vec_for_each(texts, text)
		if (!pattern_compile(vec_at(&patterns->list, patterns->list.len), *text, err))
			return false;
	return true;
}

void patterns_fini(struct patterns *patterns)
{
	vec_for_each(&patterns->list, pattern) {
		if (pattern->regex)
			regfree(pattern->regex);
		free(pattern->regex);
	}
	vec_fini(&patterns->list);
	vec_fini(&patterns->verdicts);
}

bool pattern_match(const struct pattern *pattern, struct slice name)
{
	return slice_search(name, pattern->text) ||
	       (pattern->regex && !regexec(pattern->regex, name.ptr, 0, NULL, 0));
}

bool patterns_match(struct patterns *patterns, const struct catalog *cat, name_id name)
{
	uint8_t *verdict = vec_at(&patterns->verdicts, name);

	if (*verdict == VERDICT_NONE) {
		bool matches = false;

		vec_for_each(&patterns->list, pattern)
			matches = matches || pattern_match(pattern, catalog_name(cat, name));
		*verdict = verdict_of(matches);
	}
	return *verdict == VERDICT_PASSES;
}
