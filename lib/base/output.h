/*
 * output.h - buffered writing to stdout or to a file that appears only once it is whole.
 *
 * A write error sticks: write everything, then check output_finish().
 */
#pragma once

#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"

#define OUTPUT_BUFFER_SIZE ((size_t)128 << 10)

struct output {
	struct buf buf; /* append here freely, then call output_drain() */
	int fd;		/* -1: everything stays in @buf */
	int failure;	/* the first errno */
	char *path;
	char *draft_path;
};

/* NULL or "-" is stdout. A file is private to its owner. Returns NULL and fills @err. */
struct output *output_open(const char *path, struct error *err);

/* Writes to @fd, which it takes over. With -1 it collects everything in out->buf. */
struct output *output_from_fd(int fd, const char *name);

/* Flushes, and gives a file its name. */
bool output_finish(struct output *out, struct error *err);

/* Discards a file that was not finished. */
void output_free(struct output *out);
DEFINE_AUTO(output)

void output_flush(struct output *out);

/* Flushes if enough has gathered. */
static inline void output_drain(struct output *out)
{
	if (out->buf.len >= OUTPUT_BUFFER_SIZE)
		output_flush(out);
}

static inline void output_add(struct output *out, struct slice text)
{
	buf_add(&out->buf, text);
	output_drain(out);
}

static inline void output_add_byte(struct output *out, char byte)
{
	buf_add_byte(&out->buf, byte);
	output_drain(out);
}

void output_add_number(struct output *out, uint64_t value);
PRINTF_LIKE(2, 3) void output_printf(struct output *out, const char *format, ...);

/* Whether colour suits: a terminal, with NO_COLOR unset and TERM not "dumb". */
bool output_wants_colour(const struct output *out);
