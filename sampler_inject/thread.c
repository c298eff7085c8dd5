/*
 * When a sample is taken, and what it weighs.
 *
 * User time is sampled by the thread's clock. Its first period is a random part of the usual one,
 * so a thread that lives for a tenth of a period is sampled one time in ten. Every few samples the
 * period is drawn anew, so that no loop of the program's can keep step with it. Kernel time is
 * sampled at the ticks that fall in the kernel, and so is all time on a thread that has no clock.
 * Each record also says how much CPU time the kernel has charged, to which the reader scales them.
 */
#include "sampler_inject/thread.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "guest/guard.h"
#include "guest/hash.h"
#include "guest/system.h"
#include "guest/x86_64.h"
#include "sampler_inject/process.h"
#include "sampler_inject/recorder.h"
#include "sampler_inject/signals.h"
#include "sampler_inject/timers.h"

#define MAX_THREADS 32768
#define NS_PER_MS 1000000

/* Before this much CPU time a native program is left to perf, so that brief ones cost nothing. */
#define WORTHWHILE_NS (2 * NS_PER_MS)

/*
 * Fast while the recording is young. Later the period is a fixed part of the CPU time that the
 * process has used, between these rates: the shares then stay as precise, and the cost falls.
 */
#define FIRST_HZ 3999
#define FIRST_UNTIL_NS (100 * NS_PER_MS)
#define MIDDLE_HZ 999
#define LAST_HZ 99
#define PERIODS_SO_FAR 2000

/* Deep stacks are sampled less often, so that taking them costs at most this part of the time. */
#define PERIOD_PER_COST 64
#define LEAST_PERIOD_PER_COST 8 /* at first, and when a rate was asked for */
#define USUAL_COST_NS 8000
#define SLOW_SAMPLE_NS 50000

/* How long one period is kept: this part of the samples so far, within these bounds. */
#define PERIODS_PER_RUN 256
#define FEWEST_SAMPLES_PER_PERIOD 16
#define MOST_SAMPLES_PER_PERIOD 64
#define SHORTEST_PERIOD_NS 50000

/*
 * A running perf event sets the processor's timer at each context switch, which takes a virtual
 * machine some microseconds. So a thread that runs for less than this between switches does without
 * its clock, until it runs for twice that. Its kernel log slows, which mostly spares the timer.
 */
#define SHORT_BURST_NS 100000
#define BURST_CHECK_NS (16 * NS_PER_MS)

#define FAST_LOG_HZ 997
#define SLOW_LOG_HZ 47
#define FAST_LOG_PERMILLE 100
#define SLOW_LOG_PERMILLE 20

/* Python frames that fail to fit together this often in a row are that way by design. */
#define MAX_REFUSALS 4

/* Each tick signals, so after more than this many at once the signal had been blocked. */
#define LATE_TICKS 3

/* The program's handlers that ask for an alternate stack, and have none, run on it too. */
#define SIGNAL_STACK_BYTES MIB
#define MAX_STACK_STEP_BYTES MIB
#define NAME_CHECK_NS (5 * NS_PER_MS)

/* Any thread may stop the first two. The rest is for the thread itself, with the signal blocked. */
struct thread {
	atomic_int tick_timer;
	void *_Atomic clock;
	atomic_bool is_in_use;
	stack_t signal_stack; /* kept for the next thread */

	struct thread_state {
		uint32_t tid;
		char name[16];
		uint64_t name_expires_ns;
		uintptr_t stack_start, stack_end; /* the part that has been probed */
		bool is_stack_complete;

		uint64_t since_ns; /* 0 until it is sampled */
		struct thread_times seen;
		uint64_t recorded_ns; /* its CPU time at its last record */

		uint64_t period_ns, samples, redraw_at;
		uint64_t first_period_ns; /* while the clock runs to its first sample */
		uint64_t opened_at_ns;	  /* its CPU time when that began */
		unsigned refusals;	  /* of samples in a row */
		uint64_t put_off_ns;	  /* weight that the next sample carries too */
		uint64_t cost_ns;	  /* of a sample */
		uint64_t resume_at_ns;	  /* in its CPU time */
		uint64_t tick_weight_ns;  /* of the ticks since the last that was sampled */

