#include "sampler_inject/schedule.h"

#include <sys/prctl.h>

#include "guest/guard.h"
#include "guest/hash.h"
#include "guest/system.h"
#include "guest/x86_64.h"
#include "sampler_inject/process.h"
#include "sampler_inject/recorder.h"
#include "sampler_inject/signals.h"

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

/*
 * Where a sample is dear, as of a deep stack or in a virtual machine, fewer are taken, so that they
 * cost at most this part of the time. The timer's interrupt and its signal cannot be timed from
 * here, and are taken to cost what they do in a virtual machine.
 */
#define PERIOD_PER_COST 64
#define DELIVERY_COST_NS 14000
#define LEAST_PERIOD_PER_COST 8 /* at first, and when a rate was asked for */
#define USUAL_COST_NS 8000
#define SLOW_SAMPLE_NS 50000

/*
 * How long one period is kept: this part of the samples so far, within these bounds. A new one
 * costs as much as four samples.
 */
#define PERIODS_PER_RUN 32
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

#define MAX_STACK_STEP_BYTES MIB
#define NAME_CHECK_NS (5 * NS_PER_MS)

/* The CPU time of all the process's threads that records account for. */
static _Atomic uint64_t sampled_ns;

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

static uint64_t mean_period_ns(const struct schedule *schedule)
{
	uint64_t rate_hz = settings.rate_hz ?: is_recording_young() ? FIRST_HZ : 0;
	uint64_t period_ns =
		at_least(atomic_load(&sampled_ns) / PERIODS_SO_FAR, NS_PER_SECOND / MIDDLE_HZ);

	if (rate_hz)
		return at_least(at_least(NS_PER_SECOND / rate_hz, SHORTEST_PERIOD_NS),
				schedule->cost_ns * LEAST_PERIOD_PER_COST);
	return at_least(at_most(period_ns, NS_PER_SECOND / LAST_HZ),
			(schedule->cost_ns + DELIVERY_COST_NS) * PERIOD_PER_COST);
}

/* Over so wide a range, a loop meets each of its phases as often as with independent samples. */
static uint64_t draw_period_ns(const struct schedule *schedule)
{
	uint64_t mean_ns = mean_period_ns(schedule);

	return mean_ns / 2 + random_below(mean_ns);
}

void schedule_stop(struct schedule *schedule)
{
	timers_close_ticks(atomic_exchange(&schedule->tick_timer, NO_TIMER));
	timers_close_clock(atomic_exchange(&schedule->clock, NULL));
}

/* Another thread may have stopped them all just before this one opened a timer. */
static void stop_if_overtaken(struct schedule *schedule)
{
	if (!process_is_sampled())
		schedule_stop(schedule);
}

/* A clock with no descriptor cannot be told a new period, so it is replaced. */
static bool replace_clock(struct schedule *schedule, uint64_t period_ns)
{
	void *clock = process_is_sampled() ? timers_open_clock(period_ns) : NULL;

	if (clock)
		timers_close_clock(atomic_exchange(&schedule->clock, clock));
	stop_if_overtaken(schedule);
	return clock;
}

static bool run_to_first_sample(struct schedule *schedule, uint64_t wait_ns)
{
	wait_ns = at_least(wait_ns, SHORTEST_PERIOD_NS);
	if (!replace_clock(schedule, wait_ns))
		return false;
	schedule->first_period_ns = wait_ns;
	schedule->opened_at_ns = system_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	return true;
}

static void redraw_period(struct schedule *schedule)
{
	uint64_t period_ns = draw_period_ns(schedule), count = schedule->samples / PERIODS_PER_RUN;

	if (replace_clock(schedule, period_ns))
		schedule->period_ns = period_ns;
	else if (schedule->first_period_ns)
		schedule->period_ns = schedule->first_period_ns;
	schedule->first_period_ns = 0;
	schedule->redraw_at =
		schedule->samples +
		at_most(at_least(count, FEWEST_SAMPLES_PER_PERIOD), MOST_SAMPLES_PER_PERIOD);
}

/* Its timer costs in user mode too, so it is fast only for a thread that is often in the kernel. */
static void pace_kernel_log(struct schedule *schedule)
{
	bool is_fast = !schedule->has_short_bursts &&
		       schedule->kernel_permille >
			       (schedule->is_log_fast ? SLOW_LOG_PERMILLE : FAST_LOG_PERMILLE);

	if (!(settings.flags & SETTING_KERNEL_FRAMES) || !process_is_sampled() ||
	    (schedule->has_tried_log && is_fast == schedule->is_log_fast))
		return;
	kernel_log_close(schedule->kernel_log);
	schedule->kernel_log = kernel_log_open(is_fast ? NS_PER_SECOND / FAST_LOG_HZ
						       : NS_PER_SECOND / SLOW_LOG_HZ);
	schedule->is_log_fast = is_fast;
	schedule->has_tried_log = true;
}

