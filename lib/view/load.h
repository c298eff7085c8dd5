/* load.h - fills a profile from the files and directories that a view is given. */
#pragma once

#include "view/profile.h"

/* Reads streams or folded stacks, or stdin if there are no @files, and prints their losses. */
bool profile_read(struct sink *sink, struct cli_operands files, struct error *err);

/* The same without the losses, for a caller that lists them itself. */
bool profile_read_quietly(struct sink *sink, struct cli_operands files, struct error *err);

/* profile_read() and profile_settle(). It says why on stderr if that leaves nothing to show. */
bool profile_load(struct profile *profile, struct cli_operands files, struct cli_words *names,
		  struct error *err);

/* Its two halves, for a caller that needs all the events before some are chosen. */
bool profile_load_begin(struct profile *profile, struct cli_operands files, struct error *err);
void profile_load_end(struct profile *profile, struct cli_words *names);

/* Why a settled profile has no events. */
const char *profile_why_empty(const struct profile *profile);
