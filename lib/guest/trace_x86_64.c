/*
 * The unwinder. Nearly every frame finds its caller from rsp or rbp and a constant, so the row of
 * the unwind table at each address is reduced to an 8-byte rule, which is cached, and a walk
 * follows only those two registers. A PLT stub or a signal frame has no such rule, and its row is
 * looked up each time. If the walk stops short of a root, it starts again, follows every register
 * and checks each step. Code with no tables, or wrong ones, is left by its epilogue.
 *
 * A library can be unloaded and another take its addresses. The loader counts that only behind its
 * lock, so each rule names its module, and a walk checks each module once before it trusts a rule.
 */
#include "guest/trace.h"

#ifdef __x86_64__

#include <pthread.h>
#include <sys/auxv.h>

#include "guest/cfi.h"
#include "guest/epilogue_x86_64.h"
#include "guest/modules.h"

#define CACHE_BITS 15
#define HINT_BITS 10
#define HINT_DEPTH 128
#define RECENT_BITS 9
#define USUAL_DEPTH 64
#define CACHE_LINE 64
#define MAX_MODULES 1024
#define WORD sizeof(uintptr_t)
#define FOLLOWED_REGISTERS (1u << REGISTER_BP | 1u << REGISTER_SP | 1u << REGISTER_IP)

/* The main thread's first stack pointer, from the dynamic loader. */
extern void *__libc_stack_end;

enum step {
	STEP_FROM_SP,	/* the frame's address (CFA) is rsp + cfa_offset */
	STEP_FROM_BP,	/* or rbp + cfa_offset */
	STEP_REALIGNED, /* or is stored there, and the caller's rbp is stored at rbp */
	STEP_COMPLEX,	/* it takes the whole row */
	STEP_OUTERMOST, /* there is no caller */
	STEP_UNKNOWN,	/* the code has no unwind tables */
};

/* The return address is just below the CFA, and the caller's rsp is the CFA. */
struct rule {
	int32_t cfa_offset;
	int16_t bp_offset; /* from the CFA to the caller's rbp, or 0 if that is still in rbp */
	uint16_t step : 4;
	uint16_t module : 12; /* 0 for generated code */
};

struct known_rule {
	uintptr_t ip;
	struct rule rule;
};

struct known_module {
	struct module module;
	uint64_t stamp;
	bool is_program; /* which is never unloaded */
};

struct unwinder {
	uint64_t walk, unloads;
	size_t module_count;
	uint64_t checked_in[MAX_MODULES]; /* the last walk that found each still loaded */
	struct known_rule
		recent[1 << RECENT_BITS]; /* for walks with no hints: it spans few pages */
	struct epilogue_cache epilogues;
	struct known_module modules[MAX_MODULES];
	struct known_rule cache[1 << CACHE_BITS];
};

struct walk {
	struct trace *trace;
	struct unwinder *unwinder;
	struct guard *guard;
	struct known_rule *hints; /* HINT_DEPTH of them, or NULL */
	struct registers now;	  /* its REGISTER_IP is as in trace->ips */
	bool follows_all;
	bool is_stopped; /* a signal stopped the frame, so its address follows no call */
};

/*
 * For trace_take_here(): the frames of the last walk that started from the same stack pointer,
 * which is nearly always the same stack. Between two launches a framework turns over the
 * processor's caches, and a walk through cache[] then waits for memory once a frame. These are
 * fetched all at once.
 */
static _Alignas(CACHE_LINE) struct known_rule hints[1 << HINT_BITS][HINT_DEPTH];

size_t unwinder_size(void)
{
	return sizeof(struct unwinder);
}

static size_t index_of(uintptr_t address, unsigned bits)
{
	return (address * 0x9e3779b97f4a7c15u) >> (64 - bits);
}

static void forget_all(struct walk *walk)
{
	struct unwinder *unwinder = walk->unwinder;

	memset(unwinder->cache, 0, sizeof(unwinder->cache));
	memset(unwinder->recent, 0, sizeof(unwinder->recent));
	if (walk->hints)
		memset(hints, 0, sizeof(hints));
	unwinder->epilogues = (struct epilogue_cache){ 0 };
	unwinder->module_count = 0;
	unwinder->unloads++;
}

static uint16_t number_module(struct walk *walk, const struct module *module)
{
	struct unwinder *unwinder = walk->unwinder;
	uint64_t stamp = module_stamp(module);
	size_t number = 1;

	for (; number <= unwinder->module_count; number++) {
		const struct known_module *known = &unwinder->modules[number];

		if (known->module.start == module->start && known->stamp == stamp &&
		    known->module.unwind_index == module->unwind_index)
			return (uint16_t)number;
		if (known->module.start < module->end && module->start < known->module.end)
			break;
	}
	if (number <= unwinder->module_count || number == MAX_MODULES)
		forget_all(walk);
	number = ++unwinder->module_count;
	unwinder->modules[number] = (struct known_module){ *module, stamp, !module->name[0] };
	return (uint16_t)number;
}

