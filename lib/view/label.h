/*
 * label.h - the name that a frame or a thread is shown under.
 *
 * A label is one line and holds no ';', so it can stand in a folded stack. Making one searches
 * text: do it once for each frame.
 */
#pragma once

#include "base/buf.h"
#include "stream/record.h"

/* Zeroed is the default: tidy names. A GPU frame ends in "_[g]" in every style. */
struct label_style {
	bool raw;	  /* the symbol as it is, and "[unknown]" whatever the binary */
	bool addresses;	  /* an unknown symbol shows its address */
	bool lines;	  /* add the source line, where it is known */
	bool mark_kernel; /* "_[k]" */
	bool mark_jit;	  /* "_[j]" */
	bool mark_inline; /* "_[i]" */
	bool pid;	  /* "comm-PID" */
	bool tid;	  /* "comm-PID/TID" */
};

/*
 * Appends the label of @frame. Tidy labels have no parameter lists, quotes or control bytes; an
 * unknown symbol is "[libc.so.6]", and a Python or Ruby function is "train.py:step".
 */
void label_frame(const struct catalog *cat, const struct frame *frame,
		 const struct label_style *style, struct buf *to);

/*
 * Appends the root of @sample's stack: its thread's name, with '_' for each space unless raw.
 * That is nothing if the name is unknown and no id is asked for.
 */
void label_thread(const struct catalog *cat, const struct sample *sample,
		  const struct label_style *style, struct buf *to);

/* Appends what stands for the unknown symbol of @frame: "[libc.so.6]" or "[libc.so.6 <2724a>]". */
void label_unknown(const struct catalog *cat, const struct frame *frame, bool with_address,
		   struct buf *to);
