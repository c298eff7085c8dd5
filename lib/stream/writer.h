/*
 * writer.h - the one writer of the stream.
 *
 * It defines each event, binary, frame and stack before its first use in a segment, and starts a
 * segment whenever the records' origin changes.
 */
#pragma once

#include "base/output.h"
#include "stream/sink.h"

enum writer_form { WRITER_COMPACT, WRITER_EXPANDED };

struct writer;

/* Borrows @cat and @out. */
struct writer *writer_new(struct catalog *cat, struct output *out, enum writer_form form);

/* With a catalog of its own, to stdout: all that most filters need. */
struct writer *writer_to_stdout(enum writer_form form);

/* Without writer_finish() the stream has no #end, which tells later stages that this one failed. */
void writer_free(struct writer *writer);
DEFINE_AUTO(writer)

struct sink *writer_sink(struct writer *writer);

/* Ends the segment and forgets what it defined. Call it before catalog_clear(). */
void writer_restart(struct writer *writer);

/* Sends what is buffered now, for a producer that runs live. */
void writer_flush(struct writer *writer);

/* Ends the segment and finishes the output. */
bool writer_finish(struct writer *writer, struct error *err);