		struct kernel_log *kernel_log;
		bool has_tried_log, is_log_fast;
		unsigned kernel_permille; /* of its recent ticks */

		bool has_short_bursts;
		uint64_t switches, switches_read_at_ns;
	} state;
};

static struct thread threads[MAX_THREADS];
static atomic_size_t threads_used;
static _Atomic uint64_t sampled_ns;
static pthread_key_t exit_key;
static __thread struct thread *current __attribute__((tls_model("initial-exec")));

static uint64_t random_below(uint64_t limit)
{
	uint64_t seed = system_clock_ns(CLOCK_MONOTONIC);

	return XXH3_64bits(&seed, sizeof(seed)) % limit;
}

static bool is_recording_young(void)
{
	return system_clock_ns(CLOCK_MONOTONIC) - settings.start_ns < FIRST_UNTIL_NS;
}

static uint64_t at_least(uint64_t value, uint64_t floor)
{
	return value > floor ? value : floor;
}

static uint64_t at_most(uint64_t value, uint64_t ceiling)
{
	return value < ceiling ? value : ceiling;
}

static uint64_t mean_period_ns(const struct thread_state *state)
{
	uint64_t rate_hz = settings.rate_hz ?: is_recording_young() ? FIRST_HZ : 0;
	uint64_t period_ns =
		at_least(atomic_load(&sampled_ns) / PERIODS_SO_FAR, NS_PER_SECOND / MIDDLE_HZ);

	if (rate_hz)
		return at_least(at_least(NS_PER_SECOND / rate_hz, SHORTEST_PERIOD_NS),
				state->cost_ns * LEAST_PERIOD_PER_COST);
	return at_least(at_most(period_ns, NS_PER_SECOND / LAST_HZ),
			state->cost_ns * PERIOD_PER_COST);
}

/* Over so wide a range, a loop meets each of its phases as often as with independent samples. */
static uint64_t draw_period_ns(const struct thread_state *state)
{
	uint64_t mean_ns = mean_period_ns(state);

	return mean_ns / 2 + random_below(mean_ns);
}

static void stop_timers(struct thread *thread)
{
	timers_close_ticks(atomic_exchange(&thread->tick_timer, NO_TIMER));
	timers_close_clock(atomic_exchange(&thread->clock, NULL));
}

/* Another thread may have stopped them all just before this one opened a timer. */
static void stop_if_overtaken(struct thread *thread)
{
	if (!process_is_sampled())
		stop_timers(thread);
}

/* A clock with no descriptor cannot be told a new period, so it is replaced. */
static bool replace_clock(struct thread *thread, uint64_t period_ns)
{
	void *clock = timers_open_clock(period_ns);

	if (clock)
		timers_close_clock(atomic_exchange(&thread->clock, clock));
	stop_if_overtaken(thread);
	return clock;
}

static bool run_to_first_sample(struct thread *thread, uint64_t wait_ns)
{
	struct thread_state *state = &thread->state;

	wait_ns = at_least(wait_ns, SHORTEST_PERIOD_NS);
	if (!replace_clock(thread, wait_ns))
		return false;
	state->first_period_ns = wait_ns;
	state->opened_at_ns = system_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	return true;
}

static void redraw_period(struct thread *thread)
{
	struct thread_state *state = &thread->state;
	uint64_t period_ns = draw_period_ns(state), count = state->samples / PERIODS_PER_RUN;

	if (replace_clock(thread, period_ns))
		state->period_ns = period_ns;
	else if (state->first_period_ns)
		state->period_ns = state->first_period_ns;
	state->first_period_ns = 0;
	state->redraw_at = state->samples + at_most(at_least(count, FEWEST_SAMPLES_PER_PERIOD),
						    MOST_SAMPLES_PER_PERIOD);
}

/* Its timer costs as much in user mode, so it is fast only while the thread is often in the kernel.
 */
static void pace_kernel_log(struct thread_state *state)
{
	bool is_fast = !state->has_short_bursts &&
		       state->kernel_permille >
			       (state->is_log_fast ? SLOW_LOG_PERMILLE : FAST_LOG_PERMILLE);

	if (!(settings.flags & SETTING_KERNEL_FRAMES) ||
	    (state->has_tried_log && is_fast == state->is_log_fast))
		return;
	kernel_log_close(state->kernel_log);
	state->kernel_log = kernel_log_open(is_fast ? NS_PER_SECOND / FAST_LOG_HZ
						    : NS_PER_SECOND / SLOW_LOG_HZ);
	state->is_log_fast = is_fast;
	state->has_tried_log = true;
}

