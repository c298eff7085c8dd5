#include "join/totals/compact.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/command.h"
#include "base/file.h"
#include "guest/sample_layout.h"
#include "import/sampler/samples.h"
#include "join/totals/totals.h"
#include "join/totals/trim_maps.h"
#include "recording/recording.h"
#include "stream/reader.h"

/* Every collector gets a record into its file within this time. */
#define WRITE_DELAY_NS (2 * NS_PER_SECOND)

/* File times are coarse, and may lag the clock by this much. */
#define FILE_TIME_ERROR_NS (20 * NS_PER_MS)

/* While perf is rotated, it writes to the last two of its files. */
#define OPEN_PERF_FILES 2

/* Perf maps are a reason for a cut once they have grown by this part of the limit. */
#define MAPS_SHARE_WORTH_A_CUT 16

struct closed_file {
	char *path;
	uint64_t bytes;
	int64_t changed_ns; /* on the recording's clock */
	bool is_chosen;
};

struct compaction {
	const char *dir;
	bool has_ended;
	int64_t file_clock_offset_ns; /* file times less the recording's */
	VEC(struct closed_file) files;
	struct sink filter, *totals;
};

static void compaction_fini(struct compaction *compaction)
{
	vec_for_each(&compaction->files, file)
		free(file->path);
	vec_fini(&compaction->files);
}

static void consider(struct compaction *compaction, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat info;

	if (fd < 0 || fstat(fd, &info) || !S_ISREG(info.st_mode))
		return;
	if (flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK)
		return;

	struct closed_file file = { .path = xstrdup(path),
				    .bytes = (uint64_t)info.st_size,
				    .changed_ns = file_time_ns(info.st_mtim) -
						  compaction->file_clock_offset_ns };

	/* The sampler writes through a mapping, which changes a file's time only once a page. */
	if (slice_ends_with(slice_of(path), SLICE(SAMPLE_SUFFIX)))
		file.changed_ns = MAX(file.changed_ns, sampler_last_time_ns(path));
	vec_push(&compaction->files, file);
}

static int compare_ages(const void *a, const void *b)
{
	return COMPARE(((const struct closed_file *)a)->changed_ns,
		       ((const struct closed_file *)b)->changed_ns);
}

static void list_closed_files(struct compaction *compaction)
{
	static const char *const stems[] = { RECORDING_PERF, RECORDING_DWARF, RECORDING_FP };
	static const char *const folders[] = { RECORDING_GPU, RECORDING_SAMPLER, RECORDING_WAIT };

	for (size_t i = 0; i < ARRAY_LEN(stems); i++) {
		SCOPED(listing) paths = { 0 };

		recording_list_perf_files(&paths, compaction->dir, stems[i]);
		for (size_t k = 0; k + (compaction->has_ended ? 0 : OPEN_PERF_FILES) < paths.len;
		     k++)
			consider(compaction, paths.items[k]);
	}
	for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
		AUTO_FREE char *folder = xasprintf("%s/%s", compaction->dir, folders[i]);
		SCOPED(listing) names = { 0 };
		struct error ignored;

		listing_init(&names, folder, &ignored);
		vec_for_each(&names, name) {
			AUTO_FREE char *path = xasprintf("%s/%s", folder, *name);

			/* Those without a number, such as the sampler's settings, hold no records.
			 */
			if (isdigit((unsigned char)**name))
				consider(compaction, path);
		}
	}
	vec_sort(&compaction->files, compare_ages);
}

/*
 * Chooses the oldest files, until the rest leave room to grow. If the perf maps are what is
 * left, the cut is as late as it can be. Returns the cut, or 0. It is at a whole second, as the
 * GPU's idle time comes added up by the second.
 */
static int64_t choose_files(struct compaction *compaction, uint64_t max_bytes)
{
	int64_t written_ns = (clock_now_ns() - WRITE_DELAY_NS) / NS_PER_SECOND * NS_PER_SECOND;
	int64_t latest_ns = compaction->has_ended ? INT64_MAX : written_ns;
	uint64_t bytes = recording_size(compaction->dir);
	uint64_t goal = compact_threshold(max_bytes) / (compaction->has_ended ? 1 : 2);
	int64_t cut_ns = 0;

	vec_for_each(&compaction->files, file) {
		if (bytes <= goal || file->changed_ns + FILE_TIME_ERROR_NS > latest_ns)
			break;
		file->is_chosen = true;
		bytes -= MIN(bytes, file->bytes);
		cut_ns = file->changed_ns + FILE_TIME_ERROR_NS;
	}
	if (bytes > goal && trim_maps_growth(compaction->dir) > max_bytes / MAPS_SHARE_WORTH_A_CUT)
		cut_ns = MAX(cut_ns, MIN(latest_ns, clock_now_ns()));
	return (cut_ns + NS_PER_SECOND - 1) / NS_PER_SECOND * NS_PER_SECOND;
}