/* GCC realigns the stack with these expressions, as on the way to each of cuBLASLt's launches. */
static bool is_realigned(const struct cfi_row *row, int64_t *cfa_offset)
{
	const struct cfi_column *bp = &row->columns[REGISTER_BP];
	int64_t bp_offset;

	return cfi_is_offset(row->cfa_expression, REGISTER_BP, true, cfa_offset) &&
	       bp->place == PLACE_AT_EXPRESSION &&
	       cfi_is_offset(bp->expression, REGISTER_BP, false, &bp_offset) && !bp_offset;
}

static struct rule reduce(const struct cfi_row *row)
{
	const struct cfi_column *bp = &row->columns[REGISTER_BP], *ip = &row->columns[REGISTER_IP];
	const struct rule complex = { .step = STEP_COMPLEX };
	struct rule rule = complex;
	int64_t cfa_offset = row->cfa_offset;

	if (ip->place == PLACE_UNDEFINED)
		return (struct rule){ .step = STEP_OUTERMOST };
	if (row->is_signal_frame || ip->place != PLACE_AT_OFFSET || ip->number != -(int64_t)WORD ||
	    row->columns[REGISTER_SP].place != PLACE_UNCHANGED)
		return complex;
	if (row->cfa_expression) {
		if (is_realigned(row, &cfa_offset))
			rule.step = STEP_REALIGNED;
	} else if (bp->place == PLACE_UNCHANGED ||
		   (bp->place == PLACE_AT_OFFSET && bp->number < 0 && bp->number >= INT16_MIN)) {
		rule.bp_offset = (int16_t)bp->number;
		if (row->cfa_register == REGISTER_SP || row->cfa_register == REGISTER_BP)
			rule.step = row->cfa_register == REGISTER_SP ? STEP_FROM_SP : STEP_FROM_BP;
	}
	rule.cfa_offset = (int32_t)cfa_offset;
	return rule.cfa_offset == cfa_offset ? rule : complex;
}

/* A return address points past its call, perhaps into the next function: hence ip - 1. */
static struct rule make_rule(struct walk *walk, uintptr_t ip)
{
	struct rule rule = { .step = STEP_UNKNOWN };
	struct module module;
	struct cfi_row row;

	if (!modules_find(ip - 1, &module))
		return rule;
	if (cfi_find_row(module.unwind_index, ip - 1, &row))
		rule = reduce(&row);
	rule.module = number_module(walk, &module) & (MAX_MODULES - 1);
	walk->unwinder->checked_in[rule.module] = walk->unwinder->walk;
	return rule;
}

static uintptr_t lasting_addresses[32];
static size_t lasting_count;

void trace_assume_loaded(uintptr_t address)
{
	if (lasting_count < COUNT_OF(lasting_addresses))
		lasting_addresses[lasting_count++] = address;
}

static bool is_lasting(const struct known_module *known)
{
	for (size_t i = 0; i < lasting_count; i++)
		if (module_holds(&known->module, lasting_addresses[i]))
			return true;
	return known->is_program;
}

static inline bool is_still_loaded(struct unwinder *unwinder, const struct known_rule *known)
{
	size_t number = known->rule.module;
	const struct known_module *module = &unwinder->modules[number];

	if (unwinder->checked_in[number] >= unwinder->walk)
		return true;
	if (!modules_still_have(known->ip - 1, &module->module, module->stamp))
		return false;
	unwinder->checked_in[number] = is_lasting(module) ? UINT64_MAX : unwinder->walk;
	return true;
}

/* Generated code is not cached, as a library may come to be where it was. */
static struct rule cached_rule(struct walk *walk, uintptr_t ip)
{
	/* Two ways, so that a pair of busy addresses cannot keep evicting each other. */
	struct known_rule *ways = &walk->unwinder->cache[index_of(ip, CACHE_BITS) & ~(size_t)1];
	const struct known_rule *known = &ways[ways[1].ip == ip];
	struct rule rule;

	if (known->ip == ip) {
		if (is_still_loaded(walk->unwinder, known))
			return known->rule;
		forget_all(walk);
	}
	rule = make_rule(walk, ip);
	if (rule.module) {
		ways[1] = ways[0];
		ways[0] = (struct known_rule){ ip, rule };
	}
	return rule;
}

