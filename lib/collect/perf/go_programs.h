/* go_programs.h - notices a Go program among the targets. Its stacks need both kinds of walk. */
#pragma once

#include "base/intern.h"
#include "supervise/session.h"

/* Zeroed has looked at nothing. */
struct go_finder {
	struct intern files; /* by device and inode: the executables that are not Go */
	bool has_seen_command;
};

void go_finder_fini(struct go_finder *finder);

/* Whether the command is in Go, or one of the targets is and has lasted. Call it at each step. */
bool go_finder_look(struct go_finder *finder, struct session *session);
