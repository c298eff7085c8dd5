#include "import/perfdata/inflow.h"

#include "base/decompress.h"
#include "import/perfdata/salvage.h"

#define STEP_SIZE ((size_t)256 << 10)

void inflow_fini(struct inflow *flow)
{
	decompressor_free(flow->decompressor);
	buf_fini(&flow->window);
}

void inflow_add(struct inflow *flow, struct slice compressed)
{
	if (!flow->decompressor)
		flow->decompressor = decompressor_new(compressed);
	if (flow->decompressor) {
		flow->unread = compressed;
	} else if (compressed.len) {
		flow->has_failed = true;
		flow->lost_bytes += compressed.len;
	}
}

void inflow_interrupt(struct inflow *flow)
{
	decompressor_free(TAKE(flow->decompressor));
	flow->lost_bytes += flow->unread.len;
	flow->unread.len = 0;
	flow->window.len = flow->start = 0;
	flow->is_astray = true;
}

static bool fail(struct inflow *flow)
{
	flow->has_failed = true;
	inflow_interrupt(flow);
	return false;
}

static bool fill(struct inflow *flow)
{
	struct buf *window = &flow->window;

	if (flow->start) {
		window->len -= flow->start;
		memmove(window->ptr, window->ptr + flow->start, window->len);
		flow->start = 0;
	}

	char *to = buf_reserve(window, STEP_SIZE);
	size_t made = decompressor_run(flow->decompressor, &flow->unread, to, STEP_SIZE);

	window->len += made;
	if (!made && decompressor_damage(flow->decompressor, false))
		return fail(flow);
	return made;
}

bool inflow_next(struct inflow *flow, const struct perf_events *events, struct perf_record *rec)
{
	if (!flow->decompressor)
		return false;
	do {
		struct window window = { inflow_unfinished(flow), true };
		bool is_found;

		if (flow->is_astray) {
			flow->start += salvage_search(events, window, &is_found);
			flow->is_astray = !is_found;
			window.bytes = inflow_unfinished(flow);
		}

		enum verdict verdict = salvage_judge(events, window, rec);

		/* zstd copies from earlier output, so wrong bytes would spread to later records. */
		if (verdict == VERDICT_DAMAGE)
			return fail(flow);
		if (verdict == VERDICT_RECORD) {
			flow->start += perf_record_bytes(rec).len;
			return true;
		}
	} while (fill(flow));
	return false;
}