static inline struct rule find_rule(struct walk *walk, uintptr_t ip, size_t depth)
{
	struct known_rule *hint = walk->hints ? &walk->hints[depth % HINT_DEPTH]
					      : &walk->unwinder->recent[index_of(ip, RECENT_BITS)];
	struct rule rule;

	if (hint->ip == ip && hint->rule.module && is_still_loaded(walk->unwinder, hint))
		return hint->rule;
	rule = cached_rule(walk, ip);
	*hint = (struct known_rule){ ip, rule };
	return rule;
}

/* Adds the frames that have a simple rule. Returns the rule of the one that it stopped at. */
static struct rule add_simple_frames(struct walk *walk)
{
	struct trace *trace = walk->trace;
	struct guard *guard = walk->guard;
	uintptr_t *values = walk->now.values;
	uintptr_t ip = values[REGISTER_IP], sp = values[REGISTER_SP], bp = values[REGISTER_BP];
	size_t depth = trace->depth;
	struct rule rule;

	for (;;) {
		uintptr_t cfa, caller_bp = bp, caller_ip;

		rule = find_rule(walk, ip, depth);
		if (rule.step > STEP_REALIGNED || walk->follows_all ||
		    depth + 1 == MAX_NATIVE_DEPTH)
			break;
		cfa = (rule.step == STEP_FROM_SP ? sp : bp) + (uintptr_t)rule.cfa_offset;
		if (__builtin_expect(rule.step == STEP_REALIGNED, 0)) {
			cfa = guard_word(guard, cfa);
			caller_bp = guard_word(guard, bp);
		} else if (rule.bp_offset) {
			caller_bp = guard_word(guard, cfa + (uintptr_t)rule.bp_offset);
		}
		if (cfa <= sp || !(caller_ip = guard_word(guard, cfa - WORD)))
			break;
		trace->ips[depth] = ip;
		trace->cfas[depth++] = sp = cfa;
		ip = caller_ip;
		bp = caller_bp;
	}
	if (depth != trace->depth) {
		walk->now.known = FOLLOWED_REGISTERS;
		walk->is_stopped = false;
	}
	trace->depth = depth;
	values[REGISTER_IP] = ip;
	values[REGISTER_SP] = sp;
	values[REGISTER_BP] = bp;
	return rule;
}

static bool step_by_row(struct walk *walk, struct rule rule)
{
	const struct module *module = &walk->unwinder->modules[rule.module].module;
	uintptr_t *values = walk->now.values, sp = values[REGISTER_SP];
	struct cfi_row row;

	if (!cfi_find_row(module->unwind_index, values[REGISTER_IP] - 1, &row) ||
	    row.columns[REGISTER_IP].place == PLACE_UNCHANGED ||
	    !cfi_step(&row, &walk->now, walk->guard))
		return false;
	walk->is_stopped = row.is_signal_frame;
	values[REGISTER_IP] += row.is_signal_frame;
	/* A handler may run on a stack of its own, anywhere in memory. */
	return row.is_signal_frame || values[REGISTER_SP] >= sp;
}

/* The dynamic loader's entry point, under which constructors run, has no unwind tables. */
static bool is_loader_entry(const struct walk *walk, struct rule rule)
{
	return rule.module &&
	       walk->unwinder->modules[rule.module].module.bias == getauxval(AT_BASE) &&
	       (uintptr_t)__libc_stack_end - walk->now.values[REGISTER_SP] + 2 * WORD <= 4 * WORD;
}

static bool step_by_frame_pointer(struct walk *walk)
{
	uintptr_t *values = walk->now.values, bp = values[REGISTER_BP];

	if (bp < values[REGISTER_SP] || bp % WORD)
		return false;
	values[REGISTER_IP] = guard_word(walk->guard, bp + WORD);
	values[REGISTER_SP] = bp + 2 * WORD;
	values[REGISTER_BP] = guard_word(walk->guard, bp);
	walk->now.known = FOLLOWED_REGISTERS;
	return values[REGISTER_IP] && guard_allows(walk->guard, values[REGISTER_IP], 1);
}

static bool step_by_code(struct walk *walk)
{
	uintptr_t address = walk->now.values[REGISTER_IP] - walk->is_stopped;

	walk->is_stopped = false;
	if (walk->trace->has_frame_pointers)
		return step_by_frame_pointer(walk);
	return epilogue_step(&walk->unwinder->epilogues, address, &walk->now, walk->guard);
}

