#include "view/page/remarks.h"

#include <time.h>

#include "base/diag.h"
#include "base/number.h"
#include "view/amount.h"
#include "view/page/samples.h"

#define MAX_REMARKS 40

void remarks_fini(struct remarks *remarks)
{
	vec_fini(&remarks->shown);
}

static void add_remark(struct remarks *remarks, struct catalog *cat, const char *side,
		       name_id source, struct slice text)
{
	SCOPED(buf) line = { 0 };

	if (remarks->count++ >= MAX_REMARKS)
		return;
	buf_printf(&line, "%s%s%s", side, catalog_name(cat, source).ptr, source ? ": " : "");
	diag_add_printable(&line, text);
	vec_push(&remarks->shown, catalog_add_name(cat, buf_slice(&line)));
}

static void add_losses(struct remarks *remarks, const struct profile *profile, const char *side)
{
	SCOPED(buf) text = { 0 };

	vec_for_each(&profile->losses, lost) {
		text.len = 0;
		lost_describe(profile->sink.cat, lost, &text);
		add_remark(remarks, profile->sink.cat, side, lost->source, buf_slice(&text));
	}
}

static void add_notes(struct remarks *remarks, const struct profile *profile, const char *side)
{
	struct catalog *cat = profile->sink.cat;

	vec_for_each(&profile->notes, note)
		add_remark(remarks, cat, side, note->source, catalog_name(cat, note->text));
}

static struct remarks collect(const struct flame *flame,
			      void (*add)(struct remarks *, const struct profile *, const char *))
{
	struct remarks remarks = { 0 };

	if (flame->comparison)
		add(&remarks, flame->comparison->before, "before: ");
	add(&remarks, flame->profile, flame->comparison ? "after: " : "");
	if (remarks.count > MAX_REMARKS) {
		AUTO_FREE char *rest =
			xasprintf("and %s more", amount_count(remarks.count - MAX_REMARKS).text);

		vec_push(&remarks.shown, catalog_add_string(flame->profile->sink.cat, rest));
	}
	return remarks;
}

struct remarks remarks_of_losses(const struct flame *flame)
{
	return collect(flame, add_losses);
}

struct remarks remarks_of_notes(const struct flame *flame)
{
	return collect(flame, add_notes);
}

static bool is_source_file(struct slice word)
{
	static const char *const endings[] = { ".py", ".rb",  ".js", ".mjs", ".ts", ".jar", ".sh",
					       ".pl", ".php", ".c",  ".cc",  ".cu", ".cpp", ".rs" };

	if (word.ptr[0] == '-' || memchr(word.ptr, '=', word.len))
		return false;
	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		if (slice_ends_with(word, slice_of(endings[i])))
			return true;
	return false;
}

void add_short_command(struct buf *to, struct slice command_line)
{
	struct slice word = SLICE(""), last = word;

	slice_split(&command_line, ' ', &word);

	bool is_python = slice_starts_with(slice_basename(word), SLICE("python"));

	buf_add(to, slice_basename(word));
	while (slice_split(&command_line, ' ', &word)) {
		if (word.len &&
		    (is_source_file(word) || (is_python && slice_equal(last, SLICE("-m"))))) {
			buf_add_byte(to, ' ');
			buf_add(to, slice_basename(word));
			return;
		}
		last = word;
	}
}

/* The tally of the first event that weighs most, or NULL. */
static const struct tally *heaviest_tally(const struct profile *profile)
{
	const struct tally *heaviest = NULL;

	vec_for_each(&profile->tallies, tally)
		if (profile->events.len && tally->key->event == profile->events.items[0] &&
		    (!heaviest || tally->weight > heaviest->weight))
			heaviest = tally;
	return heaviest;
}

static void add_start_time(const struct profile *profile, struct buf *to)
{
	struct interval times = profile_interval(profile);
	time_t seconds = (time_t)(times.first_ns / NS_PER_SECOND);
	struct tm parts;
	char text[64];

	if (profile->unix_times && times.first_ns != UNKNOWN && gmtime_r(&seconds, &parts) &&
	    strftime(text, sizeof(text), ", %Y-%m-%d %H:%M:%S UTC", &parts))
		buf_add(to, slice_of(text));
}

/* That of the process that was seen first, which is the one that the user started. */
static struct slice first_command(const struct page_samples *samples)
{
	struct slice command = SLICE("");

	for (uint32_t i = 0; !command.len && i < intern_count(&samples->threads); i++)
		command = page_samples_command(samples, i);
	return command;
}

static void add_program(const struct flame *flame, struct buf *to)
{
	const struct catalog *cat = flame->profile->sink.cat;
	const struct tally *heaviest = heaviest_tally(flame->profile);
	bool has_path = flame->path && strcmp(flame->path, "-") != 0;
	struct slice command = flame->samples ? first_command(flame->samples) : SLICE("");

	if (command.len)
		add_short_command(to, command);
	else if (heaviest && heaviest->key->comm)
		buf_add(to, catalog_name(cat, heaviest->key->comm));
	else
		buf_add(to,
			has_path ? slice_basename(slice_of(flame->path)) : SLICE("Flame graph"));
}

void flame_add_title(const struct flame *flame, struct buf *to)
{
	if (flame->title) {
		buf_add(to, slice_of(flame->title));
	} else if (flame->comparison) {
		buf_printf(to, "%s \u2192 %s", flame->before_path ?: "before",
			   flame->path ?: "after");
	} else {
		add_program(flame, to);
		add_start_time(flame->profile, to);
	}
}