/* The thread's time from now on is the sampler's, and no longer perf's. */
static void take_over(struct thread_state *state, struct thread_times now)
{
	state->since_ns = system_clock_ns(CLOCK_MONOTONIC);
	state->seen = now;
	state->recorded_ns = now.total_ns;
}

static void start_clock(struct thread *thread)
{
	struct thread_state *state = &thread->state;

	state->period_ns = draw_period_ns(state);
	state->redraw_at = 0;
	if (!run_to_first_sample(thread, random_below(state->period_ns)))
		recorder_note(OBSTACLE_NO_CLOCK_EVENT);
}

static void begin_sampling(struct thread *thread)
{
	take_over(&thread->state, timers_read());
	/* A program starts with much work in the kernel. Other threads get their log at a tick. */
	if (thread->state.tid == (uint32_t)getpid()) {
		thread->state.kernel_permille = 2 * FAST_LOG_PERMILLE;
		pace_kernel_log(&thread->state);
	}
	if (settings.flags & SETTING_CLOCK_EVENTS)
		start_clock(thread);
}

static void check_bursts(struct thread *thread)
{
	struct thread_state *state = &thread->state;
	uint64_t elapsed_ns = state->seen.total_ns - state->switches_read_at_ns, switches;
	bool are_short;

	if (elapsed_ns < BURST_CHECK_NS || settings.rate_hz ||
	    !(settings.flags & SETTING_CLOCK_EVENTS))
		return;
	switches = timers_count_switches();
	are_short =
		(switches - state->switches) * SHORT_BURST_NS * (state->has_short_bursts ? 2 : 1) >
		elapsed_ns;
	state->switches = switches;
	state->switches_read_at_ns = state->seen.total_ns;
	if (are_short == state->has_short_bursts)
		return;
	state->has_short_bursts = are_short;
	if (are_short)
		timers_close_clock(atomic_exchange(&thread->clock, NULL));
	else
		start_clock(thread);
}

/* A thread's stack stays mapped, so each of its pages is probed only once. */
static void extend_known_stack(struct thread_state *state, uintptr_t sp)
{
	while (!state->is_stack_complete && sp < state->stack_start &&
	       state->stack_start - sp < MAX_STACK_STEP_BYTES) {
		state->is_stack_complete =
			!guard_is_readable(state->stack_start - GUARD_PAGE_BYTES);
		if (!state->is_stack_complete)
			state->stack_start -= GUARD_PAGE_BYTES;
	}
}

static struct sample_request describe(struct thread_state *state, enum sample_kind kind,
				      uint64_t weight_ns, const ucontext_t *context)
{
	struct sample_request request = {
		.kind = kind,
		.taken = { .tid = state->tid,
			   .time_ns = system_clock_ns(CLOCK_MONOTONIC),
			   .since_ns = state->since_ns,
			   .weight_ns = weight_ns,
			   .cpu_ns = state->seen.total_ns - state->recorded_ns },
		.context = context,
		.may_be_put_off = state->refusals < MAX_REFUSALS,
	};

	if (settings.flags & SETTING_USER_ONLY)
		request.taken.cpu_ns = weight_ns;
	if (request.taken.time_ns >= state->name_expires_ns) {
		prctl(PR_GET_NAME, state->name);
		state->name_expires_ns = request.taken.time_ns + NAME_CHECK_NS;
	}
	memcpy(request.taken.comm, state->name, sizeof(state->name));
	if (context)
		extend_known_stack(state, registers_at_signal(context).values[REGISTER_SP]);
	request.stack_start = state->stack_start;
	request.stack_end = state->stack_end;
	return request;
}

/* Follows the median of what a sample costs, so that a rare slow one changes little. */
static void track_cost(struct thread_state *state, uint64_t cost_ns)
{
	uint64_t step_ns = state->cost_ns / 8 + 1;

	if (cost_ns > state->cost_ns)
		state->cost_ns += step_ns;
	else
		state->cost_ns -= step_ns;
	/* However slow it was, the program gets to run before the next. */
	if (cost_ns > SLOW_SAMPLE_NS)
		state->resume_at_ns =
			2 * system_clock_ns(CLOCK_THREAD_CPUTIME_ID) - state->seen.total_ns;
}

