/*
 * patterns.h - what users type to find a name: a regular expression, or the name itself.
 *
 * Names are full of punctuation. As a regular expression "at::mm(at::Tensor const&)" does not match
 * itself, "operator[]" is an error, and "[unknown]" matches nearly everything. So a pattern always
 * finds the names that contain its text, and is also tried as an extended regular expression unless
 * it is plainly a name.
 */
#pragma once

#include <regex.h>

#include "base/cli.h"
#include "stream/catalog.h"

/* A remembered answer. Zeroed is not yet asked. */
enum verdict { VERDICT_NONE, VERDICT_FAILS, VERDICT_PASSES };

struct pattern {
	struct slice text; /* borrowed; without the "..." of a name that was shortened */
	regex_t *regex;	   /* or NULL */
	bool is_shortened;
};

/* Zeroed is empty. */
struct patterns {
	VEC(struct pattern) list;
	VEC(uint8_t) verdicts; /* by name */
};

/* Borrows the words of @texts. */
bool patterns_compile(struct patterns *patterns, const struct cli_words *texts, struct error *err);
void patterns_fini(struct patterns *patterns);

/* Whether it matches somewhere in @name, which is followed by a NUL. */
bool pattern_match(const struct pattern *pattern, struct slice name);

/* Whether any of them does. Each distinct name is tried once. */
bool patterns_match(struct patterns *patterns, const struct catalog *cat, name_id name);

static inline uint8_t verdict_of(bool passes)
{
	return passes ? VERDICT_PASSES : VERDICT_FAILS;
}
