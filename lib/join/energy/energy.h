/*
 * energy.h - shares the energy of each interval between readings among what ran in it.
 *
 * It takes power readings, CPU samples and gpu samples in any order. The energy samples that it
 * gives add up to the measured total exactly. docs/commands/energy.md has the rules.
 */
#pragma once

#include "base/output.h"
#include "stream/sink.h"

enum energy_output {
	ENERGY_SAMPLES, /* energy samples, in place of those of the input */
	ENERGY_KEEP,	/* and those of the input too */
	ENERGY_TOTALS,	/* no samples: call energy_print_totals() */
};

struct energy;

/* Borrows @out and shares its catalog. Records that are not samples pass through. */
struct energy *energy_new(struct sink *out, enum energy_output output);
void energy_free(struct energy *energy);
DEFINE_AUTO(energy)

struct sink *energy_sink(struct energy *energy);

/* Emits the samples, and each source's totals as counters. */
bool energy_finish(struct energy *energy, struct error *err);

/* After energy_finish(): a SOURCE<TAB>JOULES line for each source. */
void energy_print_totals(const struct energy *energy, struct output *to);