/* Assembly code often has tables that describe only its first instruction. */
static bool step_with_care(struct walk *walk, struct rule rule)
{
	struct registers before = walk->now;
	bool was_stopped = walk->is_stopped;
	const uintptr_t *ip = &walk->now.values[REGISTER_IP];
	struct module module;
	struct cfi_row row;

	if (rule.step != STEP_UNKNOWN && step_by_row(walk, rule) &&
	    (walk->is_stopped || walk->trace->has_frame_pointers ||
	     epilogue_follows_call(*ip, walk->guard) ||
	     (modules_find(*ip - 1, &module) && cfi_find_row(module.unwind_index, *ip - 1, &row))))
		return true;
	walk->now = before;
	walk->is_stopped = was_stopped;
	return step_by_code(walk);
}

/* Code is read only at a signal. The probes for it would slow a launch. */
static bool step(struct walk *walk, struct rule rule)
{
	if (walk->hints)
		return rule.step != STEP_UNKNOWN && step_by_row(walk, rule);
	if (walk->follows_all)
		return step_with_care(walk, rule);
	if (rule.step != STEP_UNKNOWN)
		return step_by_row(walk, rule);
	return (walk->is_stopped || walk->trace->has_frame_pointers ||
		epilogue_follows_call(walk->now.values[REGISTER_IP], walk->guard)) &&
	       step_by_code(walk);
}

/* Returns false if the walk might get further by following all registers. */
static bool add_frames(struct walk *walk)
{
	struct trace *trace = walk->trace;
	const uintptr_t *values = walk->now.values;

	for (;;) {
		struct rule rule = add_simple_frames(walk);
		size_t index = trace->depth++;

		trace->ips[index] = values[REGISTER_IP];
		trace->cfas[index] = values[REGISTER_SP];
		trace->has_generated_code |= !rule.module;
		trace->truncated = rule.step != STEP_OUTERMOST &&
				   !(rule.step == STEP_UNKNOWN && is_loader_entry(walk, rule));
		if (!trace->truncated || trace->depth == MAX_NATIVE_DEPTH)
			return true;
		if (!step(walk, rule))
			return walk->hints && rule.step != STEP_COMPLEX;
		trace->cfas[index] = values[REGISTER_SP];
		trace->truncated = false;
		if (!values[REGISTER_IP])
			return walk->hints;
	}
}

static void take(struct walk *walk, const struct registers *leaf)
{
	struct trace *trace = walk->trace;

	walk->unwinder->walk++;
	trace->first_sp = leaf->values[REGISTER_SP];
	for (;; walk->follows_all = true) {
		walk->now = *leaf;
		walk->is_stopped = !walk->hints;
		trace->depth = 0;
		trace->has_generated_code = false;
		if (add_frames(walk) || walk->follows_all)
			break;
	}
	trace->unloads = walk->unwinder->unloads;
}

void trace_take_at_signal(struct trace *trace, const ucontext_t *context, struct unwinder *unwinder,
			  struct guard *guard)
{
	struct walk walk = { .trace = trace, .unwinder = unwinder, .guard = guard };
	struct registers leaf = registers_at_signal(context);

	leaf.values[REGISTER_IP]++;
	take(&walk, &leaf);
}

static struct known_rule *hints_for(uintptr_t first_sp)
{
	struct known_rule *frames = hints[index_of(first_sp, HINT_BITS)];

	for (size_t at = 0; at < USUAL_DEPTH * sizeof(*frames); at += CACHE_LINE)
		__builtin_prefetch((const char *)frames + at);
	return frames;
}

static void find_stack(struct trace *trace)
{
	pthread_attr_t attributes;
	void *start;
	size_t size;

	trace->stack_start = trace->stack_end = UINTPTR_MAX;
	if (pthread_getattr_np(pthread_self(), &attributes) != 0)
		return;
	if (pthread_attr_getstack(&attributes, &start, &size) == 0) {
		trace->stack_start = (uintptr_t)start;
		trace->stack_end = trace->stack_start + size;
	}
	pthread_attr_destroy(&attributes);
}

UNSANITIZED __attribute__((noinline)) void trace_take_here(struct trace *trace)
{
	static struct unwinder unwinder;
	static struct guard guard;
	struct registers caller;
	const uintptr_t *own_frame = __builtin_frame_address(0);
	uintptr_t sp = (uintptr_t)(own_frame + 2);
	struct walk walk = { trace, &unwinder, &guard, hints_for(sp), .follows_all = false };

	if (!trace->stack_end)
		find_stack(trace);
	guard_reset(&guard);
	/* A coroutine's stack is somewhere else, and nothing says where it ends. */
	guard.trusted_start = sp;
	guard.trusted_size =
		sp >= trace->stack_start && sp < trace->stack_end ? trace->stack_end - sp : 0;

	caller.values[REGISTER_IP] = own_frame[1];
	caller.values[REGISTER_SP] = sp;
	caller.values[REGISTER_BP] = own_frame[0];
	caller.known = FOLLOWED_REGISTERS;
	take(&walk, &caller);
}

#endif
