/*
 * input.h - buffered reading of a file or stdin, be it plain, gzip or zstd.
 *
 * This is also the one place where bytes become text. Input that starts with a byte-order mark is
 * given as UTF-8 without the mark; any other is given as it is.
 *
 * Slices are borrowed until the next call that reads. INPUT_PADDING zero bytes follow the
 * buffered data, so a scanner may load whole vectors.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/slice.h"

#define UTF8_BOM "\xef\xbb\xbf"
#define UTF8_NBSP "\xc2\xa0"
#define INPUT_PADDING 64
#define INPUT_MAX_LINE ((size_t)16 << 20)

struct input;

/* NULL or "-" is stdin. Returns NULL and fills @err on failure. */
struct input *input_open(const char *path, struct error *err);

/* Takes over @fd. @name is for messages. */
struct input *input_from_fd(int fd, const char *name);

/* Reads @bytes, which must outlive it. */
struct input *input_from_memory(struct slice bytes, const char *name);

void input_free(struct input *in);
DEFINE_AUTO(input)

const char *input_name(const struct input *in);

/* The descriptor of an uncompressed regular file that began at offset 0, for pread(); else -1. */
int input_seekable_fd(struct input *in);

/* All that is buffered, after reading until that is @wanted bytes or the input has ended. */
struct slice input_peek(struct input *in, size_t wanted);
void input_consume(struct input *in, size_t count);

/* Consumes @count bytes, by seeking if it can. Returns false if there were fewer. */
bool input_skip(struct input *in, uint64_t count);

enum line_state {
	LINE_NONE,     /* the input has ended */
	LINE_WHOLE,    /* given without its LF, or any CRs before that */
	LINE_CUT,      /* the last bytes, with no newline after them */
	LINE_TOO_LONG, /* over INPUT_MAX_LINE: skipped, and given as empty */
};

/* The next line. Where files were joined, it is without the byte-order mark of the later. */
enum line_state input_line(struct input *in, struct slice *line);

/* The same for text that may have been copied from a web page: a no-break space becomes a space. */
enum line_state input_pasted_line(struct input *in, struct slice *line);

/* For text from a program that ends its lines in CR alone, as some spreadsheets do. */
void input_end_lines_at_cr(struct input *in);

uint64_t input_line_number(const struct input *in);

/*
 * Why the input ended early (a read error, or compressed data that is cut, damaged or expands
 * beyond reason), or NULL. What came before is good: keep it, and report this as a loss.
 */
const char *input_damage(const struct input *in);

/* Whether that damage is more than a cut. A checksum comes last, so any byte may have been wrong.
 */
bool input_is_corrupt(const struct input *in);
