/*
 * totals.h - the older part of a long recording, added up by thread, stack and minute.
 *
 * A recording that outgrows --max-disk is cut at a time. Every sample before the cut goes into
 * totals.pp.zst, and the files that hold nothing later are deleted. The files that remain may still
 * reach back before the cut, so a reader takes from them only what comes after it. Each sample is
 * thus counted once, whichever files it was joined from.
 *
 * Some records cannot be added up: losses, labels, and samples of a state, such as the memory alive
 * at a peak. The totals keep the latest of each, which stands only if the detail no longer has one.
 */
#pragma once

#include "base/cli.h"
#include "stream/sink.h"

/* Copies @files to @out, with the totals of @dir in place of all that came before their cut. */
bool totals_join(const char *dir, struct cli_operands files, struct sink *out, struct error *err);

struct totals;

/* Those of @dir so far. They will take in what comes before @cut_ns. */
struct totals *totals_open(const char *dir, int64_t cut_ns, struct error *err);
void totals_free(struct totals *totals);
DEFINE_AUTO(totals)

/* Takes the recording's detail, as `gather --detail` writes it. */
struct sink *totals_sink(struct totals *totals);

/* Replaces the file in one step. Minutes become longer intervals if it is past @max_bytes. */
bool totals_save(struct totals *totals, uint64_t max_bytes, struct error *err);
