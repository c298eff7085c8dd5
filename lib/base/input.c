#include "base/input.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>

#include "base/buf.h"
#include "base/decompress.h"
#include "base/file.h"

#define READ_SIZE ((size_t)256 << 10)
#define SMALLEST_READ_SIZE ((size_t)4 << 10)

struct input {
	char *name;
	int fd;		     /* -1 when reading memory */
	struct slice unread; /* raw bytes in hand: the memory, or part of @raw */
	struct buf raw;
	size_t read_size;
	struct decompressor *decompressor;
	iconv_t converter;  /* to UTF-8, or NULL if the bytes are taken as they are */
	size_t unit_size;   /* of the converter's encoding */
	struct buf encoded; /* read, and not yet converted */
	bool started, ended, seekable, has_cr_lines;
	const char *damage;

	struct buf window; /* the bytes from @start on are not consumed yet */
	size_t start;
	uint64_t line_number;
};

/* A small input gets small buffers, which makes the fuzzers several times faster. */
static size_t read_size_for(size_t total)
{
	return MIN(MAX(total, SMALLEST_READ_SIZE), READ_SIZE);
}

struct input *input_from_fd(int fd, const char *name)
{
	struct input *in = xcalloc(1, sizeof(*in));
	struct stat info;

	in->name = xstrdup(name);
	in->fd = fd;
	in->unread = SLICE("");
	in->read_size = READ_SIZE;
	if (fd >= 0) {
		in->seekable =
			!fstat(fd, &info) && S_ISREG(info.st_mode) && !lseek(fd, 0, SEEK_CUR);
		if (in->seekable && info.st_size) /* Files in /proc claim to be empty. */
			in->read_size = read_size_for((size_t)info.st_size);
		file_widen_pipe(fd);
	}
	return in;
}

struct input *input_from_memory(struct slice bytes, const char *name)
{
	struct input *in = input_from_fd(-1, name);

	if (bytes.len)
		in->unread = bytes;
	in->read_size = read_size_for(bytes.len);
	return in;
}

struct input *input_open(const char *path, struct error *err)
{
	bool is_stdin = !path || !strcmp(path, "-");
	const char *name = is_stdin ? "stdin" : path;

	if (!is_stdin && file_is_directory(path)) {
		error_set(err, "%s is a directory; `perfpipe report` opens a recording directory",
			  path);
		return NULL;
	}

	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
			  : open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0) {
		error_errno(err, "%s", name);
		return NULL;
	}
	return input_from_fd(fd, name);
}

void input_free(struct input *in)
{
	if (!in)
		return;
	if (in->fd >= 0)
		close(in->fd);
	decompressor_free(in->decompressor);
	if (in->converter)
		iconv_close(in->converter);
	buf_fini(&in->encoded);
	buf_fini(&in->raw);
	buf_fini(&in->window);
	free(in->name);
	free(in);
}

const char *input_name(const struct input *in)
{
	return in->name;
}

const char *input_damage(const struct input *in)
{
	return in->damage;
}

bool input_is_corrupt(const struct input *in)
{
	return in->decompressor && decompressor_damage(in->decompressor, false);
}

uint64_t input_line_number(const struct input *in)
{
	return in->line_number;
}

static size_t read_fd(struct input *in, char *to, size_t room)
{
	ssize_t got = in->fd < 0 ? 0 : file_read_some(in->fd, to, room);

	if (got < 0)
		in->damage = strerror(errno);
	return (size_t)MAX(got, 0);
}

/* Adds to the raw bytes in hand. */
static bool read_raw(struct input *in)
{
	if (in->fd < 0)
		return false;
	if (!in->unread.len)
		in->raw.len = 0;

	size_t got = read_fd(in, buf_reserve(&in->raw, in->read_size), in->read_size);

	in->raw.len += got;
	in->unread = buf_slice(&in->raw);
	return got;
}

