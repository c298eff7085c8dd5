/* compat.h - names exactly as FlameGraph's stackcollapse-perf.pl writes them. */
#pragma once

#include "view/fold/namer.h"

/* Whether the script takes the frames of @sample for Java's. It goes by the thread's name. */
bool compat_is_java(const struct catalog *cat, const struct sample *sample);

/* As label_frame(). */
void compat_frame(const struct catalog *cat, const struct frame *frame,
		  const struct namer_options *options, bool is_java, struct buf *to);

/* As label_thread(). */
void compat_thread(const struct catalog *cat, const struct sample *sample,
		   const struct label_style *style, struct buf *to);

/*
 * Whether @rec is parse's label for a last sample that has no blank line after it. The script never
 * counts that sample, which is the next record.
 */
bool compat_marks_unended(const struct catalog *cat, const struct record *rec);

/* The script weighs a sample as 1 unless it finds a period after a time. */
uint64_t compat_weight(const struct sample *sample);

/* The script has no [truncated], and leaves out a name that is only an offset: "11c4 +0x1b". */
bool compat_drops_frame(const struct catalog *cat, const struct frame *frame);
