/*
 * choose_call_graph.h - for --call-graph smart: gives each process its better stacks.
 *
 * Two perfs sampled the same time, one by frame pointers and one by DWARF. The better side is the
 * one on which more of the process's time reaches a root, or if they are level the deeper one. That
 * is known only once both have ended, and they may be pipes, so their records wait in a spool.
 */
#pragma once

#include "base/cli.h"
#include "stream/sink.h"

/* Reads both, and puts to @out the samples of each process from one side. */
bool call_graph_choose(struct cli_operands fp_files, const char *dwarf_file, struct sink *out,
		       struct error *err);
