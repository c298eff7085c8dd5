#include "import/perfdata/tasks.h"

#include <inttypes.h>

/* In a fork record: perf made this up for a process that was already running. */
#define MISC_FORK_SYNTHESIZED (1U << 13)

static void *find(const struct map *map, uint32_t id)
{
	const uint64_t *value = map_get(map, id);

	return value ? (void *)(uintptr_t)*value : NULL;
}

static void store(struct map *map, uint32_t id, void *pointer)
{
	*map_put(map, id) = (uintptr_t)pointer;
}

static struct process *add_process(struct tasks *tasks, uint32_t pid)
{
	struct process *process = xcalloc(1, sizeof(*process));

	process->pid = pid;
	process->layout = ++tasks->layouts;
	store(&tasks->processes, pid, process);
	return process;
}

static struct process *process_of(struct tasks *tasks, uint32_t pid)
{
	return find(&tasks->processes, pid) ?: add_process(tasks, pid);
}

static void thread_free(struct tasks *tasks, struct thread *thread)
{
	if (!thread)
		return;

	struct process *process = thread->process;

	if (!--process->thread_count) {
		if (find(&tasks->processes, process->pid) == process)
			store(&tasks->processes, process->pid, NULL);
		space_fini(&process->space);
		space_fini(&process->before_exec);
		free(process);
	}
	buf_fini(&thread->comm);
	free(thread);
}

static void set_comm(struct thread *thread, struct slice comm)
{
	thread->comm.len = 0;
	buf_add(&thread->comm, comm);
	thread->has_comm = true;
}

/* It takes the place of any earlier thread with this tid. @parent may be NULL. */
static struct thread *add_thread(struct tasks *tasks, uint32_t tid, struct process *process,
				 const struct thread *parent)
{
	struct thread *thread = xcalloc(1, sizeof(*thread));

	thread->tid = tid;
	thread->process = process;
	process->thread_count++;
	if (parent && parent->has_comm)
		set_comm(thread, buf_slice(&parent->comm));
	else if (tid)
		buf_printf(&thread->comm, ":%" PRId32, (int32_t)tid);
	else
		set_comm(thread, SLICE("swapper"));
	thread_free(tasks, find(&tasks->threads, tid));
	store(&tasks->threads, tid, thread);
	return thread;
}

void tasks_fini(struct tasks *tasks)
{
	size_t position = 0;

	/* Freeing stores only under pids that the other table has already, so nothing moves. */
	for (const struct map_entry *entry; (entry = map_next(&tasks->threads, &position));)
		thread_free(tasks, (void *)(uintptr_t)entry->value);
	map_fini(&tasks->threads);
	map_fini(&tasks->processes);
}

struct thread *tasks_thread(struct tasks *tasks, const struct perf_record *rec)
{
	struct thread *thread = find(&tasks->threads, rec->tid);

	if (likely(thread && (thread->process->pid == rec->pid || rec->pid == PERF_NO_ID)))
		return thread;
	return add_thread(tasks, rec->tid, process_of(tasks, rec->pid), NULL);
}

bool tasks_has_thread(const struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	const struct thread *thread = find(&tasks->threads, tid);

	return thread && thread->process->pid == pid;
}

void tasks_fork(struct tasks *tasks, const struct perf_record *rec)
{
	const struct process *origin = find(&tasks->processes, rec->task.parent_pid);
	const struct thread *parent = find(&tasks->threads, rec->task.parent_tid);
	bool is_process = rec->pid == rec->tid && rec->pid != rec->task.parent_pid;
	struct process *process =
		is_process ? add_process(tasks, rec->pid) : process_of(tasks, rec->pid);

	if (is_process && origin && !(rec->misc & MISC_FORK_SYNTHESIZED)) {
		space_copy(&process->space, &origin->space);
		if (!origin->before_exec.mappings.len)
			process->layout = origin->layout;
	}
	add_thread(tasks, rec->tid, process, parent);
}

void tasks_comm(struct tasks *tasks, const struct perf_record *rec)
{
	struct thread *thread = tasks_thread(tasks, rec);
	struct process *process = thread->process;

	set_comm(thread, rec->comm);
	if (!(rec->misc & PERF_RECORD_MISC_COMM_EXEC))
		return;
	/* When another thread calls execve(), the leader exits and that one takes over its tid. */
	thread->has_exited = false;
	space_fini(&process->before_exec);
	process->before_exec = process->space;
	process->space = (struct space){ 0 };
	process->layout = ++tasks->layouts;
}

void tasks_exit(struct tasks *tasks, const struct perf_record *rec)
{
	uint32_t *slot = &tasks->exited[tasks->exit_count++ % TASKS_EXITED_KEPT];
	struct thread *oldest = find(&tasks->threads, *slot);

	if (!tasks->keeps_exited && tasks->exit_count > TASKS_EXITED_KEPT && oldest &&
	    oldest->has_exited) {
		thread_free(tasks, oldest);
		store(&tasks->threads, *slot, NULL);
	}
	*slot = rec->tid;
	tasks_thread(tasks, rec)->has_exited = true;
}

void tasks_map(struct tasks *tasks, const struct perf_record *rec, struct mapping mapping)
{
	struct process *process = tasks_thread(tasks, rec)->process;

	if (space_map(&process->space, mapping))
		process->layout = ++tasks->layouts;
}

void tasks_enter_user_mode(struct tasks *tasks, struct process *process)
{
	if (unlikely(process->before_exec.mappings.len)) {
		space_fini(&process->before_exec);
		process->layout = ++tasks->layouts;
	}
}

const struct mapping *process_find(const struct process *process, uint64_t ip)
{
	return space_find(&process->space, ip) ?: space_find(&process->before_exec, ip);
}