static bool record(struct thread_state *state, const struct sample_request *request)
{
	bool is_recorded;

	if (request->context && state->seen.total_ns < state->resume_at_ns)
		return false;
	is_recorded = recorder_record(request);
	track_cost(state, system_clock_ns(CLOCK_MONOTONIC) - request->taken.time_ns);
	state->refusals = is_recorded ? 0 : state->refusals + 1;
	if (is_recorded) {
		atomic_fetch_add(&sampled_ns, request->taken.cpu_ns);
		state->recorded_ns = state->seen.total_ns;
	}
	return is_recorded;
}

/*
 * What the clock's signal weighs. If the first period ended in the kernel it gave none, and the
 * clock has gone round again. Then a signal within the usual period is no sample, and a later one
 * stands for the short period only.
 */
static uint64_t weigh_clock(struct thread *thread)
{
	struct thread_state *state = &thread->state;
	uint64_t elapsed_ns = state->seen.total_ns - state->opened_at_ns;
	uint64_t first_ns = state->first_period_ns, next_ns = first_ns + state->period_ns;

	if (!first_ns || elapsed_ns <= first_ns * 3 / 2)
		return state->period_ns;
	return elapsed_ns < next_ns && run_to_first_sample(thread, next_ns - elapsed_ns) ? 0
											 : first_ns;
}

static void on_clock(struct thread *thread, const ucontext_t *context)
{
	struct thread_state *state = &thread->state;
	uint64_t weight_ns = weigh_clock(thread);
	struct sample_request request;

	if (!weight_ns)
		return;
	request = describe(state, SAMPLE_CLOCK, weight_ns + state->put_off_ns, context);
	state->put_off_ns = record(state, &request) ? 0 : request.taken.weight_ns;
	if (++state->samples >= state->redraw_at)
		redraw_period(thread);
}

static void on_tick(struct thread *thread, struct thread_times before, const ucontext_t *context)
{
	struct thread_state *state = &thread->state;
	uint64_t kernel_ns = at_least(state->seen.kernel_ticks_ns, before.kernel_ticks_ns) -
			     before.kernel_ticks_ns;
	bool has_clock = atomic_load(&thread->clock);
	bool is_in_kernel = kernel_ns > tick_ns / 2 && !(settings.flags & SETTING_USER_ONLY);
	struct sample_request request;

	state->kernel_permille = (15 * state->kernel_permille + (is_in_kernel ? 1000 : 0)) / 16;
	if (has_clock && !is_in_kernel)
		return;
	state->tick_weight_ns += is_in_kernel ? kernel_ns : tick_ns;
	if (state->tick_weight_ns + tick_ns / 2 < mean_period_ns(state))
		return;
	request = describe(state, SAMPLE_TICK, state->tick_weight_ns, context);
	state->tick_weight_ns = 0;
	request.is_in_kernel = is_in_kernel;
	request.kernel_log = state->kernel_log;
	record(state, &request);
}

static void on_timer(struct thread *thread, bool is_tick, const ucontext_t *context)
{
	struct thread_state *state = &thread->state;
	struct thread_times before = state->seen, now = before;

	/* The ticks are read only when they matter: that takes three system calls. */
	now.total_ns = system_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (is_tick || now.total_ns - before.total_ns > LATE_TICKS * tick_ns)
		now = timers_read();
	if (!state->since_ns) {
		if (now.total_ns >= WORTHWHILE_NS)
			begin_sampling(thread);
		return;
	}
	if (now.user_ticks_ns - before.user_ticks_ns > LATE_TICKS * tick_ns) {
		take_over(state, now);
		recorder_note(OBSTACLE_SIGNAL_BLOCKED);
		return;
	}
	state->seen = now;
	if (is_tick) {
		on_tick(thread, before, context);
		check_bursts(thread);
		pace_kernel_log(state);
	} else if (atomic_load(&thread->clock)) {
		/* A tick in the kernel belongs to the signal that is still to come for it. */
		state->seen.kernel_ticks_ns = before.kernel_ticks_ns;
		on_clock(thread, context);
	}
}

