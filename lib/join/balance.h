/*
 * balance.h - makes a profile's CPU time add up to what the kernel charged.
 *
 * For each process, the charge less the weight of its samples is time that no sample saw. It is
 * added as a stack of one marker, so that the sampled part does not grow to fill the picture.
 *
 * Chance also moves weight between processes: on a CPU that is sampled as a whole, one brief
 * process gets a whole period and the next gets nothing. Adding every shortfall would then
 * overstate the total, so they are scaled to add up to the shortfall of all together.
 */
#pragma once

#include "base/cli.h"
#include "stream/sink.h"

/* Passes @files on to @out, and then adds what the recording @dir says that they lack. */
bool balance_run(const char *dir, struct cli_operands files, struct sink *out, struct error *err);
