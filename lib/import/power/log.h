/* log.h - saved power logs, of nvidia-smi or AMD uProf, as readings on the Unix clock. */
#pragma once

#include "base/input.h"
#include "stream/sink.h"

/* Zeroed suits a log with a header and times. */
struct log_options {
	const char *columns; /* what was given to --query-gpu, for a log without a header */
	int64_t interval_ns; /* between polls, for a log without times */
	uint64_t gpus;	     /* rows a poll, for a log that does not say which GPU a row is of */
	const char *host;
};

/* Rows that cannot be read are reported as lost. Fails if @in is no such log, or no row is good. */
bool log_import(struct input *in, const struct log_options *options, struct sink *sink,
		struct error *err);
