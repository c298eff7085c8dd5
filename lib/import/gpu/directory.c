#include "import/gpu/directory.h"

#include <libgen.h>

#include "base/file.h"
#include "base/listing.h"
#include "guest/layout.h"
#include "stream/sink.h"

static bool dump_file(const char *path, const struct dump_options *options,
		      struct binaries *binaries, struct sink *sink, struct error *err)
{
	AUTO(input) *in = input_open(path, err);

	return in && dump_input(in, options, binaries, sink, err);
}

/* People compress old recordings in place. */
static bool is_raw_file(struct slice name)
{
	if (!slice_strip_suffix(&name, SLICE(".gz")))
		slice_strip_suffix(&name, SLICE(".zst"));
	return slice_ends_with(name, SLICE(RAW_SUFFIX));
}

bool gpu_path_is_raw(const char *path)
{
	struct slice name = slice_of(path);

	while (slice_strip_suffix(&name, SLICE("/")))
		;
	if (!file_is_directory(path))
		return is_raw_file(name);

	AUTO_FREE char *inside = xasprintf("%s/recording.pp", path);

	return slice_equal(slice_basename(name), SLICE("gpu")) && access(inside, F_OK) != 0;
}

static bool dump_folder(const char *folder, const struct dump_options *options,
			struct binaries *binaries, struct sink *sink, struct error *err)
{
	SCOPED(listing) names = { 0 };
	bool found_any = false;

	if (!listing_init(&names, folder, err))
		return false;
	vec_for_each(&names, name) {
		AUTO_FREE char *path = xasprintf("%s/%s", folder, *name);
		struct error failure;

		if (!is_raw_file(slice_of(*name)))
			continue;
		found_any = true;
		if (!dump_file(path, options, binaries, sink, &failure))
			sink_lose(sink, UNKNOWN, "GPU records", "%s", failure.message);
	}
	if (!found_any)
		sink_note(sink, "%s has no GPU records: no recorded process used CUDA", folder);
	return true;
}

/* The gpu/ folder that @path is, has or is in. */
static char *find_folder(const char *path)
{
	AUTO_FREE char *inside = xasprintf("%s/gpu", path);
	AUTO_FREE char *copy = xstrdup(path);

	if (file_is_directory(inside))
		return TAKE(inside);
	return xstrdup(file_is_directory(path) ? path : dirname(copy));
}

bool gpu_dump_path(const char *path, const struct dump_options *options,
		   const struct binary_search *search, struct sink *sink, struct error *err)
{
	AUTO_FREE char *folder = find_folder(path);
	AUTO_FREE char *symbols = xasprintf("%s/../symbols", folder);
	AUTO_FREE char *pack_mark = xasprintf("%s/../PACK", folder);
	struct binary_search where = *search;

	if (!where.saved_dir && strcmp(path, "-") && file_is_directory(symbols)) {
		where.saved_dir = symbols;
		where.is_foreign = !access(pack_mark, F_OK);
	}

	AUTO(binaries) *binaries = binaries_new(&where);

	if (file_is_directory(path) ? !dump_folder(folder, options, binaries, sink, err)
				    : !dump_file(path, options, binaries, sink, err))
		return false;
	binaries_report(binaries, sink);
	return true;
}

bool gpu_save_binaries(const char *gpu_dir, const struct binary_search *search, const char *to_dir,
		       struct error *err)
{
	const struct dump_options options = { .show_interpreter = true };
	AUTO(catalog) *cat = catalog_new();
	AUTO(binaries) *binaries = binaries_new(search);
	struct sink sink = null_sink(cat);

	return dump_folder(gpu_dir, &options, binaries, &sink, err) &&
	       binaries_save(binaries, to_dir, err);
}