struct delivery {
	struct thread *thread;
	bool is_tick;
	const ucontext_t *context;
};

static void handle(void *argument)
{
	const struct delivery *delivery = argument;

	on_timer(delivery->thread, delivery->is_tick, delivery->context);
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

/* With a page below it that cannot be touched, as a thread's own stack has. */
static bool map_signal_stack(stack_t *stack)
{
	char *start = system_allocate(GUARD_PAGE_BYTES + SIGNAL_STACK_BYTES);

	if (!start)
		return false;
	syscall(SYS_mprotect, start, GUARD_PAGE_BYTES, PROT_NONE);
	*stack = (stack_t){ .ss_sp = start + GUARD_PAGE_BYTES, .ss_size = SIGNAL_STACK_BYTES };
	return true;
}

static struct thread *claim_thread(void)
{
	for (struct thread *thread = threads; thread < threads + MAX_THREADS; thread++) {
		size_t count = (size_t)(thread - threads) + 1, used = atomic_load(&threads_used);

		if (atomic_load(&thread->is_in_use) || atomic_exchange(&thread->is_in_use, true))
			continue;
		atomic_store(&thread->tick_timer, NO_TIMER);
		while (used < count && !atomic_compare_exchange_weak(&threads_used, &used, count))
			continue;
		if (thread->signal_stack.ss_sp || map_signal_stack(&thread->signal_stack))
			return thread;
		atomic_store(&thread->is_in_use, false);
		break;
	}
	return NULL;
}

static void begin_if_waiting(void *thread)
{
	if (!((struct thread *)thread)->state.since_ns)
		begin_sampling(thread);
}

/* @stack_end is a page boundary near the root of the thread's stack. */
static void start_timers(struct thread *thread, uintptr_t stack_end)
{
	thread->state = (struct thread_state){ .tid = (uint32_t)gettid(),
					       .stack_start = stack_end,
					       .stack_end = stack_end,
					       .cost_ns = USUAL_COST_NS };
	atomic_store(&thread->tick_timer, timers_open_ticks());
	if (atomic_load(&thread->tick_timer) == NO_TIMER)
		recorder_note(OBSTACLE_NO_RESOURCES);
	stop_if_overtaken(thread);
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
		start_timers(thread, (uintptr_t)__builtin_frame_address(0) & -GUARD_PAGE_BYTES);
		current = thread;
	}
	/* With no perf to stand in, every tick counts. */
	if ((at_once || !(settings.flags & SETTING_PERF_RUNS)) && !current->state.since_ns &&
	    atomic_load(&current->tick_timer) != NO_TIMER)
		recorder_run_from_program(begin_if_waiting, current);
}

static void record_end(void *argument)
{
	struct thread_state *state = argument;
	struct thread_times now = timers_read();
	struct sample_request request;

	if (now.user_ticks_ns - state->seen.user_ticks_ns > LATE_TICKS * tick_ns) {
		recorder_note(signals_are_handled() ? OBSTACLE_SIGNAL_BLOCKED
						    : OBSTACLE_SIGNAL_TAKEN);
		return;
	}
	state->seen = now;
	request = describe(state, SAMPLE_END, 0, NULL);
	record(state, &request);
}

void thread_finish(void)
{
	KEEP_ERRNO;
	struct thread *thread = current;

	if (!thread || !process_is_sampled_here())
		return;
	current = NULL;
	stop_timers(thread);
	if (thread->state.since_ns)
		recorder_run_from_program(record_end, &thread->state);
	kernel_log_close(thread->state.kernel_log);
	if (signals_leave_stack(&thread->signal_stack))
		atomic_store(&thread->is_in_use, false);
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
	for (size_t i = 0; i < atomic_load(&threads_used); i++)
		stop_timers(&threads[i]);
}

void threads_start_in_child(void)
{
	for (size_t i = 0; i < atomic_load(&threads_used); i++) {
		atomic_store(&threads[i].tick_timer, NO_TIMER);
		atomic_store(&threads[i].clock, NULL);
		atomic_store(&threads[i].is_in_use, &threads[i] == current);
	}
	atomic_store(&sampled_ns, 0);
	if (current)
		start_timers(current, current->state.stack_end);
	thread_start(process_is_python());
}
