#include "collect/runtime/jit_maps.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"
#include "collect/sampler/sampler_collector.h"
#include "guest/jit_layout.h"
#include "recording/recording.h"
#include "symbols/jit.h"

/* No address is reused so soon after a start. */
#define LISTING_GAP_NS (50 * NS_PER_MS)

struct followed_map {
	pid_t pid;
	char *path;
	off_t size;
	int64_t checked_ns; /* when it was last found not to have grown, or 0 */
};

void jit_maps_offer_folder(struct jit_maps *maps)
{
	AUTO_FREE char *folder = session_path(maps->session, RECORDING_SYMBOLS);
	struct error err;

	if (!sampler_is_installed(&err))
		return;
	if (!session_make_folder(maps->session, RECORDING_SYMBOLS, &err)) {
		session_lose(maps->session, "runtime", "symbols", "%s", err.message);
		return;
	}
	maps->folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	flock(maps->folder_fd, LOCK_EX);
	setenv(JIT_FOLDER_VARIABLE, folder, 1);
	maps->folder = TAKE(folder);
}

bool jit_maps_has(const struct jit_maps *maps, pid_t pid)
{
	AUTO_FREE char *path = session_path(maps->session, RECORDING_SYMBOLS "/" JIT_MAP_NAME, pid);

	return maps->folder && !access(path, F_OK);
}

/* Takes over @path. */
static void follow(struct jit_maps *maps, pid_t pid, char *path)
{
	map_put(&maps->known, (uint64_t)pid);
	vec_push(&maps->followed, (struct followed_map){ .pid = pid, .path = path });
}

bool jit_maps_follow_foreign(struct jit_maps *maps, pid_t pid)
{
	AUTO_FREE char *path =
		xasprintf("/proc/%d/root" JIT_NODE_LINK, pid, process_inner_pid(pid));
	struct error err;

	if (map_get(&maps->known, (uint64_t)pid))
		return true;
	if (access(path, F_OK) || !session_make_folder(maps->session, RECORDING_SYMBOLS, &err))
		return false;
	follow(maps, pid, TAKE(path));
	return true;
}

static void find_new_maps(struct jit_maps *maps)
{
	DIR *folder = maps->folder ? opendir(maps->folder) : NULL;

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		struct slice name = slice_of(entry->d_name);
		pid_t pid;

		if (slice_strip_prefix(&name, SLICE("perf-")) &&
		    slice_strip_suffix(&name, SLICE(".map")) && pid_parse(name, &pid) &&
		    !map_get(&maps->known, (uint64_t)pid))
			follow(maps, pid, xasprintf("%s/%s", maps->folder, entry->d_name));
	}
	closedir(folder);
	maps->next_listing_ns = clock_now_ns() + LISTING_GAP_NS;
}

/* If the times cannot be written, the addresses that were reused are left ambiguous. */
static void put_size(const struct jit_maps *maps, const struct followed_map *map, int64_t time_ns,
		     bool has_ended)
{
	AUTO_FREE char *path = session_path(
		maps->session, RECORDING_SYMBOLS "/" JIT_MAP_NAME JIT_TIMES_SUFFIX, map->pid);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	struct jit_size size = { time_ns, (uint64_t)map->size, .has_ended = has_ended };
	SCOPED(buf) line = { 0 };

	jit_size_write(&size, &line);
	file_write_all(fd, buf_slice(&line));
}

static void check_size(const struct jit_maps *maps, struct followed_map *map)
{
	int64_t before_ns = clock_now_ns();
	struct stat file;

	if (stat(map->path, &file))
		return;
	if (file.st_size <= map->size) {
		map->checked_ns = before_ns;
		return;
	}
	if (map->checked_ns)
		put_size(maps, map, map->checked_ns, false);
	map->checked_ns = 0;
	map->size = file.st_size;
	put_size(maps, map, clock_now_ns(), false);
}

/* A Node that exits removes its own. */
static void remove_link(const struct followed_map *map)
{
	AUTO_FREE char *link_path = xasprintf(JIT_NODE_LINK, map->pid);
	char target[PATH_MAX] = "";

	if (readlink(link_path, target, sizeof(target) - 1) > 0 && !strcmp(target, map->path))
		unlink(link_path);
}

static void check_all(struct jit_maps *maps, bool is_last)
{
	size_t kept = 0;

	if (is_last || clock_now_ns() >= maps->next_listing_ns)
		find_new_maps(maps);
	vec_for_each(&maps->followed, map) {
		bool has_ended = kill(map->pid, 0) != 0 && errno == ESRCH;

		check_size(maps, map);
		if (!has_ended && !is_last) {
			maps->followed.items[kept++] = *map;
			continue;
		}
		if (has_ended && map->size)
			put_size(maps, map, clock_now_ns(), true);
		/* Without its link, a Node that is just starting would make a file in its place. */
		if (has_ended || map->size)
			remove_link(map);
		free(map->path);
	}
	maps->followed.len = kept;
}

void jit_maps_step(struct jit_maps *maps)
{
	check_all(maps, false);
}

void jit_maps_fini(struct jit_maps *maps)
{
	if (maps->folder) {
		flock(maps->folder_fd, LOCK_UN);
		close(maps->folder_fd);
	}
	check_all(maps, true);
	if (maps->folder)
		rmdir(maps->folder); /* if nothing is in it */
	free(TAKE(maps->folder));
	map_fini(&maps->known);
	vec_fini(&maps->followed);
}
