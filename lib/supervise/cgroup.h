/* cgroup.h - control groups, as a thing to record and as the mark of a container. */
#pragma once

#include "base/error.h"
#include "supervise/process.h"

struct cgroup {
	char *path;	  /* its directory */
	const char *name; /* the part of that below the mount point, which is what perf takes */
	bool contains_us; /* this process is in it, or below it */
};

/* @given is a directory, or a name as in /proc/PID/cgroup. */
bool cgroup_find(struct cgroup *cgroup, const char *given, struct error *err);
void cgroup_fini(struct cgroup *cgroup);

/* Appends the processes in it and below it. */
void cgroup_list_members(const struct cgroup *cgroup, struct pid_list *list);

/* What all its members, past and present, have used. Only version 2 says; else @times stays. */
bool cgroup_read_cpu_times(const struct cgroup *cgroup, struct cpu_times *times);

/* The container's id in the text of /proc/PID/cgroup, or an empty slice. */
struct slice cgroup_container_id(struct slice membership);
