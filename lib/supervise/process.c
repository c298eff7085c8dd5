#include "supervise/process.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/resource.h>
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

/* The fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
	STAT_PARENT = 4,
	STAT_USER_TICKS = 14,
	STAT_KERNEL_TICKS = 15,
	STAT_CHILDREN_USER_TICKS = 16,
	STAT_CHILDREN_KERNEL_TICKS = 17,
	STAT_BIRTH_TICKS = 22,
};

struct process_stat {
	char comm[16];
	char state;
	int64_t fields[STAT_BIRTH_TICKS + 1];
};

/* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
static bool read_stat(pid_t pid, struct process_stat *stat)
{
	SCOPED(buf) text = { 0 };

	if (!process_read(pid, "stat", &text))
		return false;

	const char *name_start = slice_find(buf_slice(&text), '(');
	const char *name_end = slice_find_last(buf_slice(&text), ')');
	struct slice rest, field;

	if (!name_start || !name_end)
		return false;
	*stat = (struct process_stat){ 0 };
	memcpy(stat->comm, name_start + 1,
	       MIN((size_t)(name_end - name_start - 1), sizeof(stat->comm) - 1));
	rest = slice_trim(slice_between(name_end + 1, text.ptr + text.len));
	if (!slice_split(&rest, ' ', &field) || !field.len)
		return false;
	stat->state = field.ptr[0];
	for (int number = STAT_PARENT;
	     number <= STAT_BIRTH_TICKS && slice_split(&rest, ' ', &field);)
		number_parse_signed(field, &stat->fields[number++]);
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

bool process_has_children(void)
{
	siginfo_t info;

	return !waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT);
}

bool process_has_only_children(const struct pid_list *list)
{
	AUTO_FREE char *name = xasprintf("task/%d/children", getpid());
	SCOPED(buf) text = { 0 };
	struct slice rest, word;
	pid_t pid;

	if (!process_read(getpid(), name, &text))
		return false;
	for (rest = buf_slice(&text); slice_split(&rest, ' ', &word);)
		if (pid_parse(word, &pid) && !pid_list_has(list, pid))
			return false;
	return true;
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

static int64_t ns_of(struct timeval time)
{
	return time.tv_sec * NS_PER_SECOND + time.tv_usec * NS_PER_US;
}

struct cpu_times cpu_times_of(const struct rusage *usage)
{
	return (struct cpu_times){ ns_of(usage->ru_utime) + ns_of(usage->ru_stime),
				   ns_of(usage->ru_stime) };
}

int64_t process_tick_ns(void)
{
	return NS_PER_SECOND / sysconf(_SC_CLK_TCK);
}

bool process_read_usage(pid_t pid, struct process_usage *usage)
{
	int64_t own_ns = process_cpu_ns(pid), tick_ns = process_tick_ns();
	struct process_stat stat;

	if (!read_stat(pid, &stat))
		return false;

	const int64_t *ticks = stat.fields;
	int64_t own_ticks = ticks[STAT_USER_TICKS] + ticks[STAT_KERNEL_TICKS];
	int64_t children_ticks =
		ticks[STAT_CHILDREN_USER_TICKS] + ticks[STAT_CHILDREN_KERNEL_TICKS];

	/* The clock is exact, and the ticks say only how to divide it. */
	*usage = (struct process_usage){
		.born_ns = ticks[STAT_BIRTH_TICKS] * tick_ns,
		.own = { own_ns, own_ns / MAX(own_ticks, 1) * ticks[STAT_KERNEL_TICKS] },
		.children = { children_ticks * tick_ns,
			      ticks[STAT_CHILDREN_KERNEL_TICKS] * tick_ns },
	};
	memcpy(usage->comm, stat.comm, sizeof(usage->comm));
	return true;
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

		uint64_t *first = map_put(&first_child, (uint64_t)stat.fields[STAT_PARENT]);

		*map_put(&next_sibling, (uint64_t)*pid) = *first;
		*first = (uint64_t)*pid;
	}
	for (size_t i = 0; i < list->len; i++)
		for (const uint64_t *child = map_get(&first_child, (uint64_t)list->items[i]);
		     child && *child; child = map_get(&next_sibling, *child))
			vec_push(list, (pid_t)*child);
}
