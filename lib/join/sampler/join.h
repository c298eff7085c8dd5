/*
 * join.h - the in-process sampler's samples together with perf's, so that no time counts twice.
 *
 * perf samples every process all along. The sampler's records say from when to when it had each
 * thread, and perf's samples of CPU time within those intervals are dropped. The rest stand: the
 * first milliseconds of a program, and whatever the sampler could not or would not sample.
 */
#pragma once

#include "base/cli.h"
#include "import/sampler/samples.h"

/* Puts @recording's in-process samples to @out, and then what is left of any streams in @files. */
bool sampler_join(const char *recording, struct cli_operands files,
		  const struct sampler_options *options, const struct binary_search *search,
		  struct sink *out, struct error *err);