static size_t read_compressed(struct input *in, char *to, size_t room)
{
	for (;;) {
		size_t made = decompressor_run(in->decompressor, &in->unread, to, room);

		if (made)
			return made;
		if (decompressor_damage(in->decompressor, false) || !read_raw(in))
			break;
	}
	if (!in->damage)
		in->damage = decompressor_damage(in->decompressor, true);
	return 0;
}

static size_t read_plain(struct input *in, char *to, size_t room)
{
	struct slice part = slice_head(in->unread, room);

	if (!part.len)
		return read_fd(in, to, room);
	memcpy(to, part.ptr, part.len);
	in->unread = slice_skip(in->unread, part.len);
	return part.len;
}

static size_t read_bytes(struct input *in, char *to, size_t room)
{
	return in->decompressor ? read_compressed(in, to, room) : read_plain(in, to, room);
}

/* Converts as much as fits. What is no character, such as a lone surrogate, becomes U+FFFD. */
static size_t convert(struct input *in, char *to, size_t room)
{
	const struct slice replacement = SLICE("\xef\xbf\xbd");
	char *from = in->encoded.ptr, *at = to;

	while (iconv(in->converter, &from, &in->encoded.len, &at, &room) == (size_t)-1 &&
	       errno == EILSEQ && room >= replacement.len) {
		at = mempcpy(at, replacement.ptr, replacement.len);
		room -= replacement.len;
		from += in->unit_size;
		in->encoded.len -= in->unit_size;
	}
	memmove(in->encoded.ptr, from, in->encoded.len);
	return (size_t)(at - to);
}

static size_t read_converted(struct input *in, char *to, size_t room)
{
	size_t made;

	while (!(made = convert(in, to, room))) {
		size_t got = read_bytes(in, buf_reserve(&in->encoded, room), room);

		if (!got && in->encoded.len && !in->damage)
			in->damage = "the text is cut in the middle of a character";
		if (!got)
			break;
		in->encoded.len += got;
	}
	return made;
}

static struct slice buffered(const struct input *in)
{
	return slice_skip(buf_slice(&in->window), in->start);
}

static void turn_cr_into_lf(char *text, size_t len)
{
	for (char *at = text; (at = memchr(at, '\r', len - (size_t)(at - text)));)
		*at = '\n';
}

/* Adds to the window. Returns false at the end of the input. */
static bool fill(struct input *in)
{
	struct buf *window = &in->window;

	if (in->ended)
		return false;
	if (in->start) {
		window->len -= in->start;
		memmove(window->ptr, window->ptr + in->start, window->len);
		in->start = 0;
	}

	size_t room = in->decompressor ? READ_SIZE : in->read_size;
	char *to = buf_reserve(window, room + INPUT_PADDING);
	size_t got = in->converter ? read_converted(in, to, room) : read_bytes(in, to, room);

	if (in->has_cr_lines)
		turn_cr_into_lf(to, got);
	memset(to + got, 0, INPUT_PADDING);
	window->len += got;
	in->ended = !got;
	return got;
}

/* Makes what follows the mark in the window the first bytes to be converted. */
static void start_converter(struct input *in, const char *encoding, size_t unit_size)
{
	iconv_t converter = iconv_open("UTF-8", encoding);

	buf_reserve(&in->encoded, 0);
	buf_add(&in->encoded, slice_skip(buffered(in), unit_size));
	in->window.len = 0;
	memset(in->window.ptr, 0, INPUT_PADDING);
	in->unit_size = unit_size;
	in->ended = (intptr_t)converter == -1;
	if (in->ended)
		in->damage = "this system's iconv cannot convert UTF-16 or UTF-32";
	else
		in->converter = converter;
}