/* The thread's time from now on is the sampler's, and no longer perf's. */
static void take_over(struct schedule *schedule, struct thread_times now)
{
	schedule->since_ns = system_clock_ns(CLOCK_MONOTONIC);
	schedule->seen = now;
	schedule->recorded_ns = now.total_ns;
}

static void start_clock(struct schedule *schedule)
{
	schedule->period_ns = draw_period_ns(schedule);
	schedule->redraw_at = 0;
	if (!run_to_first_sample(schedule, random_below(schedule->period_ns)) &&
	    process_is_sampled())
		recorder_note(OBSTACLE_NO_CLOCK_EVENT);
}

void schedule_begin(struct schedule *schedule)
{
	take_over(schedule, timers_read());
	/* A program starts with much work in the kernel. Other threads get their log at a tick. */
	if (schedule->tid == (uint32_t)getpid()) {
		schedule->kernel_permille = 2 * FAST_LOG_PERMILLE;
		pace_kernel_log(schedule);
	}
	if (settings.flags & SETTING_CLOCK_EVENTS)
		start_clock(schedule);
}

static void check_bursts(struct schedule *schedule)
{
	uint64_t elapsed_ns = schedule->seen.total_ns - schedule->switches_read_at_ns, switches;
	bool are_short;

	if (elapsed_ns < BURST_CHECK_NS || settings.rate_hz ||
	    !(settings.flags & SETTING_CLOCK_EVENTS))
		return;
	switches = timers_count_switches();
	are_short = (switches - schedule->switches) * SHORT_BURST_NS *
			    (schedule->has_short_bursts ? 2 : 1) >
		    elapsed_ns;
	schedule->switches = switches;
	schedule->switches_read_at_ns = schedule->seen.total_ns;
	if (are_short == schedule->has_short_bursts)
		return;
	schedule->has_short_bursts = are_short;
	if (are_short)
		timers_close_clock(atomic_exchange(&schedule->clock, NULL));
	else
		start_clock(schedule);
}

/* A thread's stack stays mapped, so each of its pages is probed only once. */
static void extend_known_stack(struct schedule *schedule, uintptr_t sp)
{
	while (!schedule->is_stack_complete && sp < schedule->stack_start &&
	       schedule->stack_start - sp < MAX_STACK_STEP_BYTES) {
		schedule->is_stack_complete =
			!guard_is_readable(schedule->stack_start - GUARD_PAGE_BYTES);
		if (!schedule->is_stack_complete)
			schedule->stack_start -= GUARD_PAGE_BYTES;
	}
}

static struct sample_request describe(struct schedule *schedule, enum sample_kind kind,
				      uint64_t weight_ns, const ucontext_t *context)
{
	struct sample_request request = {
		.kind = kind,
		.taken = { .tid = schedule->tid,
			   .time_ns = system_clock_ns(CLOCK_MONOTONIC),
			   .since_ns = schedule->since_ns,
			   .weight_ns = weight_ns,
			   .cpu_ns = schedule->seen.total_ns - schedule->recorded_ns },
		.context = context,
		.may_be_put_off = schedule->refusals < MAX_REFUSALS,
	};

	if (settings.flags & SETTING_USER_ONLY)
		request.taken.cpu_ns = weight_ns;
	if (request.taken.time_ns >= schedule->name_expires_ns) {
		prctl(PR_GET_NAME, schedule->name);
		schedule->name_expires_ns = request.taken.time_ns + NAME_CHECK_NS;
	}
	memcpy(request.taken.comm, schedule->name, sizeof(schedule->name));
	if (context)
		extend_known_stack(schedule, registers_at_signal(context).values[REGISTER_SP]);
	request.stack_start = schedule->stack_start;
	request.stack_end = schedule->stack_end;
	return request;
}

/* Follows the median of what a sample costs, so that a rare slow one changes little. */
static void track_cost(struct schedule *schedule, uint64_t cost_ns)
{
	uint64_t step_ns = schedule->cost_ns / 8 + 1;

	if (cost_ns > schedule->cost_ns)
		schedule->cost_ns += step_ns;
	else
		schedule->cost_ns -= step_ns;
	/* However slow it was, the program gets to run before the next. */
	if (cost_ns > SLOW_SAMPLE_NS)
		schedule->resume_at_ns =
			2 * system_clock_ns(CLOCK_THREAD_CPUTIME_ID) - schedule->seen.total_ns;
}

static bool record(struct schedule *schedule, const struct sample_request *request)
{
	bool is_recorded;

	if (request->context && schedule->seen.total_ns < schedule->resume_at_ns)
		return false;
	is_recorded = recorder_record(request);
	track_cost(schedule, system_clock_ns(CLOCK_MONOTONIC) - request->taken.time_ns);
	schedule->refusals = is_recorded ? 0 : schedule->refusals + 1;
	if (is_recorded) {
		atomic_fetch_add(&sampled_ns, request->taken.cpu_ns);
		schedule->recorded_ns = schedule->seen.total_ns;
	}
	return is_recorded;
}

