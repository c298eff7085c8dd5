#include "collect/perf/attachment.h"

#include "collect/kernel.h"

void attachment_fini(struct attachment *attachment)
{
	pid_list_fini(&attachment->pids);
	map_fini(&attachment->threads);
	pid_list_fini(&attachment->latecomers);
	*attachment = (struct attachment){ 0 };
}

/* One process that is dead or set-uid would make perf refuse them all. @only may be NULL. */
static void list_targets(const struct session *session, const struct map *only,
			 struct pid_list *pids, struct pid_list *threads)
{
	SCOPED(pid_list) targets = { 0 };

	session_find_targets(session, &targets);
	vec_for_each(&targets, pid) {
		size_t first = threads->len;

		if (!only || map_get(only, (uint64_t)*pid))
			process_list_threads(*pid, threads);
		/* The last thread answers for them, as the main one may have ended. */
		if (threads->len > first &&
		    kernel_allows(KERNEL_USER_SAMPLES, threads->items[threads->len - 1]))
			vec_push(pids, *pid);
		else
			threads->len = first;
	}
}

void attachment_list(struct attachment *attachment, const struct session *session,
		     bool only_lasting)
{
	SCOPED(pid_list) threads = { 0 };
	SCOPED(map) earlier = attachment->threads;

	attachment->threads = (struct map){ 0 };
	attachment_fini(attachment);
	if (session_is_system_wide(session))
		return;
	if (session_follows_command(session))
		vec_push(&attachment->pids, session->launcher);
	list_targets(session, only_lasting ? &earlier : NULL, &attachment->pids, &threads);
	vec_for_each(&threads, tid)
		map_put(&attachment->threads, (uint64_t)*tid);
}

/* A process that is ending loses its events well before it becomes a zombie. */
bool attachment_is_over(const struct session *session)
{
	SCOPED(pid_list) pids = { 0 };
	SCOPED(pid_list) threads = { 0 };

	if (!session->attached.len)
		return false;
	list_targets(session, NULL, &pids, &threads);
	return !pids.len;
}

void attachment_find_latecomers(struct attachment *attachment, const struct session *session)
{
	SCOPED(pid_list) pids = { 0 };
	SCOPED(pid_list) threads = { 0 };

	if (attachment->threads.len)
		list_targets(session, NULL, &pids, &threads);
	vec_for_each(&threads, tid)
		if (!map_get(&attachment->threads, (uint64_t)*tid))
			vec_push(&attachment->latecomers, *tid);
}

size_t attachment_take_latecomers(struct attachment *attachment)
{
	size_t alive = 0;

	vec_for_each(&attachment->latecomers, tid)
		alive += process_is_alive(*tid);
	attachment->latecomers.len = 0;
	return alive;
}