static void follow_byte_order_mark(struct input *in)
{
	static const struct {
		const char *mark;
		size_t len;
		const char *encoding;
	} marks[] = {
		{ "\xff\xfe\0\0", 4, "UTF-32LE" },
		{ "\0\0\xfe\xff", 4, "UTF-32BE" },
		{ "\xff\xfe", 2, "UTF-16LE" },
		{ "\xfe\xff", 2, "UTF-16BE" },
	};

	while (in->window.len < marks[0].len && fill(in))
		;
	if (slice_starts_with(buffered(in), SLICE(UTF8_BOM)))
		input_consume(in, strlen(UTF8_BOM));
	for (size_t i = 0; i < ARRAY_LEN(marks) && !in->start; i++) {
		if (slice_starts_with(buffered(in),
				      (struct slice){ marks[i].mark, marks[i].len })) {
			start_converter(in, marks[i].encoding, marks[i].len);
			return;
		}
	}
}

static void start(struct input *in)
{
	if (likely(in->started))
		return;
	in->started = true;
	while (in->unread.len < DECOMPRESS_MAGIC_LEN && read_raw(in))
		;
	in->decompressor = decompressor_new(in->unread);
	follow_byte_order_mark(in);
}

int input_seekable_fd(struct input *in)
{
	start(in);
	return in->seekable && !in->decompressor ? in->fd : -1;
}

struct slice input_peek(struct input *in, size_t wanted)
{
	start(in);
	while (buffered(in).len < wanted && fill(in))
		;
	return buffered(in);
}

void input_consume(struct input *in, size_t count)
{
	in->start += count;
}

bool input_skip(struct input *in, uint64_t count)
{
	for (size_t step; count && (step = MIN(input_peek(in, 1).len, count));) {
		input_consume(in, step);
		count -= step;
		/* The last byte is read, to learn that it is there. */
		if (count > READ_SIZE && count <= INT64_MAX && input_seekable_fd(in) >= 0 &&
		    !in->converter && !in->unread.len &&
		    lseek(in->fd, (off_t)(count - 1), SEEK_CUR) >= 0)
			count = 1;
	}
	return !count;
}

void input_end_lines_at_cr(struct input *in)
{
	in->has_cr_lines = true;
	turn_cr_into_lf(in->window.ptr, in->window.len);
}

/* Reads on until a line ends, and gives its length. What is over the limit is thrown away. */
static enum line_state read_line(struct input *in, size_t *len)
{
	size_t searched = buffered(in).len;
	bool too_long = false;

	while (fill(in)) {
		struct slice text = buffered(in);
		const char *newline = slice_find(slice_skip(text, searched), '\n');

		if (newline) {
			*len = (size_t)(newline - text.ptr);
			return too_long || *len > INPUT_MAX_LINE ? LINE_TOO_LONG : LINE_WHOLE;
		}
		if (text.len > INPUT_MAX_LINE) {
			too_long = true;
			input_consume(in, text.len);
		}
		searched = buffered(in).len;
	}
	*len = searched;
	return too_long ? LINE_TOO_LONG : searched ? LINE_CUT : LINE_NONE;
}

enum line_state input_line(struct input *in, struct slice *line)
{
	start(in);

	const char *newline = slice_find(buffered(in), '\n');
	size_t len = newline ? (size_t)(newline - buffered(in).ptr) : 0;
	enum line_state state = likely(newline) ? LINE_WHOLE : read_line(in, &len);
	struct slice text = buffered(in);

	input_consume(in, MIN(len + 1, text.len));
	while (state == LINE_WHOLE && len && text.ptr[len - 1] == '\r')
		len--;
	*line = slice_head(text, state == LINE_TOO_LONG ? 0 : len);
	slice_strip_prefix(line, SLICE(UTF8_BOM));
	in->line_number += state != LINE_NONE;
	return state;
}

enum line_state input_pasted_line(struct input *in, struct slice *line)
{
	enum line_state state = input_line(in, line);
	char *to = (char *)slice_search(*line, SLICE(UTF8_NBSP)); /* the window is ours to change */

	if (likely(!to))
		return state;
	for (struct slice rest = slice_between(to, slice_end(*line)); rest.len; to++) {
		if (slice_strip_prefix(&rest, SLICE(UTF8_NBSP))) {
			*to = ' ';
		} else {
			*to = rest.ptr[0];
			rest = slice_skip(rest, 1);
		}
	}
	*line = slice_between(line->ptr, to);
	return state;
}
