/*
 * While the process is sampled, the program is told that the signal has its default action and that
 * its threads have no alternate stack but their own. If it installs a handler, ignores the signal
 * or singles it out to be blocked, it has a use for it, and sampling stops first.
 *
 * Many threads block every signal, only so that the program's go to another thread. The sampler's
 * is left out of such a set, and is reported as blocked whenever the rest of the set is.
 */
#include "sampler_inject/signals.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler_inject/interpose.h"
#include "sampler_inject/process.h"
#include "sampler_inject/thread.h"
#include "sampler_inject/x86_64.h"

#define KERNEL_SET_BYTES ((_NSIG - 1) / 8)

/* What thread_on_signal() needs before it moves to a recorder's stack. */
#define OWN_HANDLER_BYTES 768

/* What a handler of the program's is taken to need. */
#define PROGRAM_HANDLER_BYTES 4096

INTERPOSES(sigaction)
INTERPOSES(signal)
INTERPOSES(__sysv_signal)
INTERPOSES(sigprocmask)
INTERPOSES(pthread_sigmask)
INTERPOSES(sigaltstack)

static struct sigaction program_action;
static atomic_bool has_handler, has_small_stack;

/* Unlike sigfillset(), this includes the signal with which glibc cancels a thread. */
static void fill_set(sigset_t *set)
{
	memset(set, 0xff, sizeof(*set));
}

void signals_block_all(sigset_t *before)
{
	sigset_t all;

	fill_set(&all);
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, before, KERNEL_SET_BYTES);
}

void signals_restore(const sigset_t *before)
{
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, before, NULL, KERNEL_SET_BYTES);
}

bool signals_are_blocked(void)
{
	sigset_t blocked;

	return !syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, KERNEL_SET_BYTES) &&
	       sigismember(&blocked, SAMPLE_SIGNAL);
}

void signals_claim(void)
{
	struct sigaction action = { .sa_sigaction = thread_on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK };

	NEXT(sigaction)(SAMPLE_SIGNAL, NULL, &program_action);
	if (program_action.sa_handler != SIG_DFL) {
		process_yield(OBSTACLE_SIGNAL_TAKEN);
		return;
	}
	fill_set(&action.sa_mask);
	atomic_store(&has_handler, NEXT(sigaction)(SAMPLE_SIGNAL, &action, NULL) == 0);
}

bool signals_are_handled(void)
{
	struct sigaction action;

	return NEXT(sigaction)(SAMPLE_SIGNAL, NULL, &action) == 0 &&
	       action.sa_sigaction == thread_on_signal;
}

/* Its default is to be ignored, and setting such an action discards what is pending. */
void signals_release(void)
{
	if (atomic_exchange(&has_handler, false) && signals_are_handled())
		NEXT(sigaction)(SAMPLE_SIGNAL, &program_action, NULL);
}

/* A sample in a handler needs room for a second frame, so on a small stack it waits. */
static void keep_out_of_handlers(void)
{
	for (int signal = 1; signal < _NSIG; signal++) {
		struct sigaction action;

		if (signal != SAMPLE_SIGNAL && NEXT(sigaction)(signal, NULL, &action) == 0 &&
		    (action.sa_flags & SA_ONSTACK) &&
		    !sigismember(&action.sa_mask, SAMPLE_SIGNAL) && action.sa_handler != SIG_DFL &&
		    action.sa_handler != SIG_IGN) {
			sigaddset(&action.sa_mask, SAMPLE_SIGNAL);
			NEXT(sigaction)(signal, &action, NULL);
		}
	}
}

EXPORTED int sigaction(int signal, const struct sigaction *action, struct sigaction *before)
{
	struct sigaction copy;

	if (signal == SAMPLE_SIGNAL && process_is_sampled_here()) {
		copy = program_action;
		if (!action || action->sa_handler == SIG_DFL) {
			if (action)
				program_action = *action;
			if (before)
				*before = copy;
			return 0;
		}
		process_yield(OBSTACLE_SIGNAL_TAKEN);
	} else if (action && atomic_load(&has_small_stack) && (action->sa_flags & SA_ONSTACK)) {
		copy = *action;
		sigaddset(&copy.sa_mask, SAMPLE_SIGNAL);
		action = &copy;
	}
	return NEXT(sigaction)(signal, action, before);
}