/* gather itself names a file without its folder. */
static bool is_of_file_that_stays(const struct compaction *compaction, const struct catalog *cat,
				  const struct lost *lost)
{
	AUTO_FREE char *folder = xasprintf("%s/", compaction->dir);
	struct slice text = catalog_name(cat, lost->reason);
	bool is_gathers = slice_equal(catalog_name(cat, lost->source), SLICE("gather"));

	vec_for_each(&compaction->files, file) {
		struct slice path = slice_of(file->path);

		if (file->is_chosen && slice_search(text, is_gathers ? slice_basename(path) : path))
			return false;
	}
	return is_gathers || slice_search(text, slice_of(folder));
}

/* What is wrong with a file that stays, such as its ragged end, will be seen again if it lasts. */
static void pass_unless_of_open_file(struct sink *sink, const struct record *rec)
{
	struct compaction *compaction = CONTAINER_OF(sink, struct compaction, filter);

	if (rec->kind != RECORD_LOST || !is_of_file_that_stays(compaction, sink->cat, &rec->lost))
		sink_put(compaction->totals, rec);
}

static bool add_up(struct compaction *compaction, struct totals *totals, int64_t cut_ns,
		   struct error *err)
{
	SCOPED(command) gather = { .leads_group = true };

	compaction->totals = totals_sink(totals);
	compaction->filter =
		(struct sink){ .cat = compaction->totals->cat, .put = pass_unless_of_open_file };
	command_add_stage(&gather, "gather");
	command_add(&gather, "--detail");
	command_add(&gather, "--cut=%" PRId64, cut_ns / NS_PER_SECOND);
	command_add(&gather, "--");
	command_add(&gather, "%s", compaction->dir);
	vec_push(&gather.settings, xstrdup(QUIET_VARIABLE "=lost,note"));
	if (!command_start(&gather, compaction->dir, err) ||
	    !reader_read(gather.output, &compaction->filter, READER_IGNORE_LOSS, err))
		return false;

	int status = command_wait(&gather);
	AUTO_FREE char *ending = command_describe_end(status);

	return !status || error_set(err, "nothing was folded: gather %s", ending);
}

/* A file server has a clock of its own, so the time is asked of the file system. */
static bool find_file_clock(struct compaction *compaction, int lock_fd, struct error *err)
{
	struct stat lock;

	if (futimens(lock_fd, NULL) || fstat(lock_fd, &lock))
		return error_errno(err, "cannot write in %s", compaction->dir);
	compaction->file_clock_offset_ns = file_time_ns(lock.st_mtim) - clock_now_ns();
	return true;
}

bool compact_recording(const char *dir, uint64_t max_bytes, bool has_ended, struct error *err)
{
	SCOPED(compaction) compaction = { .dir = dir, .has_ended = has_ended };
	AUTO_FREE char *lock_path = xasprintf("%s/" RECORDING_LOCK, dir);

	/* File times tell the recording's time only on its machine, and until that restarts. */
	if (!recording_is_live(dir))
		return error_set(err, "%s is not being recorded", dir);
	if (!has_ended && recording_size(dir) <= compact_threshold(max_bytes))
		return true;

	AUTO_CLOSE int lock_fd = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (lock_fd < 0)
		return error_errno(err, "cannot write %s", lock_path);
	if (!find_file_clock(&compaction, lock_fd, err))
		return false;
	list_closed_files(&compaction);

	bool is_due = !has_ended || recording_size(dir) > max_bytes;
	int64_t cut_ns = is_due ? choose_files(&compaction, max_bytes) : 0;

	if (!cut_ns && !has_ended)
		return true;

	AUTO(totals) *totals = cut_ns ? totals_open(dir, cut_ns, err) : NULL;

	if (cut_ns && (!totals || !add_up(&compaction, totals, cut_ns, err)))
		return false;
	/* A reader must see the old totals with the old files, or the new with the new. */
	flock(lock_fd, LOCK_EX);
	if (cut_ns && !totals_save(totals, max_bytes / 4, err))
		return false;
	vec_for_each(&compaction.files, file)
		if (file->is_chosen)
			unlink(file->path);
	trim_maps(dir, cut_ns, has_ended);
	return true;
}