/*
 * What the clock's signal weighs. If the first period ended in the kernel it gave none, and the
 * clock has gone round again. Then a signal within the usual period is no sample, and a later one
 * stands for the short period only.
 */
static uint64_t weigh_clock(struct schedule *schedule)
{
	uint64_t elapsed_ns = schedule->seen.total_ns - schedule->opened_at_ns;
	uint64_t first_ns = schedule->first_period_ns, next_ns = first_ns + schedule->period_ns;

	if (!first_ns || elapsed_ns <= first_ns * 3 / 2)
		return schedule->period_ns;
	return elapsed_ns < next_ns && run_to_first_sample(schedule, next_ns - elapsed_ns)
		       ? 0
		       : first_ns;
}

static void on_clock(struct schedule *schedule, const ucontext_t *context)
{
	uint64_t weight_ns = weigh_clock(schedule);
	struct sample_request request;

	if (!weight_ns)
		return;
	request = describe(schedule, SAMPLE_CLOCK, weight_ns + schedule->put_off_ns, context);
	schedule->put_off_ns = record(schedule, &request) ? 0 : request.taken.weight_ns;
	if (++schedule->samples >= schedule->redraw_at)
		redraw_period(schedule);
}

static void on_tick(struct schedule *schedule, struct thread_times before,
		    const ucontext_t *context)
{
	uint64_t kernel_ns = at_least(schedule->seen.kernel_ticks_ns, before.kernel_ticks_ns) -
			     before.kernel_ticks_ns;
	bool has_clock = atomic_load(&schedule->clock);
	bool is_in_kernel = kernel_ns > tick_ns / 2 && !(settings.flags & SETTING_USER_ONLY);
	struct sample_request request;

	schedule->kernel_permille =
		(15 * schedule->kernel_permille + (is_in_kernel ? 1000 : 0)) / 16;
	if (has_clock && !is_in_kernel)
		return;
	schedule->tick_weight_ns += is_in_kernel ? kernel_ns : tick_ns;
	if (schedule->tick_weight_ns + tick_ns / 2 < mean_period_ns(schedule))
		return;
	request = describe(schedule, SAMPLE_TICK, schedule->tick_weight_ns, context);
	schedule->tick_weight_ns = 0;
	request.is_in_kernel = is_in_kernel;
	request.kernel_log = schedule->kernel_log;
	record(schedule, &request);
}

void schedule_on_timer(struct schedule *schedule, bool is_tick, const ucontext_t *context)
{
	struct thread_times before = schedule->seen, now = before;

	/* The ticks are read only when they matter: that takes three system calls. */
	now.total_ns = system_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (is_tick || now.total_ns - before.total_ns > LATE_TICKS * tick_ns)
		now = timers_read();
	if (!schedule->since_ns) {
		if (now.total_ns >= WORTHWHILE_NS)
			schedule_begin(schedule);
		return;
	}
	if (now.user_ticks_ns - before.user_ticks_ns > LATE_TICKS * tick_ns) {
		take_over(schedule, now);
		recorder_note(OBSTACLE_SIGNAL_BLOCKED);
		return;
	}
	schedule->seen = now;
	if (is_tick) {
		on_tick(schedule, before, context);
		check_bursts(schedule);
		pace_kernel_log(schedule);
	} else if (atomic_load(&schedule->clock)) {
		/* A tick in the kernel belongs to the signal that is still to come for it. */
		schedule->seen.kernel_ticks_ns = before.kernel_ticks_ns;
		on_clock(schedule, context);
	}
}

void schedule_end(struct schedule *schedule)
{
	struct thread_times now = timers_read();
	struct sample_request request;

	if (now.user_ticks_ns - schedule->seen.user_ticks_ns > LATE_TICKS * tick_ns) {
		recorder_note(signals_are_handled() ? OBSTACLE_SIGNAL_BLOCKED
						    : OBSTACLE_SIGNAL_TAKEN);
		return;
	}
	schedule->seen = now;
	request = describe(schedule, SAMPLE_END, 0, NULL);
	record(schedule, &request);
}

void schedule_start(struct schedule *schedule, uintptr_t stack_end)
{
	*schedule = (struct schedule){ .tick_timer = NO_TIMER,
				       .tid = (uint32_t)gettid(),
				       .stack_start = stack_end,
				       .stack_end = stack_end,
				       .cost_ns = USUAL_COST_NS };
	atomic_store(&schedule->tick_timer, timers_open_ticks());
	if (atomic_load(&schedule->tick_timer) == NO_TIMER)
		recorder_note(OBSTACLE_NO_RESOURCES);
	stop_if_overtaken(schedule);
}

void schedule_forget_parent(struct schedule *schedule)
{
	atomic_store(&schedule->tick_timer, NO_TIMER);
	atomic_store(&schedule->clock, NULL);
	atomic_store(&sampled_ns, 0);
}
