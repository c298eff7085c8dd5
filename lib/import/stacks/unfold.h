/* unfold.h - any runtime profiler's output, told by its content, to samples. */
#pragma once

#include "base/input.h"
#include "import/stacks/source.h"

/* Fails only if @in is of another kind. Damage is salvaged. */
bool unfold_input(struct input *in, const struct source *source, struct sink *sink,
		  struct error *err);

/*
 * A file, stdin, or a recording's runtime/ folder. For a file it also uses the name and the date,
 * and says so if the result is empty or has no pid.
 */
bool unfold_path(const char *path, const struct source *source, struct sink *sink,
		 struct error *err);
