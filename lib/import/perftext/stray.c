#include "import/perftext/stray.h"

#include "import/perftext/warning.h"

#define STRAY_MAX_LEN ((size_t)64 << 10)
#define PATH_MAX_NEWLINES 8

struct slice stray_last_line(const struct stray *stray)
{
	return slice_skip(buf_slice(&stray->text), stray->last_start);
}

void stray_fini(struct stray *stray)
{
	buf_fini(&stray->text);
}

void stray_add(struct stray *stray, struct slice line, uint64_t number)
{
	if (!stray->count++) {
		stray->first_line = number;
		stray->text.len = 0;
		stray->is_whole = stray->is_prose = stray->is_indented = true;
		stray->is_warning = warning_has_opening(line);
	} else if (stray->text.len > STRAY_MAX_LEN) {
		stray->text.len = 0;
		stray->is_whole = false;
	} else {
		buf_add_byte(&stray->text, '\n');
	}
	stray->last_start = stray->text.len;
	buf_add(&stray->text, line);
	stray->is_prose &= warning_is_likely(line);
	stray->is_warning &= stray->is_prose;
	stray->is_indented &= slice_starts_with(line, SLICE(" "));
}

bool stray_may_start_comm(const struct stray *stray)
{
	return stray->count && stray->is_whole && stray->text.len <= COMM_MAX_LEN;
}

/* The lines and then @line. The length of @stray->text stays as it was. */
static struct slice join(struct stray *stray, struct slice line)
{
	size_t len = stray->text.len;

	buf_add_byte(&stray->text, '\n');
	buf_add(&stray->text, line);

	struct slice joined = buf_slice(&stray->text);

	stray->text.len = len;
	return joined;
}

bool stray_join_header(struct stray *stray, struct slice line, unsigned last_columns,
		       struct header *header)
{
	return stray_may_start_comm(stray) &&
	       header_parse(join(stray, line), last_columns, header) == HEADER_CERTAIN &&
	       header->comm.len <= COMM_MAX_LEN && slice_find(header->comm, '\n');
}

bool stray_join_frame(struct stray *stray, struct slice line, struct frame_text *frame)
{
	/* A newline in a symbol cannot be told from a message that landed there. */
	return stray->count && stray->count <= PATH_MAX_NEWLINES && stray->is_whole &&
	       slice_ends_with(line, SLICE(")")) && !slice_starts_with(line, SLICE("\t")) &&
	       frame_text_parse_line(join(stray, line), frame) && slice_find(frame->path, '\n') &&
	       !slice_find(frame->symbol, '\n') && !slice_find(frame->path, '\t');
}
