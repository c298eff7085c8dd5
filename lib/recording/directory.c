#include "recording/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/listing.h"

#define DEFAULT_NAME "perfpipe.out"

static bool remove_entry(const char *path, struct error *err)
{
	return file_remove_tree(path) || error_errno(err, "cannot remove %s", path);
}

static bool clear(const char *dir, struct error *err)
{
	SCOPED(listing) names = { 0 };

	if (!listing_init(&names, dir, err))
		return false;
	vec_for_each(&names, name) {
		AUTO_FREE char *path = xasprintf("%s/%s", dir, *name);

		if (recording_owns_name(*name) && !remove_entry(path, err))
			return false;
	}
	return true;
}

/* Fails if @dir has any of those names but perf.data. */
static bool check_unused(const char *dir, struct error *err)
{
	SCOPED(listing) names = { 0 };

	if (!listing_init(&names, dir, err))
		return false;
	vec_for_each(&names, name)
		if (recording_owns_name(*name) && strcmp(*name, "perf.data"))
			return error_set(err, "%s/%s is in the way; move it, or choose another -o",
					 dir, *name);
	return true;
}

static bool make_with_parents(char *path, struct error *err)
{
	for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700); /* if this matters, the last one fails too */
		*slash = '/';
	}
	return !mkdir(path, 0700) || (errno == EEXIST && file_is_directory(path)) ||
	       error_errno(err, "cannot make the directory %s", path);
}

static char *make_unused_default(struct error *err)
{
	for (unsigned number = 0;; number++) {
		AUTO_FREE char *name =
			number ? xasprintf(DEFAULT_NAME ".%u", number) : xstrdup(DEFAULT_NAME);

		if (!mkdir(name, 0700))
			return TAKE(name);
		if (errno != EEXIST) {
			error_errno(err, "cannot make the directory %s", name);
			return NULL;
		}
	}
}

static char *make_directory(const char *wanted, const char *rank, struct error *err)
{
	char host[HOST_NAME_MAX + 1] = "";

	if (!wanted && !rank)
		return make_unused_default(err);
	gethostname(host, sizeof(host) - 1);

	/* Ranks cannot agree on an unused name, so theirs is always the first. */
	AUTO_FREE char *dir = rank ? xasprintf("%s/%s-rank%s", wanted ?: DEFAULT_NAME, host, rank)
				   : xstrdup(wanted);

	return make_with_parents(dir, err) ? TAKE(dir) : NULL;
}

/* A file system without locks, as some on clusters are, counts as unlocked. */
static bool lock(int fd)
{
	return !flock(fd, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK;
}

static bool make_room(const char *dir, const char *log, bool replace, struct error *err)
{
	AUTO_CLOSE int earlier = open(log, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	AUTO_FREE char *perf_data = xasprintf("%s/perf.data", dir);
	bool has_perf_data = !access(perf_data, F_OK);

	if (earlier >= 0 && !lock(earlier))
		return error_set(err, "another perfrec is recording to %s", dir);
	if ((earlier >= 0 || has_perf_data) && !replace)
		return error_set(err,
				 "%s already holds a recording; choose another -o, "
				 "or replace it with --force",
				 dir);
	/* perf leaves a perf.data anywhere. Without our log, a folder "gpu" is someone's own. */
	if (earlier < 0)
		return check_unused(dir, err) && (!has_perf_data || remove_entry(perf_data, err));
	return clear(dir, err) && remove_entry(log, err);
}

int directory_claim(const char *wanted, const char *rank, bool replace, char **path,
		    struct error *err)
{
	AUTO_FREE char *dir = make_directory(wanted, rank, err);

	if (!dir)
		return -1;

	AUTO_FREE char *log = xasprintf("%s/" RECORDING_LOG, dir);

	if (!make_room(dir, log, replace, err))
		return -1;
	*path = realpath(dir, NULL);

	int fd = *path ? open(log, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;

	if (fd < 0)
		error_errno(err, "cannot create %s", log);
	else
		lock(fd);
	return fd;
}

/* Some network and FUSE file systems give no size. */
static bool find_free_bytes(const char *path, uint64_t *bytes)
{
	struct statvfs disk;

	if (statvfs(path, &disk) || !disk.f_blocks)
		return false;
	*bytes = (uint64_t)(geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize;
	return true;
}

uint64_t directory_free_bytes(const char *path)
{
	uint64_t bytes;

	return find_free_bytes(path, &bytes) ? bytes : 0;
}

bool directory_crowds_disk(const char *path)
{
	uint64_t free_bytes;

	return find_free_bytes(path, &free_bytes) && recording_size(path) > free_bytes;
}

void directory_discard(const char *path)
{
	AUTO_FREE char *log = xasprintf("%s/" RECORDING_LOG, path);
	struct error ignored;

	clear(path, &ignored);
	unlink(log);
	rmdir(path);
}
