/* patterns.h - a set of regular expressions, tried once on each distinct name. Zeroed is empty. */
#pragma once

#include <regex.h>

#include "base/cli.h"
#include "stream/catalog.h"

/* A remembered answer. Zeroed is not yet asked. */
enum verdict { VERDICT_NONE, VERDICT_FAILS, VERDICT_PASSES };

struct patterns {
	VEC(regex_t *) list;
	VEC(uint8_t) verdicts; /* by name */
};

bool patterns_compile(struct patterns *patterns, const struct cli_words *texts, struct error *err);
void patterns_fini(struct patterns *patterns);

/* Whether any of them matches somewhere in @name. */
bool patterns_match(struct patterns *patterns, const struct catalog *cat, name_id name);

static inline uint8_t verdict_of(bool passes)
{
	return passes ? VERDICT_PASSES : VERDICT_FAILS;
}
