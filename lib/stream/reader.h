/*
 * reader.h - the one reader of the stream, in its compact and its expanded form.
 *
 * Definitions go into the sink's catalog and every other record to the sink. Damage is salvaged:
 * whole records are kept, and the rest goes through sink_lose().
 */
#pragma once

#include "base/cli.h"
#include "base/input.h"
#include "stream/sink.h"

enum reader_flag {
	/* Print the lost records of earlier stages: for a tool whose output is not a stream. */
	READER_SHOW_LOST = 1 << 0,
	/* The stages that open a directory print no loss or note: this tool shows them all. */
	READER_QUIET_STAGES = 1 << 1,
	/* Damage is no loss: the file is still being written, or another stage tells of it. */
	READER_IGNORE_LOSS = 1 << 2,
};

/* Fails only if @in is not a stream, or is of a newer version. */
bool reader_read(struct input *in, struct sink *sink, unsigned flags, struct error *err);

/* @path is a stream, "-", or a recording directory, which `perfpipe gather` is run on. */
bool reader_read_path(const char *path, struct sink *sink, unsigned flags, struct error *err);

/* Each of those in turn, or stdin if there are none. Stops at the first that fails. */
bool reader_read_files(struct cli_operands files, struct sink *sink, unsigned flags,
		       struct error *err);
