#include "import/perfdata/perf_reader.h"

#include <libgen.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "import/perfdata/convert.h"

/* The files of one recording share their binaries, so that the symbols are loaded once. */
struct perf_reader {
	struct perf_reader_options options;
	struct setting setting;
	struct binaries *binaries;
	char *kernel_release;
};

struct perf_reader *perf_reader_new(const struct perf_reader_options *options)
{
	struct perf_reader *reader = xcalloc(1, sizeof(*reader));

	reader->options = *options;
	return reader;
}

static void let_go(struct perf_reader *reader)
{
	binaries_free(TAKE(reader->binaries));
	free(TAKE(reader->kernel_release));
	setting_fini(&reader->setting);
}

void perf_reader_free(struct perf_reader *reader)
{
	if (reader)
		let_go(reader);
	free(reader);
}

bool perf_reader_settle(struct perf_reader *reader, struct error *err)
{
	const char *save_dir = reader->options.save_dir;
	bool is_saved = true;

	if (reader->binaries) {
		binaries_report(reader->binaries, reader->options.sink);
		is_saved = !save_dir || binaries_save(reader->binaries, save_dir, err);
	}
	let_go(reader);
	return is_saved;
}

/* Takes up the setting of the file at @path. */
static bool move_to(struct perf_reader *reader, const char *path, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(path);
	const char *directory = strcmp(path, "-") ? dirname(copy) : NULL;

	if (directory && reader->setting.is_recording &&
	    !strcmp(directory, reader->setting.directory))
		return true;
	if (!perf_reader_settle(reader, err))
		return false;
	if (directory)
		setting_init(&reader->setting, directory);
	return true;
}

static bool is_another_machine(const char *host)
{
	struct utsname machine;

	return host && !uname(&machine) && strcmp(host, machine.nodename);
}

static void start_binaries(struct perf_reader *reader, const struct perf_file *file,
			   const char *path)
{
	struct file_times times = file_times_of(path);
	const struct perf_header *header = perf_file_header(file);
	const struct setting *setting = &reader->setting;
	const char *release = header->kernel_release ?: setting->kernel_release;
	struct binary_search search = reader->options.search;

	reader->kernel_release = release ? xstrdup(release) : NULL;
	search.kernel_release = reader->kernel_release;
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
	reader->binaries = binaries_new(&search);
}

/* Takes over @given, which is NULL if it could not be opened. */
static bool add_file(struct perf_reader *reader, struct perf_file *given, const char *path,
		     struct error *err)
{
	AUTO(perf_file) *file = given;
	struct perf_record first;

	if (!file || !move_to(reader, path, err))
		return false;

	bool has_records = perf_file_next(file, &first);

	if (!reader->binaries)
		start_binaries(reader, file, path);
	convert_file(&(struct conversion){
		.file = file,
		.first = has_records ? &first : NULL,
		.setting = &reader->setting,
		.binaries = reader->binaries,
		.sink = reader->options.sink,
		.writer = reader->options.writer,
	});
	return true;
}

bool perf_reader_add_input(struct perf_reader *reader, struct input *in, const char *path,
			   struct error *err)
{
	return add_file(reader, perf_file_from_input(in, err), path, err);
}

bool perf_reader_add_path(struct perf_reader *reader, const char *path, struct error *err)
{
	return add_file(reader, perf_file_open(path, path, err), path, err);
}
