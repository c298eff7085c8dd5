/* choose_call_graph.h - for --call-graph smart: whether frame pointers or DWARF served a process
 * better. */
#pragma once

#include "base/cli.h"
#include "base/map.h"

/*
 * Reads the streams of both recordings, and puts in @winners the pid of each process whose DWARF
 * samples are to be used. Every other process has samples by frame pointers.
 */
bool call_graph_choose(struct cli_operands fp_files, const char *dwarf_file, struct map *winners,
		       struct error *err);