static sighandler_t set_handler(__typeof__(signal) *set, int number, sighandler_t handler)
{
	if (number == SAMPLE_SIGNAL && process_is_sampled_here()) {
		if (handler == SIG_DFL)
			return SIG_DFL;
		process_yield(OBSTACLE_SIGNAL_TAKEN);
	}
	return set(number, handler);
}

EXPORTED sighandler_t signal(int number, sighandler_t handler)
{
	return set_handler(NEXT(signal), number, handler);
}

/* It is signal() for programs that are compiled as strict ISO C. */
EXPORTED sighandler_t __sysv_signal(int number, sighandler_t handler)
{
	return set_handler(NEXT(__sysv_signal), number, handler);
}

/* Nobody lists these by hand. */
static bool is_every_signal(const sigset_t *set)
{
	return sigismember(set, SIGPWR) && sigismember(set, SIGSTKFLT) && sigismember(set, SIGXCPU);
}

static int change_mask(__typeof__(sigprocmask) *change, int how, const sigset_t *set,
		       sigset_t *before)
{
	sigset_t copy;
	int result;

	if (!process_is_sampled())
		return change(how, set, before);
	if (set && how != SIG_UNBLOCK && sigismember(set, SAMPLE_SIGNAL)) {
		copy = *set;
		if (is_every_signal(set))
			sigdelset(&copy, SAMPLE_SIGNAL);
		else if (process_is_sampled_here())
			process_yield(OBSTACLE_SIGNAL_BLOCKED);
		set = &copy;
	}
	result = change(how, set, before);
	if (!result && before && is_every_signal(before))
		sigaddset(before, SAMPLE_SIGNAL);
	return result;
}

EXPORTED int sigprocmask(int how, const sigset_t *set, sigset_t *before)
{
	return change_mask(NEXT(sigprocmask), how, set, before);
}

EXPORTED int pthread_sigmask(int how, const sigset_t *set, sigset_t *before)
{
	return change_mask(NEXT(pthread_sigmask), how, set, before);
}

static void check_program_stack(const stack_t *stack)
{
	KEEP_ERRNO;
	size_t frame_bytes = signal_frame_bytes() + OWN_HANDLER_BYTES;

	if (stack->ss_size < frame_bytes)
		process_yield(OBSTACLE_SMALL_SIGNAL_STACK);
	else if (stack->ss_size < frame_bytes + signal_frame_bytes() + PROGRAM_HANDLER_BYTES &&
		 !atomic_exchange(&has_small_stack, true))
		keep_out_of_handlers();
}

EXPORTED int sigaltstack(const stack_t *stack, stack_t *before)
{
	const stack_t *own = thread_signal_stack();
	int result;

	if (stack && process_is_sampled_here()) {
		if (!(stack->ss_flags & SS_DISABLE))
			check_program_stack(stack);
		else if (own)
			stack = own;
	}
	result = NEXT(sigaltstack)(stack, before);
	if (!result && before && own && before->ss_sp == own->ss_sp)
		*before = (stack_t){ .ss_flags = SS_DISABLE };
	return result;
}

void signals_prepare_thread(const stack_t *stack)
{
	sigset_t set;
	stack_t before;

	NEXT(sigaltstack)(NULL, &before);
	if (before.ss_flags & SS_DISABLE)
		NEXT(sigaltstack)(stack, NULL);
	else
		check_program_stack(&before);
	NEXT(pthread_sigmask)(SIG_BLOCK, NULL, &set);
	if (sigismember(&set, SAMPLE_SIGNAL))
		pthread_sigmask(SIG_SETMASK, &set, NULL);
}

bool signals_leave_stack(const stack_t *stack)
{
	stack_t before;

	NEXT(sigaltstack)(NULL, &before);
	return before.ss_sp != stack->ss_sp ||
	       NEXT(sigaltstack)(&(stack_t){ .ss_flags = SS_DISABLE }, NULL) == 0;
}
