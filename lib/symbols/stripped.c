#include "symbols/stripped.h"

#include <glob.h>

#include "base/file.h"
#include "base/number.h"
#include "stream/stripped_name.h"

#define TELLING_PERCENT 20

void stripped_time_fini(struct stripped_time *time)
{
	vec_fini(&time->by_dso);
}

void stripped_time_add(struct stripped_time *time, const struct catalog *cat,
		       const struct record *rec)
{
	if (rec->kind != RECORD_SAMPLE ||
	    catalog_event_kind(cat, rec->sample.event) != EVENT_KIND_CPU)
		return;

	struct stack stack = catalog_stack(cat, rec->sample.stack);
	const struct frame *leaf =
		catalog_frame(cat, stack.depth ? stack.frames[stack.depth - 1] : 0);

	time->all = number_add(time->all, rec->sample.weight);
	if (frame_has_stripped_name(cat, leaf)) {
		uint64_t *weight = vec_at(&time->by_dso, leaf->dso);

		*weight = number_add(*weight, rec->sample.weight);
	}
}

/* dpkg may list a file under /lib that is mapped from /usr/lib. */
static bool is_in_file_list(const char *list_path, struct slice path)
{
	SCOPED(buf) list = { 0 };
	struct slice rest, line;

	slice_strip_prefix(&path, SLICE("/usr"));
	file_read(list_path, &list);
	for (rest = buf_slice(&list); slice_split(&rest, '\n', &line);) {
		slice_strip_prefix(&line, SLICE("/usr"));
		if (slice_equal(line, path))
			return true;
	}
	return false;
}

/* Appends the Debian or Ubuntu package that installed @path here, if one did. */
static void find_package(struct slice path, struct buf *package)
{
	glob_t lists;

	if (glob("/var/lib/dpkg/info/*.list", GLOB_NOSORT, NULL, &lists))
		return;
	for (size_t i = 0; i < lists.gl_pathc && !package->len; i++) {
		if (!is_in_file_list(lists.gl_pathv[i], path))
			continue;

		/* "NAME.list" or "NAME:ARCHITECTURE.list" */
		struct slice name = slice_basename(slice_of(lists.gl_pathv[i]));

		slice_strip_suffix(&name, SLICE(".list"));
		buf_add(package, slice_head(name, strcspn(name.ptr, ":")));
	}
	globfree(&lists);
}

static void advise(struct slice path, unsigned percent, struct sink *sink)
{
	SCOPED(buf) package = { 0 };
	SCOPED(buf) how = { 0 };

	find_package(path, &package);
	if (package.len)
		buf_printf(&how, "install %s-dbgsym (or -dbg)", buf_string(&package));
	else if (slice_starts_with(path, SLICE("/usr/lib64/")))
		buf_printf(&how, "run `dnf debuginfo-install %s`", path.ptr);
	else
		buf_add(&how,
			SLICE("install its debug package, or keep the symbols when you build it"));
	sink_advise(sink,
		    "%u%% of the CPU time is in functions of %s that have no symbols; for their "
		    "names, %s, or set DEBUGINFOD_URLS to a debuginfod server, and report again",
		    percent, path.ptr, buf_string(&how));
}

/* Its time is shown under the script's functions, or else other advice says how to get those. */
static bool is_interpreter(struct slice path)
{
	struct slice name = slice_basename(path);

	slice_strip_prefix(&name, SLICE("lib"));
	return slice_starts_with(name, SLICE("python")) || slice_starts_with(name, SLICE("ruby"));
}

void stripped_time_advise(const struct stripped_time *time, struct sink *sink)
{
	for (dso_id dso = 1; time->all && dso < time->by_dso.len; dso++) {
		struct slice path = catalog_name(sink->cat, catalog_dso(sink->cat, dso)->path);
		unsigned percent =
			(unsigned)(100 * (double)time->by_dso.items[dso] / (double)time->all);

		if (percent >= TELLING_PERCENT && !is_interpreter(path))
			advise(path, percent, sink);
	}
}
