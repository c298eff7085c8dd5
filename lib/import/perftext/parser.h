/*
 * parser.h - `perf script` text to records, in one pass.
 *
 * A sample is kept only if all of it was understood. The rest is counted and reported as lost.
 */
#pragma once

#include "base/input.h"
#include "stream/sink.h"

struct parser;

/* Borrows @in and @sink. */
struct parser *parser_new(struct input *in, struct sink *sink);
void parser_free(struct parser *parser);
DEFINE_AUTO(parser)

/* Reads to the end, holding back the last sample. Fails only if the input is of another kind. */
bool parser_read(struct parser *parser, struct error *err);

struct parser_totals {
	uint64_t kept;	    /* samples and launches */
	uint64_t perf_lost; /* samples that perf's own records say were lost */
};

/*
 * Ends the last sample and reports the losses. If the text @was_cut, a call chain that lacks the
 * blank line after it may lack its root too, and is not kept.
 */
struct parser_totals parser_finish(struct parser *parser, bool was_cut);

/* All of the above for one input. It says so if there was no sample. */
bool parser_read_all(struct input *in, struct sink *sink, struct error *err);
