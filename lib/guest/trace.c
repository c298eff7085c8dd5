#include "guest/trace.h"

#include <pthread.h>
#include <string.h>
#include <unwind.h>

#define CACHE_BITS 15
#define HINT_BITS 10
#define HINT_DEPTH 128
#define USUAL_DEPTH 64
#define CACHE_LINE 64

/* The frames of other functions are read, which a sanitizer would take for overruns. */
#define READS_THE_STACK __attribute__((no_sanitize("address", "thread")))

struct known_rule {
	uintptr_t ip;
	struct rule rule;
};

static struct known_rule cache[1 << CACHE_BITS];

/*
 * The frames of the last walk that started from the same stack pointer, which is nearly always the
 * same stack. Between two launches a framework turns over the processor's caches, and a walk
 * through cache[] then waits for memory once a frame. These are fetched all at once.
 */
static _Alignas(CACHE_LINE) struct known_rule hints[1 << HINT_BITS][HINT_DEPTH];

static size_t index_of(uintptr_t address, unsigned bits)
{
	return (address * 0x9e3779b97f4a7c15u) >> (64 - bits);
}

static struct rule cached_rule(uintptr_t ip)
{
	/* Two ways, so that a pair of busy addresses cannot keep evicting each other. */
	struct known_rule *ways = &cache[index_of(ip, CACHE_BITS) & ~(size_t)1];

	if (ways[1].ip == ip)
		return ways[1].rule;
	if (ways[0].ip != ip) {
		ways[1] = ways[0];
		ways[0] = (struct known_rule){ ip, cfi_rule(ip) };
	}
	return ways[0].rule;
}

static struct known_rule *hints_for(uintptr_t first_sp)
{
	struct known_rule *frames = hints[index_of(first_sp, HINT_BITS)];

	for (size_t at = 0; at < USUAL_DEPTH * sizeof(*frames); at += CACHE_LINE)
		__builtin_prefetch((const char *)frames + at);
	return frames;
}

static inline struct rule hinted_rule(struct known_rule *hint, uintptr_t ip)
{
	if (__builtin_expect(hint->ip != ip, 0))
		*hint = (struct known_rule){ ip, cached_rule(ip) };
	return hint->rule;
}

static void find_stack(struct trace *trace)
{
	pthread_attr_t attributes;
	void *start;
	size_t size;

	trace->stack_end = UINTPTR_MAX;
	if (pthread_getattr_np(pthread_self(), &attributes) != 0)
		return;
	if (pthread_attr_getstack(&attributes, &start, &size) == 0) {
		trace->stack_start = (uintptr_t)start;
		trace->stack_end = trace->stack_start + size;
	}
	pthread_attr_destroy(&attributes);
}

static void forget_unloaded(uint64_t unloads)
{
	static uint64_t known_unloads;

	if (known_unloads == unloads)
		return;
	memset(cache, 0, sizeof(cache));
	memset(hints, 0, sizeof(hints));
	known_unloads = unloads;
}

struct full_walk {
	struct trace *trace;
	uintptr_t first_sp; /* frames below this are the unwinder's */
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data)
{
	struct full_walk *walk = data;
	struct trace *trace = walk->trace;
	int is_exact;
	uintptr_t ip = _Unwind_GetIPInfo(context, &is_exact);
	uintptr_t sp = _Unwind_GetCFA(context); /* libgcc gives the CFA of the frame before */

	if (trace->depth)
		trace->cfas[trace->depth - 1] = sp;
	else if (sp < walk->first_sp)
		return _URC_NO_REASON;
	trace->truncated = ip != 0;
	if (!ip || trace->depth == MAX_NATIVE_DEPTH)
		return _URC_END_OF_STACK;
	/* Readers step back from a return address, but a signal stops on an instruction. */
	ip += is_exact != 0;
	trace->ips[trace->depth] = ip;
	trace->cfas[trace->depth++] = sp;
	return _URC_NO_REASON;
}

/* libgcc's unwinder knows every rule, and takes microseconds. */
static void walk_fully(struct trace *trace, uintptr_t first_sp)
{
	struct full_walk walk = { trace, first_sp };

	trace->depth = 0;
	_Unwind_Backtrace(add_frame, &walk);
}

struct registers {
	uintptr_t ip, sp, bp;
};

READS_THE_STACK static inline uintptr_t word_at(uintptr_t address)
{
	return *(const uintptr_t *)address;
}

/* False if @rule gives no caller, or one that is not further up a stack that ends at @limit. */
READS_THE_STACK static inline bool step_to_caller(struct registers *now, struct rule rule,
						  uintptr_t limit)
{
	uintptr_t cfa =
		(rule.step == STEP_FROM_SP ? now->sp : now->bp) + (uintptr_t)rule.cfa_offset;

	if (__builtin_expect(rule.step > STEP_FROM_BP, 0)) {
		if (rule.step != STEP_REALIGNED || cfa < now->sp || now->bp >= limit)
			return false;
		cfa = word_at(cfa);
		now->bp = word_at(now->bp);
	}
	if (cfa <= now->sp || cfa > limit)
		return false;
	now->sp = cfa;
	now->ip = word_at(cfa - sizeof(uintptr_t));
	if (rule.bp_offset)
		now->bp = word_at(cfa + (uintptr_t)rule.bp_offset);
	return true;
}

READS_THE_STACK __attribute__((noinline)) void trace_take(struct trace *trace, uint64_t unloads)
{
	const uintptr_t *own_frame = __builtin_frame_address(0);
	uintptr_t first_sp = (uintptr_t)(own_frame + 2), limit = UINTPTR_MAX;
	struct registers now = { (uintptr_t)__builtin_return_address(0), first_sp, own_frame[0] };
	struct known_rule *expected = hints_for(first_sp);
	struct rule rule = { .step = STEP_OUTERMOST };
	size_t depth = 0;
	bool has_caller = true;

	forget_unloaded(unloads);
	if (!trace->stack_end)
		find_stack(trace);
	/* A coroutine's stack is somewhere else, and nothing says where it ends. */
	if (first_sp >= trace->stack_start && first_sp < trace->stack_end)
		limit = trace->stack_end;

	while (has_caller && now.ip && depth < MAX_NATIVE_DEPTH) {
		rule = hinted_rule(&expected[depth % HINT_DEPTH], now.ip);
		trace->ips[depth] = now.ip;
		has_caller = step_to_caller(&now, rule, limit);
		trace->cfas[depth++] = now.sp;
	}
	trace->depth = depth;
	trace->truncated = now.ip && rule.step != STEP_OUTERMOST;
	if (rule.step == STEP_COMPLEX)
		walk_fully(trace, first_sp);
}
