/* source_lines.h - the user's source text, for a page that was asked to have it. */
#pragma once

#include "base/output.h"
#include "view/view.h"

/*
 * Writes the JSON member "sources": for each of the user's files, the lines that the sites of @view
 * have and a few around them. A file that is not as it was recorded is left out, with a note.
 */
void page_write_source_lines(struct view *view, struct output *out);
