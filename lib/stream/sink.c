#include "stream/sink.h"

#include <inttypes.h>

#include "base/diag.h"

void lost_describe(const struct catalog *cat, const struct lost *lost, struct buf *to)
{
	struct slice what = lost->what ? catalog_name(cat, lost->what) : SLICE("records");

	if (lost->count == 1)
		slice_strip_suffix(&what, SLICE("s"));
	buf_add(to, SLICE("lost "));
	if (lost->count != UNKNOWN)
		buf_printf(to, "%" PRId64 " ", lost->count);
	buf_add(to, what);
	if (lost->pid != UNKNOWN)
		buf_printf(to, " of pid %" PRId64, lost->pid);
	buf_add(to, SLICE(": "));
	buf_add(to, catalog_name(cat, lost->reason));
}

bool sink_is_quiet(const char *kind)
{
	return strstr(getenv(QUIET_VARIABLE) ?: "", kind);
}

void sink_put_lost(struct sink *sink, const struct lost *lost)
{
	struct record rec = { .kind = RECORD_LOST, .origin = sink->origin, .lost = *lost };
	SCOPED(buf) text = { 0 };

	if (!lost->source)
		rec.lost.source = catalog_add_string(sink->cat, diag_tool());
	lost_describe(sink->cat, lost, &text);
	if (!sink_is_quiet("lost"))
		diag_print("%s", buf_string(&text));
	diag_mark_loss();
	sink_put(sink, &rec);
}

PRINTF_LIKE(2, 0)
static name_id add_formatted(struct catalog *cat, const char *format, va_list args)
{
	SCOPED(buf) text = { 0 };

	buf_vprintf(&text, format, args);
	return catalog_add_name(cat, buf_slice(&text));
}

void sink_lose(struct sink *sink, int64_t count, const char *what, const char *reason, ...)
{
	struct lost lost = { .time_ns = UNKNOWN, .pid = UNKNOWN, .count = count };
	va_list args;

	va_start(args, reason);
	lost.reason = add_formatted(sink->cat, reason, args);
	va_end(args);
	lost.what = catalog_add_string(sink->cat, what);
	sink_put_lost(sink, &lost);
}

static void put_note(struct sink *sink, name_id text)
{
	struct record rec = { .kind = RECORD_NOTE, .origin = sink->origin };

	rec.note.text = text;
	rec.note.source = catalog_add_string(sink->cat, diag_tool());
	sink_put(sink, &rec);
}

void sink_note(struct sink *sink, const char *text, ...)
{
	va_list args;

	va_start(args, text);

	name_id line = add_formatted(sink->cat, text, args);

	va_end(args);
	if (!sink_is_quiet("note"))
		diag_print("%s", catalog_name(sink->cat, line).ptr);
	put_note(sink, line);
}

void sink_advise(struct sink *sink, const char *text, ...)
{
	va_list args;

	va_start(args, text);
	put_note(sink, add_formatted(sink->cat, text, args));
	va_end(args);
}

static void drop_record(struct sink *sink, const struct record *rec)
{
	(void)sink;
	(void)rec;
}

struct sink null_sink(struct catalog *cat)
{
	return (struct sink){ .cat = cat, .put = drop_record };
}
