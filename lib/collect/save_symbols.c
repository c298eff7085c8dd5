#include "collect/save_symbols.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "symbols/elf_file.h"

#define SOURCE "perfrec"
#define FOLDER "symbols"

struct held_log {
	pid_t pid;
	int fd;
	char *name;
};

void symbol_saver_fini(struct symbol_saver *saver)
{
	symbol_saver_release(saver, 0);
	intern_fini(&saver->seen);
	vec_fini(&saver->logs);
}

static bool differs_from_ours(pid_t pid, const char *link)
{
	AUTO_FREE char *their_path = xasprintf("/proc/%d/%s", pid, link);
	AUTO_FREE char *our_path = xasprintf("/proc/self/%s", link);
	struct stat theirs, ours;

	return !stat(their_path, &theirs) && !stat(our_path, &ours) &&
	       (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino);
}

bool process_has_other_root(pid_t pid)
{
	return differs_from_ours(pid, "ns/mnt") || differs_from_ours(pid, "root");
}

/*
 * The process chooses what is at @path, and perfrec may be root. So nothing is opened for reading
 * until it is known to be a regular file, and no link is followed.
 */
static int open_regular(const char *path, struct stat *file)
{
	AUTO_CLOSE int place = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (place < 0 || fstat(place, file) || !S_ISREG(file->st_mode))
		return -1;

	AUTO_FREE char *again = xasprintf("/proc/self/fd/%d", place);

	return open(again, O_RDONLY | O_CLOEXEC);
}

static void report_failure(struct symbol_saver *saver, const struct error *err)
{
	if (!saver->has_failed)
		session_lose(saver->session, SOURCE, "symbols", "%s", err->message);
	saver->has_failed = true;
}

static struct output *open_copy(struct symbol_saver *saver, const char *path, struct error *err)
{
	return session_make_folder(saver->session, FOLDER, err) ? output_open(path, err) : NULL;
}

/* A second name, for `perf --buildid-dir`. */
static void link_for_perf(struct symbol_saver *saver, const char *path, const char *hex)
{
	AUTO_FREE char *upper = xasprintf(FOLDER "/.build-id/%.2s", hex);
	AUTO_FREE char *lower = xasprintf("%s/%s", upper, hex + 2);
	AUTO_FREE char *name = session_path(saver->session, "%s/elf", lower);
	struct error err;

	if (!session_make_folder(saver->session, FOLDER "/.build-id", &err) ||
	    !session_make_folder(saver->session, upper, &err) ||
	    !session_make_folder(saver->session, lower, &err) ||
	    (link(path, name) && !error_errno(&err, "cannot make %s", name)))
		report_failure(saver, &err);
}

static void copy_binary(struct symbol_saver *saver, int fd)
{
	AUTO(elf_file) *file = elf_file_from_fd(fd);
	struct error err;

	/* Without an id it could not be told from another container's file of the same name. */
	if (!file || !build_id_is_known(&file->build_id))
		return;

	AUTO_FREE char *path = session_path(saver->session, FOLDER "/%s.elf", file->build_id.hex);

	if (!access(path, F_OK))
		return;

	AUTO(output) *out = open_copy(saver, path, &err);

	if (out && elf_file_write_slim(file, out, &err) && output_finish(out, &err))
		link_for_perf(saver, path, file->build_id.hex);
	else
		report_failure(saver, &err);
}

/* As perf does, it trusts a file only if that is the process's own or root's. */
static bool hold_log(struct symbol_saver *saver, pid_t pid, const char *path, const char *name)
{
	AUTO_FREE char *process = xasprintf("/proc/%d", pid);
	struct stat file, owner;
	int fd = open_regular(path, &file);

	if (stat(process, &owner))
		owner.st_uid = geteuid();
	if (fd < 0 || (file.st_uid && file.st_uid != owner.st_uid)) {
		auto_close(&fd);
		return false;
	}
	vec_push(&saver->logs, (struct held_log){ pid, fd, xstrdup(name) });
	return true;
}

static bool is_ours_too(const char *path, const struct stat *theirs)
{
	struct stat ours;

	return !stat(path, &ours) && ours.st_dev == theirs->st_dev && ours.st_ino == theirs->st_ino;
}

static void take_file(struct symbol_saver *saver, pid_t pid, struct slice path)
{
	AUTO_FREE char *outer = xasprintf("%.*s", SLICE_ARGS(path));
	AUTO_FREE char *inner = xasprintf("/proc/%d/root%s", pid, outer);
	struct slice name = slice_basename(slice_of(outer));
	struct stat file;

	if (slice_starts_with(name, SLICE("jit-")) && slice_ends_with(name, SLICE(".dump"))) {
		hold_log(saver, pid, inner, name.ptr);
		return;
	}

	AUTO_CLOSE int fd = open_regular(inner, &file);

	if (fd >= 0 && is_ours_too(outer, &file))
		return;
	/* Under chroot, maps has the path from our root, and perf the one from the process's. */
	if (fd < 0)
		fd = open_regular(outer, &file);
	if (fd >= 0)
		copy_binary(saver, fd);
}

void symbol_saver_take_binaries(struct symbol_saver *saver, pid_t pid)
{
	SCOPED(buf) maps = { 0 };
	struct slice rest, line, range, permissions, offset;

	process_read(pid, "maps", &maps);
	/* "RANGE PERMISSIONS OFFSET DEVICE INODE   PATH" */
	for (rest = buf_slice(&maps); slice_split(&rest, '\n', &line);) {
		if (!slice_split(&line, ' ', &range) || !slice_split(&line, ' ', &permissions) ||
		    !slice_split(&line, ' ', &offset) || !slice_find(permissions, 'x'))
			continue;

		const char *path = slice_find(line, '/');
		uint32_t known = intern_count(&saver->seen);

		if (path && intern_add(&saver->seen, line) == known)
			take_file(saver, pid, slice_between(path, slice_end(line)));
	}
}

bool symbol_saver_hold_perf_map(struct symbol_saver *saver, pid_t pid)
{
	/* A JVM writes its map as it exits. */
	AUTO_FREE char *path = process_is_alive(pid) ? xasprintf("/proc/%d/root/tmp/perf-%d.map",
								 pid, process_inner_pid(pid))
						     : xasprintf("/tmp/perf-%d.map", pid);
	AUTO_FREE char *name = xasprintf("perf-%d.map", pid);

	return hold_log(saver, pid, path, name);
}

static void copy_log(struct symbol_saver *saver, const struct held_log *log)
{
	AUTO_FREE char *path = session_path(saver->session, FOLDER "/%s", log->name);
	struct error err;
	AUTO(output) *out = open_copy(saver, path, &err);
	ssize_t got;

	while (out && (got = read(log->fd, buf_reserve(&out->buf, OUTPUT_BUFFER_SIZE),
				  OUTPUT_BUFFER_SIZE)) > 0) {
		out->buf.len += (size_t)got;
		output_drain(out);
	}
	if (!out || !output_finish(out, &err))
		report_failure(saver, &err);
}

void symbol_saver_release(struct symbol_saver *saver, pid_t pid)
{
	size_t kept = 0;

	vec_for_each(&saver->logs, log) {
		if (pid && log->pid != pid) {
			saver->logs.items[kept++] = *log;
			continue;
		}
		copy_log(saver, log);
		close(log->fd);
		free(log->name);
	}
	saver->logs.len = kept;
}
