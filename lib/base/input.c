#include "base/input.h"

#include <errno.h>
#include <fcntl.h>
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
	bool started, ended, seekable;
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

static void start(struct input *in)
{
	if (in->started)
		return;
	in->started = true;
	while (in->unread.len < DECOMPRESS_MAGIC_LEN && read_raw(in))
		;
	in->decompressor = decompressor_new(in->unread);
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

static struct slice buffered(const struct input *in)
{
	return slice_skip(buf_slice(&in->window), in->start);
}

/* Adds to the window. Returns false at the end of the input. */
static bool fill(struct input *in)
{
	struct buf *window = &in->window;

	if (in->ended)
		return false;
	start(in);
	if (in->start) {
		window->len -= in->start;
		memmove(window->ptr, window->ptr + in->start, window->len);
		in->start = 0;
	}

	size_t room = in->decompressor ? READ_SIZE : in->read_size;
	char *to = buf_reserve(window, room + INPUT_PADDING);
	size_t got = in->decompressor ? read_compressed(in, to, room) : read_plain(in, to, room);

	memset(to + got, 0, INPUT_PADDING);
	window->len += got;
	in->ended = !got;
	return got;
}

int input_seekable_fd(struct input *in)
{
	start(in);
	return in->seekable && !in->decompressor ? in->fd : -1;
}

struct slice input_peek(struct input *in, size_t wanted)
{
	while (buffered(in).len < wanted && fill(in))
		;
	return buffered(in);
}

void input_consume(struct input *in, size_t count)
{
	in->start += count;
}

void input_skip_bom(struct input *in)
{
	const struct slice bom = SLICE(UTF8_BOM);

	if (slice_starts_with(input_peek(in, bom.len), bom))
		input_consume(in, bom.len);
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
	if (unlikely(!in->line_number))
		input_skip_bom(in);

	const char *newline = slice_find(buffered(in), '\n');
	size_t len = newline ? (size_t)(newline - buffered(in).ptr) : 0;
	enum line_state state = likely(newline) ? LINE_WHOLE : read_line(in, &len);
	struct slice text = buffered(in);

	input_consume(in, MIN(len + 1, text.len));
	while (state == LINE_WHOLE && len && text.ptr[len - 1] == '\r')
		len--;
	*line = slice_head(text, state == LINE_TOO_LONG ? 0 : len);
	in->line_number += state != LINE_NONE;
	return state;
}
