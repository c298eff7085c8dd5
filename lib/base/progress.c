#include "base/progress.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/diag.h"
#include "base/file.h"

#define FIRST_DRAW_NS (500 * NS_PER_MS)
#define REDRAW_NS (100 * NS_PER_MS)
#define BAR_WIDTH 24
#define ERASE_LINE "\033[K"

void progress_init(struct progress *bar, const char *label, uint64_t total_bytes)
{
	const char *terminal = getenv("TERM");

	*bar = (struct progress){
		.label = label,
		.total_bytes = total_bytes,
		.next_draw_ns = clock_now_ns() + FIRST_DRAW_NS,
		.is_enabled = isatty(STDERR_FILENO) && !(terminal && !strcmp(terminal, "dumb")),
	};
}

void progress_fini(struct progress *bar)
{
	if (bar->is_drawn)
		file_write_all(STDERR_FILENO, SLICE(ERASE_LINE));
	bar->is_drawn = false;
}

static void add_bar(struct buf *line, double share)
{
	buf_add_byte(line, '[');
	for (int i = 0; i < BAR_WIDTH; i++)
		buf_add_byte(line, i < (int)(share * BAR_WIDTH) ? '#' : '.');
	buf_printf(line, "] %3d%% ", (int)(share * 100));
}

/* A line that wraps could not be drawn over. */
static void fit_to_terminal(struct buf *line)
{
	struct winsize size;

	if (!ioctl(STDERR_FILENO, TIOCGWINSZ, &size) && size.ws_col)
		line->len = MIN(line->len, (size_t)size.ws_col - 1);
}

void progress_update(struct progress *bar, uint64_t done_bytes)
{
	if (!bar->is_enabled || clock_now_ns() < bar->next_draw_ns)
		return;

	SCOPED(buf) line = { 0 };

	buf_printf(&line, "%s: ", diag_tool());
	if (bar->total_bytes)
		add_bar(&line, MIN((double)done_bytes / (double)bar->total_bytes, 1.0));
	buf_printf(&line, "%" PRIu64 " MiB ", done_bytes >> 20);
	diag_add_printable(&line, slice_of(bar->label));
	fit_to_terminal(&line);
	buf_add(&line, SLICE(ERASE_LINE "\r"));
	file_write_all(STDERR_FILENO, buf_slice(&line));
	bar->next_draw_ns = clock_now_ns() + REDRAW_NS;
	bar->is_drawn = true;
}
