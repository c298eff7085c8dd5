#include "supervise/process.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>

#include "base/file.h"
#include "base/map.h"
#include "base/number.h"

void pid_list_fini(struct pid_list *list)
{
	vec_fini(list);
}

bool pid_list_has(const struct pid_list *list, pid_t pid)
{
	vec_for_each(list, item)
		if (*item == pid)
			return true;
	return false;
}

bool pid_parse(struct slice text, pid_t *pid)
{
	uint64_t value;

	if (!number_parse(text, &value) || !value || value > INT32_MAX)
		return false;
	*pid = (pid_t)value;
	return true;
}

bool process_read(pid_t pid, const char *name, struct buf *to)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, name);

	to->len = 0;
	return file_read(path, to);
}

#define STAT_FIELD_CPU 39

struct process_stat {
	char state;
	pid_t parent;
	int cpu; /* the last that it ran on */
};

static bool read_stat(pid_t pid, struct process_stat *stat)
{
	SCOPED(buf) text = { 0 };

	if (!process_read(pid, "stat", &text))
		return false;

	/* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
	const char *name_end = slice_find_last(buf_slice(&text), ')');
	struct slice rest, state, parent;

	if (!name_end)
		return false;
	rest = slice_trim(slice_between(name_end + 1, text.ptr + text.len));
	if (!slice_split(&rest, ' ', &state) || !state.len || !slice_split(&rest, ' ', &parent))
		return false;
	*stat = (struct process_stat){ .state = state.ptr[0] };
	pid_parse(parent, &stat->parent); /* init has none */

	struct slice field = { 0 };
	uint64_t cpu;

	for (int number = 5; number <= STAT_FIELD_CPU && slice_split(&rest, ' ', &field);)
		number++;
	stat->cpu = number_parse(field, &cpu) && cpu <= INT32_MAX ? (int)cpu : 0;
	return true;
}

struct slice process_status(pid_t pid, struct slice key, struct buf *text)
{
	struct slice rest, line;

	if (!process_read(pid, "status", text))
		return SLICE("");
	for (rest = buf_slice(text); slice_split(&rest, '\n', &line);)
		if (slice_strip_prefix(&line, key))
			return slice_trim(line);
	return SLICE("");
}

bool process_is_alive(pid_t pid)
{
	SCOPED(buf) text = { 0 };
	struct process_stat stat;

	if (!read_stat(pid, &stat))
		return false;
	/* A main thread that called pthread_exit() is a zombie while the others run. */
	return (stat.state != 'Z' && stat.state != 'X') ||
	       slice_compare(process_status(pid, SLICE("Threads:"), &text), SLICE("1")) > 0;
}

bool process_is_sleeping(pid_t pid)
{
	struct process_stat stat;

	return read_stat(pid, &stat) && stat.state == 'S';
}

int process_runnable_on(pid_t tid)
{
	struct process_stat stat;

	return read_stat(tid, &stat) && stat.state == 'R' ? stat.cpu : -1;
}

bool process_has_children(void)
{
	siginfo_t info;

	return !waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT);
}

pid_t process_inner_pid(pid_t pid)
{
	SCOPED(buf) text = { 0 };
	struct slice rest = process_status(pid, SLICE("NSpid:"), &text), number;

	while (slice_split(&rest, '\t', &number))
		pid_parse(number, &pid);
	return pid;
}

int64_t process_cpu_ns(pid_t pid)
{
	struct timespec used = { 0 };
	clockid_t clock;

	if (!clock_getcpuclockid(pid, &clock))
		clock_gettime(clock, &used);
	return used.tv_sec * NS_PER_SECOND + used.tv_nsec;
}

uint64_t process_private_bytes(pid_t pid)
{
	SCOPED(buf) text = { 0 };
	struct slice value = process_status(pid, SLICE("RssAnon:"), &text);
	uint64_t kib;

	return slice_strip_suffix(&value, SLICE(" kB")) && number_parse(value, &kib) ? kib << 10
										     : 0;
}

bool process_thread_times(pid_t tid, uint64_t *cpu_ns, uint64_t *wait_ns)
{
	SCOPED(buf) text = { 0 };

	if (!process_read(tid, "schedstat", &text))
		return false;

	struct slice rest = buf_slice(&text), field;

	return slice_split(&rest, ' ', &field) && number_parse(field, cpu_ns) &&
	       slice_split(&rest, ' ', &field) && number_parse(field, wait_ns);
}

void process_list_numbers(const char *folder, struct pid_list *list)
{
	DIR *dir = opendir(folder);
	pid_t pid;

	if (!dir)
		return;
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (pid_parse(slice_of(entry->d_name), &pid))
			vec_push(list, pid);
	closedir(dir);
}

void process_list_all(struct pid_list *list)
{
	process_list_numbers("/proc", list);
}

void process_list_threads(pid_t pid, struct pid_list *list)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);

	process_list_numbers(path, list);
}

/* /proc/PID/task/TID/children would be quicker, but many kernels are built without it. */
void process_add_descendants(struct pid_list *list, const struct pid_list *pruned)
{
	SCOPED(pid_list) all = { 0 };
	SCOPED(map) first_child = { 0 };
	SCOPED(map) next_sibling = { 0 };
	struct process_stat stat;

	process_list_all(&all);
	vec_for_each(&all, pid) {
		if (pid_list_has(list, *pid) || pid_list_has(pruned, *pid) ||
		    !read_stat(*pid, &stat))
			continue;

		uint64_t *first = map_put(&first_child, (uint64_t)stat.parent);

		*map_put(&next_sibling, (uint64_t)*pid) = *first;
		*first = (uint64_t)*pid;
	}
	for (size_t i = 0; i < list->len; i++)
		for (const uint64_t *child = map_get(&first_child, (uint64_t)list->items[i]);
		     child && *child; child = map_get(&next_sibling, *child))
			vec_push(list, (pid_t)*child);
}
