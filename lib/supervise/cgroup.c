#include "supervise/cgroup.h"

#include <ctype.h>
#include <fts.h>
#include <mntent.h>

#include "base/file.h"
#include "base/number.h"

#define CONTAINER_ID_LEN 64

/* As perf chooses: the version 1 hierarchy with the perf_event controller, else version 2. */
static char *find_mount_point(void)
{
	FILE *mounts = setmntent("/proc/mounts", "re");
	char *found = NULL;

	if (!mounts)
		return NULL;
	for (const struct mntent *mount; (mount = getmntent(mounts));) {
		bool is_v1 = !strcmp(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event");

		if (is_v1 || (!found && !strcmp(mount->mnt_type, "cgroup2"))) {
			free(found);
			found = xstrdup(mount->mnt_dir);
		}
	}
	endmntent(mounts);
	return found;
}

bool cgroup_find(struct cgroup *cgroup, const char *given, struct error *err)
{
	AUTO_FREE char *mount_point = find_mount_point();
	struct slice name = slice_of(given);

	if (!mount_point)
		return error_set(err, "no cgroup file system that perf can use is mounted");
	slice_strip_prefix(&name, slice_of(mount_point));
	slice_strip_prefix(&name, SLICE("/"));
	cgroup->path = xasprintf("%s/%.*s", mount_point, SLICE_ARGS(name));
	cgroup->name = cgroup->path + strlen(mount_point) + (name.len ? 1 : 0);
	if (!file_is_directory(cgroup->path))
		return error_set(err, "there is no cgroup %s in %s", given, mount_point);

	SCOPED(pid_list) members = { 0 };

	cgroup_list_members(cgroup, &members);
	cgroup->contains_us = pid_list_has(&members, getpid());
	return true;
}

void cgroup_fini(struct cgroup *cgroup)
{
	free(cgroup->path);
}

void cgroup_list_members(const struct cgroup *cgroup, struct pid_list *list)
{
	FTS *walk = fts_open((char *[]){ cgroup->path, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);

	if (!walk)
		return;
	for (const FTSENT *entry; (entry = fts_read(walk));) {
		SCOPED(buf) text = { 0 };
		struct slice rest, line;
		pid_t pid;

		if (strcmp(entry->fts_name, "cgroup.procs") || !file_read(entry->fts_path, &text))
			continue;
		for (rest = buf_slice(&text); slice_split(&rest, '\n', &line);)
			if (pid_parse(line, &pid))
				vec_push(list, pid);
	}
	fts_close(walk);
}

bool cgroup_read_cpu_times(const struct cgroup *cgroup, struct cpu_times *times)
{
	AUTO_FREE char *path = xasprintf("%s/cpu.stat", cgroup->path);
	SCOPED(buf) text = { 0 };
	int64_t all_us = -1, kernel_us = 0;
	struct slice rest, line;

	file_read(path, &text);
	for (rest = buf_slice(&text); slice_split(&rest, '\n', &line);) {
		if (slice_strip_prefix(&line, SLICE("usage_usec ")))
			number_parse_signed(line, &all_us);
		else if (slice_strip_prefix(&line, SLICE("system_usec ")))
			number_parse_signed(line, &kernel_us);
	}
	if (all_us >= 0)
		*times = (struct cpu_times){ all_us * NS_PER_US, kernel_us * NS_PER_US };
	return all_us >= 0;
}

/*
 * Docker, Podman, containerd and CRI-O all put 64 hex digits in the path: "/docker/ID",
 * "/kubepods/.../cri-containerd-ID.scope". With nested containers the innermost comes last.
 */
static struct slice last_hex_id(struct slice text)
{
	struct slice found = SLICE("");
	size_t run = 0;

	for (size_t i = 0; i <= text.len; i++) {
		if (i < text.len && isxdigit((unsigned char)text.ptr[i])) {
			run++;
			continue;
		}
		if (run == CONTAINER_ID_LEN)
			found = (struct slice){ text.ptr + i - run, run };
		run = 0;
	}
	return found;
}

struct slice cgroup_container_id(struct slice membership)
{
	const struct slice lxc_prefix = SLICE("/lxc.payload.");
	const char *lxc = slice_search(membership, lxc_prefix);
	struct slice id = last_hex_id(membership);

	if (!id.len && lxc) {
		struct slice rest = slice_between(lxc + lxc_prefix.len, slice_end(membership));

		slice_split(&rest, '\n', &id);
		rest = id;
		slice_split(&rest, '/', &id);
	}
	return id;
}
