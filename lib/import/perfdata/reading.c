#include "import/perfdata/reading.h"

#include <libgen.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "import/perfdata/convert.h"
#include "import/perfdata/numbered.h"

/* The files of one recording share their binaries, so that the symbols are loaded once. */
struct reading {
	struct reading_options options;
	struct setting setting;
	struct binaries *binaries;
	char *kernel_release;
	const char *pack_name, *pack_dir; /* while an unpacked archive is being read */
};

struct reading *reading_new(const struct reading_options *options)
{
	struct reading *reading = xcalloc(1, sizeof(*reading));

	reading->options = *options;
	return reading;
}

static void let_go(struct reading *reading)
{
	binaries_free(TAKE(reading->binaries));
	free(TAKE(reading->kernel_release));
	setting_fini(&reading->setting);
}

void reading_free(struct reading *reading)
{
	if (reading)
		let_go(reading);
	free(reading);
}

bool reading_settle(struct reading *reading, struct error *err)
{
	const char *save_dir = reading->options.save_dir;
	bool is_saved = true;

	if (reading->binaries) {
		binaries_report(reading->binaries, reading->options.sink);
		is_saved = !save_dir || binaries_save(reading->binaries, save_dir, err);
	}
	let_go(reading);
	return is_saved;
}

/* Takes up the setting of the file at @path. */
static bool move_to(struct reading *reading, const char *path, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(path);
	const char *directory = strcmp(path, "-") ? dirname(copy) : NULL;

	if (directory && reading->setting.is_recording &&
	    !strcmp(directory, reading->setting.directory))
		return true;
	if (!reading_settle(reading, err))
		return false;
	if (directory)
		setting_init(&reading->setting, directory);
	return true;
}

static bool is_another_machine(const char *host)
{
	struct utsname machine;

	return host && !uname(&machine) && strcmp(host, machine.nodename);
}

static void start_binaries(struct reading *reading, const struct perf_file *file, const char *path)
{
	struct file_times times = file_times_of(path);
	const struct perf_header *header = perf_file_header(file);
	const struct setting *setting = &reading->setting;
	const char *release = header->kernel_release ?: setting->kernel_release;
	struct binary_search search = reading->options.search;

	reading->kernel_release = release ? xstrdup(release) : NULL;
	search.kernel_release = reading->kernel_release;
	search.saved_dir = setting->saved_dir;
	search.is_foreign |=
		setting->is_unpacked || is_another_machine(header->host ?: setting->host);
	search.recording_start_ns = times.created_ns;
	search.recording_end_ns = MAX(times.written_ns, setting->written_ns);
	if (header->events.list.len) {
		search.has_clock_id = header->events.list.items[0]->attr.use_clockid;
		search.clock_id = header->events.list.items[0]->attr.clockid;
	}
	/* As in perf, the frames of unwound stacks are named from the debug information. */
	vec_for_each(&header->events.list, event)
		search.source_names |= !!((*event)->attr.sample_type & PERF_SAMPLE_STACK_USER);
	reading->binaries = binaries_new(&search);
}

/* Takes over @given, which is NULL if it could not be opened. */
static bool add_file(struct reading *reading, struct perf_file *given, const char *path,
		     struct error *err)
{
	AUTO(perf_file) *file = given;
	struct perf_record first;

	if (!file || !move_to(reading, path, err))
		return false;

	bool has_records = perf_file_next(file, &first);

	if (!reading->binaries)
		start_binaries(reading, file, path);
	convert_file(&(struct conversion){
		.file = file,
		.first = has_records ? &first : NULL,
		.setting = &reading->setting,
		.binaries = reading->binaries,
		.sink = reading->options.sink,
		.writer = reading->options.writer,
	});
	return true;
}

bool reading_add_input(struct reading *reading, struct input *in, const char *path,
		       struct error *err)
{
	return add_file(reading, perf_file_from_input(in, err), path, err);
}

/* A file in a pack is "PACK(FILE)", as linkers write the member of an archive. */
static char *shown_name(const struct reading *reading, const char *path)
{
	if (!reading->pack_dir)
		return xstrdup(path);

	const char *inside = path + strlen(reading->pack_dir);

	return *inside ? xasprintf("%s(%s)", reading->pack_name, inside + 1)
		       : xstrdup(reading->pack_name);
}

static bool open_and_add(struct reading *reading, const char *path, struct error *err)
{
	AUTO_FREE char *name = shown_name(reading, path);

	return add_file(reading, perf_file_open(path, name, err), path, err);
}

/* Returns how many of perf's files @dir has. One that cannot be opened costs only itself. */
static size_t add_recording(struct reading *reading, const char *dir)
{
	SCOPED(listing) parts = { 0 };
	AUTO_FREE char *first = xasprintf("%s/perf.data", dir);
	struct error err;

	if (!access(first, F_OK))
		vec_push(&parts, TAKE(first));
	numbered_files_list(&parts, dir, "perf", ".data", &err);
	vec_for_each(&parts, part)
		if (!open_and_add(reading, *part, &err))
			sink_lose(reading->options.sink, UNKNOWN, "samples", "%s", err.message);
	return parts.len;
}

/* Under Slurm or MPI each rank has a recording of its own. */
static size_t add_ranks(struct reading *reading, const char *dir)
{
	SCOPED(listing) names = { 0 };
	struct error ignored;
	size_t files = 0;

	listing_init(&names, dir, &ignored);
	vec_for_each(&names, name) {
		AUTO_FREE char *rank = xasprintf("%s/%s", dir, *name);
		AUTO_FREE char *recording = xasprintf("%s/" RECORDING_FILE, rank);

		if (!access(recording, F_OK))
			files += add_recording(reading, rank);
	}
	return files;
}

bool reading_add_path(struct reading *reading, const char *path, struct error *err)
{
	AUTO_FREE char *name = shown_name(reading, path);

	if (!file_is_directory(path) || perf_file_is_directory(path))
		return open_and_add(reading, path, err);
	if (access(path, R_OK | X_OK))
		return error_errno(err, "%s", path);
	if (add_recording(reading, path) || add_ranks(reading, path))
		return true;
	return error_set(err, "%s holds no perf.data; for GPU records use `perfpipe cupti-dump`",
			 name);
}

bool reading_add_unpacked(struct reading *reading, const char *dir, const char *pack_name,
			  struct error *err)
{
	reading->pack_dir = dir;
	reading->pack_name = pack_name;

	bool is_read = reading_add_path(reading, dir, err) && reading_settle(reading, err);

	reading->pack_dir = reading->pack_name = NULL;
	return is_read;
}
