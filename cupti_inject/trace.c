#include "cupti_inject/trace.h"

#include <pthread.h>
#include <string.h>
#include <unwind.h>

#define CACHE_BITS 16

/* The frames of other functions are read, which a sanitizer would take for overruns. */
#define READS_THE_STACK __attribute__((no_sanitize("address", "thread")))

static struct cached_rule {
	uintptr_t ip;
	struct rule rule;
} cache[1 << CACHE_BITS];

static uint64_t cache_unloads;

static struct rule rule_for(uintptr_t ip)
{
	/* Two ways, so that a pair of busy addresses cannot keep evicting each other. */
	size_t set = (ip * 0x9e3779b97f4a7c15u) >> (64 - CACHE_BITS) & ~(size_t)1;
	struct cached_rule *ways = &cache[set];

	if (ways[1].ip == ip)
		return ways[1].rule;
	if (ways[0].ip != ip) {
		ways[1] = ways[0];
		ways[0] = (struct cached_rule){ ip, cfi_rule(ip) };
	}
	return ways[0].rule;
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

static void prepare(struct trace *trace, uint64_t unloads)
{
	if (!trace->stack_end)
		find_stack(trace);
	if (cache_unloads != unloads)
		memset(cache, 0, sizeof(cache));
	if (trace->unloads != unloads)
		memset(trace->ips, 0, sizeof(trace->ips));
	cache_unloads = trace->unloads = unloads;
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
	/* Readers step back from a return address, but a signal stops a frame on its instruction.
	 */
	ip += is_exact != 0;
	trace->ips[trace->depth] = ip;
	trace->rules[trace->depth] = rule_for(ip);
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
	struct rule rule = { .step = STEP_OUTERMOST };
	size_t depth = 0;
	bool has_caller = true;

	prepare(trace, unloads);
	/* A coroutine's stack is somewhere else, and nothing says where it ends. */
	if (first_sp >= trace->stack_start && first_sp < trace->stack_end)
		limit = trace->stack_end;

	while (has_caller && now.ip && depth < MAX_NATIVE_DEPTH) {
		/* Most frames are as they were last time, and then no load waits for another. */
		if (__builtin_expect(trace->ips[depth] != now.ip, 0)) {
			trace->ips[depth] = now.ip;
			trace->rules[depth] = rule_for(now.ip);
		}
		rule = trace->rules[depth];
		has_caller = step_to_caller(&now, rule, limit);
		trace->cfas[depth++] = now.sp;
	}
	trace->depth = depth;
	trace->truncated = now.ip && rule.step != STEP_OUTERMOST;
	if (rule.step == STEP_COMPLEX)
		walk_fully(trace, first_sp);
}
