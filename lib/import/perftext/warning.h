/*
 * warning.h - perf's own messages, which `2>&1` puts in its text.
 *
 * stdout is flushed in blocks and stderr is not, so a message may start at any byte of a line.
 * The rest of that line comes after it.
 */
#pragma once

#include "base/slice.h"

struct warning {
	const char *start; /* within the line; the message runs to its end */
	bool blank_follows;
	bool tells_of_loss;
};

/* Finds a line of one of perf's messages at the end of @line. */
bool warning_find(struct slice line, struct warning *warning);

/* Whether @line ends in a shell's word that perf died of a signal: "Segmentation fault". */
bool warning_tells_of_death(struct slice line);

/* Whether @line starts as perf's harmless messages do: "Warning: ", "Failed to ". */
bool warning_has_opening(struct slice line);

/* Whether @line reads as a sentence, and so as a message that is not known, not a broken frame. */
bool warning_is_likely(struct slice line);
