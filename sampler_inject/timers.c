#include "sampler_inject/timers.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/resource.h>

#include "guest/system.h"
#include "sampler_inject/process.h"
#include "sampler_inject/x86_64.h"

/* The calling thread's clocks that advance at ticks, as <linux/posix-timers.h> encodes them. */
#define CLOCK_THREAD_TICKS (-4)
#define CLOCK_THREAD_USER_TICKS (-3)

#define PAGE_BYTES 4096
#define LOG_BYTES (8 * PAGE_BYTES)

/* The kernel may overwrite the oldest records while they are read. */
#define LOG_MARGIN PAGE_BYTES

int timers_open_ticks(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL };
	const struct itimerspec always = { { .tv_nsec = 1 }, { .tv_nsec = 1 } };
	int timer;

	/* glibc's timer_create() is not async-signal-safe. */
	event._sigev_un._tid = gettid();
	if (syscall(SYS_timer_create,
		    settings.flags & SETTING_USER_ONLY ? CLOCK_THREAD_USER_TICKS
						       : CLOCK_THREAD_TICKS,
		    &event, &timer) != 0)
		return NO_TIMER;
	syscall(SYS_timer_settime, timer, 0, &always, NULL);
	return timer;
}

void timers_close_ticks(int timer)
{
	if (timer != NO_TIMER)
		syscall(SYS_timer_delete, timer);
}

uint64_t timers_tick_ns(void)
{
	struct timespec tick = { 0 };

	/* gVisor claims a nanosecond, and ticks 100 times a second. */
	clock_getres(CLOCK_THREAD_TICKS, &tick);
	return tick.tv_nsec >= NS_PER_SECOND / 2000 ? (uint64_t)tick.tv_nsec : NS_PER_SECOND / 100;
}

struct thread_times timers_read(void)
{
	uint64_t ticks_ns, user_ns = system_clock_ns(CLOCK_THREAD_USER_TICKS), before_ns;

	/* A tick in user mode between the two readings would pass for one in the kernel. */
	ticks_ns = system_clock_ns(CLOCK_THREAD_TICKS);
	before_ns = user_ns;
	user_ns = system_clock_ns(CLOCK_THREAD_USER_TICKS);
	if (user_ns != before_ns)
		ticks_ns = system_clock_ns(CLOCK_THREAD_TICKS);
	return (struct thread_times){ system_clock_ns(CLOCK_THREAD_CPUTIME_ID), user_ns,
				      ticks_ns - user_ns };
}

uint64_t timers_count_switches(void)
{
	struct rusage usage = { 0 };

	syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
	return (uint64_t)(usage.ru_nvcsw + usage.ru_nivcsw);
}

static bool ask_for_signals(int fd)
{
	struct f_owner_ex owner = { F_OWNER_TID, gettid() };

	return syscall(SYS_fcntl, fd, F_SETOWN_EX, &owner) == 0 &&
	       syscall(SYS_fcntl, fd, F_SETSIG, SAMPLE_SIGNAL) == 0 &&
	       syscall(SYS_fcntl, fd, F_SETFL, O_ASYNC) == 0;
}

static void *open_event(struct perf_event_attr attr, size_t data_bytes)
{
	void *ring = NULL;
	int fd;

	attr.size = sizeof(attr);
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_TASK_CLOCK;
	attr.exclude_hv = true;
	fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return NULL;
	if (data_bytes || ask_for_signals(fd))
		ring = system_map(PAGE_BYTES + data_bytes, PROT_READ, MAP_SHARED, fd);
	system_close(fd);
	return ring;
}

void *timers_open_clock(uint64_t period_ns)
{
	return open_event(
		(struct perf_event_attr){ .sample_period = period_ns, .exclude_kernel = true }, 0);
}

void timers_close_clock(void *clock)
{
	if (clock)
		system_unmap(clock, PAGE_BYTES);
}

/* It is written backwards and for ever, so the newest record is at the head. */
struct kernel_log {
	union {
		struct perf_event_mmap_page control;
		char page[PAGE_BYTES];
	};
	uint64_t words[LOG_BYTES / sizeof(uint64_t)];
};

struct kernel_log *kernel_log_open(uint64_t period_ns)
{
	return open_event(
		(struct perf_event_attr){
			.sample_period = period_ns,
			.sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER,
			.sample_regs_user = ENTRY_PERF_REGISTERS,
			.exclude_user = true,
			.exclude_callchain_user = true,
			.write_backward = true,
		},
		LOG_BYTES);
}

void kernel_log_close(struct kernel_log *log)
{
	if (log)
		system_unmap(log, sizeof(*log));
}

static uint64_t word_at(const struct kernel_log *log, uint64_t index)
{
	return log->words[index % COUNT_OF(log->words)];
}

/* A sample is its header, the chain's length, the chain, the registers' ABI and the registers. */
static bool read_sample(const struct kernel_log *log, uint64_t at, const ucontext_t *context,
			struct kernel_stack *stack)
{
	uint64_t length = word_at(log, at + 1), registers = at + 2 + length + 1;
	struct kernel_entry entry = { word_at(log, registers), word_at(log, registers + 1),
				      word_at(log, registers + 2) };

	if (length > MAX_KERNEL_DEPTH || !kernel_entry_matches(entry, context))
		return false;
	stack->depth = 0;
	for (uint64_t i = 0; i < length; i++)
		if (word_at(log, at + 2 + i) < (uint64_t)PERF_CONTEXT_MAX)
			stack->ips[stack->depth++] = word_at(log, at + 2 + i);
	return stack->depth;
}

bool kernel_log_find(const struct kernel_log *log, const ucontext_t *context, uint64_t *position,
		     struct kernel_stack *stack)
{
	uint64_t head = __atomic_load_n(&log->control.data_head, __ATOMIC_ACQUIRE);
	uint64_t at = *position ? *position - 1 : head;

	/* The head counts down from 0, so the first record ever written ends at 0. */
	while (at && at - head < LOG_BYTES - LOG_MARGIN) {
		uint64_t index = at / sizeof(uint64_t), word = word_at(log, index);
		struct perf_event_header header;

		memcpy(&header, &word, sizeof(header));
		if (!header.size)
			break;
		at += header.size;
		*position = at + 1;
		if (header.type == PERF_RECORD_SAMPLE && read_sample(log, index, context, stack))
			return true;
	}
	return false;
}
