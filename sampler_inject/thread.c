#include "sampler_inject/thread.h"

#include <pthread.h>

#include "guest/guard.h"
#include "guest/system.h"
#include "sampler_inject/process.h"
#include "sampler_inject/recorder.h"
#include "sampler_inject/schedule.h"
#include "sampler_inject/signals.h"

#define MAX_THREADS 32768

/* The program's handlers that ask for an alternate stack, and have none, run on it too. */
#define SIGNAL_STACK_BYTES MIB

/* It is mapped above its signal stack, and both are kept for the next thread. */
struct thread {
	struct schedule schedule;
	stack_t signal_stack;
	size_t index;
};

/* They are in one table, so that any thread can stop them all. */
static struct thread *_Atomic threads[MAX_THREADS];
static atomic_bool is_in_use[MAX_THREADS];
static atomic_size_t threads_used;
static pthread_key_t exit_key;
static __thread struct thread *current __attribute__((tls_model("initial-exec")));

struct delivery {
	struct thread *thread;
	bool is_tick;
	const ucontext_t *context;
};

static void handle(void *argument)
{
	const struct delivery *delivery = argument;

	schedule_on_timer(&delivery->thread->schedule, delivery->is_tick, delivery->context);
}

void thread_on_signal(int signal, siginfo_t *info, void *context)
{
	KEEP_ERRNO;
	struct delivery delivery = { current, info->si_code == SI_TIMER, context };

	(void)signal;
	/* Any other sender's is ignored, as it would have been without this handler. */
	if (delivery.thread && process_is_sampled() &&
	    (delivery.is_tick || info->si_code == POLL_IN))
		recorder_run(handle, &delivery);
}

/* With a page below the stack that cannot be touched, as a thread's own has. */
static struct thread *map_thread(size_t index)
{
	char *start =
		system_allocate(GUARD_PAGE_BYTES + SIGNAL_STACK_BYTES + sizeof(struct thread));
	struct thread *thread;

	if (!start)
		return NULL;
	syscall(SYS_mprotect, start, GUARD_PAGE_BYTES, PROT_NONE);
	start += GUARD_PAGE_BYTES;
	thread = (void *)(start + SIGNAL_STACK_BYTES);
	*thread =
		(struct thread){ .schedule.tick_timer = NO_TIMER,
				 .signal_stack = { .ss_sp = start, .ss_size = SIGNAL_STACK_BYTES },
				 .index = index };
	return thread;
}

static struct thread *claim_thread(void)
{
	for (size_t i = 0; i < MAX_THREADS; i++) {
		size_t used = atomic_load(&threads_used);

		if (atomic_load(&is_in_use[i]) || atomic_exchange(&is_in_use[i], true))
			continue;
		while (used <= i && !atomic_compare_exchange_weak(&threads_used, &used, i + 1))
			continue;
		if (!atomic_load(&threads[i]))
			atomic_store(&threads[i], map_thread(i));
		if (atomic_load(&threads[i]))
			return atomic_load(&threads[i]);
		atomic_store(&is_in_use[i], false);
		break;
	}
	return NULL;
}

static void begin_if_waiting(void *argument)
{
	struct schedule *schedule = argument;

	if (!schedule->since_ns)
		schedule_begin(schedule);
}

void thread_start(bool at_once)
{
	if (!current) {
		struct thread *thread = claim_thread();

		if (!thread || pthread_setspecific(exit_key, thread) != 0) {
			recorder_note(OBSTACLE_NO_RESOURCES);
			return;
		}
		signals_prepare_thread(&thread->signal_stack);
		schedule_start(&thread->schedule,
			       (uintptr_t)__builtin_frame_address(0) & -GUARD_PAGE_BYTES);
		current = thread;
	}
	/* With no perf to stand in, every tick counts. */
	if ((at_once || !(settings.flags & SETTING_PERF_RUNS)) && !current->schedule.since_ns &&
	    atomic_load(&current->schedule.tick_timer) != NO_TIMER)
		recorder_run_from_program(begin_if_waiting, &current->schedule);
}

static void end(void *schedule)
{
	schedule_end(schedule);
}

void thread_finish(void)
{
	KEEP_ERRNO;
	struct thread *thread = current;

	if (!thread || !process_is_sampled_here())
		return;
	current = NULL;
	schedule_stop(&thread->schedule);
	if (thread->schedule.since_ns)
		recorder_run_from_program(end, &thread->schedule);
	kernel_log_close(thread->schedule.kernel_log);
	if (signals_leave_stack(&thread->signal_stack))
		atomic_store(&is_in_use[thread->index], false);
}

static void on_thread_exit(void *unused)
{
	(void)unused;
	thread_finish();
}

bool threads_init(void)
{
	return pthread_key_create(&exit_key, on_thread_exit) == 0;
}

const stack_t *thread_signal_stack(void)
{
	return current ? &current->signal_stack : NULL;
}

void threads_stop_all(void)
{
	for (size_t i = 0; i < atomic_load(&threads_used); i++) {
		struct thread *thread = atomic_load(&threads[i]);

		if (thread)
			schedule_stop(&thread->schedule);
	}
}

void threads_start_in_child(void)
{
	for (size_t i = 0; i < atomic_load(&threads_used); i++) {
		struct thread *thread = atomic_load(&threads[i]);

		if (thread)
			schedule_forget_parent(&thread->schedule);
		atomic_store(&is_in_use[i], thread && thread == current);
	}
	if (current)
		schedule_start(&current->schedule, current->schedule.stack_end);
	thread_start(process_is_python());
}
