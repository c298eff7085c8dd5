#include "view/patterns.h"

bool patterns_compile(struct patterns *patterns, const struct cli_words *texts, struct error *err)
{
	vec_for_each(texts, text) {
		AUTO_FREE regex_t *regex = xmalloc(sizeof(*regex));
		int status = regcomp(regex, *text, REG_EXTENDED | REG_NOSUB);
		char why[128];

		if (status) {
			regerror(status, regex, why, sizeof(why));
			return error_set(err, "bad pattern '%s': %s", *text, why);
		}
		vec_push(&patterns->list, TAKE(regex));
	}
	return true;
}

void patterns_fini(struct patterns *patterns)
{
	vec_for_each(&patterns->list, regex) {
		regfree(*regex);
		free(*regex);
	}
	vec_fini(&patterns->list);
	vec_fini(&patterns->verdicts);
}

bool patterns_match(struct patterns *patterns, const struct catalog *cat, name_id name)
{
	uint8_t *verdict = vec_at(&patterns->verdicts, name);

	if (*verdict == VERDICT_NONE) {
		bool matches = false;

		vec_for_each(&patterns->list, regex)
			matches = matches ||
				  !regexec(*regex, catalog_name(cat, name).ptr, 0, NULL, 0);
		*verdict = verdict_of(matches);
	}
	return *verdict == VERDICT_PASSES;
}
