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
#define RECENT_BITS 9
#define MAX_MODULES 1024
#define ALWAYS_LOADED UINT64_MAX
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
	uint64_t checked_in[MAX_MODULES];	    /* the last walk that found each still loaded */
	struct known_rule recent[1 << RECENT_BITS]; /* unlike cache[], it spans few pages */
	struct epilogue_cache epilogues;
	struct known_module modules[MAX_MODULES];
	struct known_rule cache[1 << CACHE_BITS];
};

struct walk {
	struct trace *trace;
	struct unwinder *unwinder;
	struct guard *guard;
	bool is_at_signal;
	uintptr_t frame;      /* that the footprint's words are counted from */
	uintptr_t bp_source;  /* the word that rbp was read from */
	bool has_footprint;   /* that tells all so far */
	struct registers now; /* its REGISTER_IP is as in trace->ips */
	bool follows_all;
	bool is_stopped; /* a signal stopped the frame, so its address follows no call */
};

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
	walk->has_footprint = false;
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

static void note_loaded(struct unwinder *unwinder, size_t number)
{
	unwinder->checked_in[number] =
		is_lasting(&unwinder->modules[number]) ? ALWAYS_LOADED : unwinder->walk;
}

static inline bool is_still_loaded(struct unwinder *unwinder, size_t number)
{
	const struct known_module *known = &unwinder->modules[number];

	if (unwinder->checked_in[number] >= unwinder->walk)
		return true;
	if (!modules_still_have(known->module.start, &known->module, known->stamp))
		return false;
	note_loaded(unwinder, number);
	return true;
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
	note_loaded(walk->unwinder, rule.module);
	return rule;
}

/* Generated code is not cached, as a library may come to be where it was. */
static struct rule cached_rule(struct walk *walk, uintptr_t ip)
{
	/* Two ways, so that a pair of busy addresses cannot keep evicting each other. */
	struct known_rule *ways = &walk->unwinder->cache[index_of(ip, CACHE_BITS) & ~(size_t)1];
	const struct known_rule *known = &ways[ways[1].ip == ip];
	struct rule rule;

	if (known->ip == ip) {
		if (is_still_loaded(walk->unwinder, known->rule.module))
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

static inline struct rule find_rule(struct walk *walk, uintptr_t ip)
{
	struct known_rule *recent = &walk->unwinder->recent[index_of(ip, RECENT_BITS)];
	struct rule rule;

	if (recent->ip == ip && recent->rule.module &&
	    is_still_loaded(walk->unwinder, recent->rule.module))
		return recent->rule;
	rule = cached_rule(walk, ip);
	*recent = (struct known_rule){ ip, rule };
	return rule;
}

static void depend_on_word(struct walk *walk, uintptr_t address)
{
	struct footprint *footprint = &walk->trace->footprint;
	uintptr_t offset = address - walk->frame;

	if (offset % WORD || offset / WORD > UINT16_MAX ||
	    footprint->word_count == MAX_FOOTPRINT_WORDS)
		walk->has_footprint = false;
	else
		footprint->words[footprint->word_count++] = (uint16_t)(offset / WORD);
}

/* Generated code has no module to check, and a library may come to be where it was. */
static void depend_on_module(struct walk *walk, uint16_t number)
{
	struct footprint *footprint = &walk->trace->footprint;

	if (walk->unwinder->checked_in[number] == ALWAYS_LOADED)
		return;
	for (size_t i = 0; i < footprint->module_count; i++)
		if (footprint->modules[i] == number)
			return;
	if (!number || footprint->module_count == MAX_FOOTPRINT_MODULES)
		walk->has_footprint = false;
	else
		footprint->modules[footprint->module_count++] = number;
}

/*
 * For a step by @rule from a frame whose rbp is @bp to one at @cfa. Code without frame pointers
 * saves all sorts of values of rbp, so the word that one came from counts only if a rule uses it.
 */
static void depend_on_step(struct walk *walk, struct rule rule, uintptr_t bp, uintptr_t cfa)
{
	if (rule.step != STEP_FROM_SP)
		depend_on_word(walk, walk->bp_source);
	if (rule.step == STEP_REALIGNED) {
		depend_on_word(walk, bp + (uintptr_t)rule.cfa_offset);
		walk->bp_source = bp;
	} else if (rule.bp_offset) {
		walk->bp_source = cfa + (uintptr_t)rule.bp_offset;
	}
	depend_on_word(walk, cfa - WORD);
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

		rule = find_rule(walk, ip);
		if (walk->has_footprint)
			depend_on_module(walk, rule.module);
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
		if (walk->has_footprint)
			depend_on_step(walk, rule, bp, cfa);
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
	if (!walk->is_at_signal)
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
		walk->has_footprint &= !trace->truncated || rule.step == STEP_UNKNOWN;
		if (!trace->truncated || trace->depth == MAX_NATIVE_DEPTH)
			return true;
		if (!step(walk, rule))
			return !walk->is_at_signal && rule.step != STEP_COMPLEX;
		trace->cfas[index] = values[REGISTER_SP];
		trace->truncated = false;
		if (!values[REGISTER_IP])
			return !walk->is_at_signal;
	}
}

static void take(struct walk *walk, const struct registers *leaf)
{
	struct trace *trace = walk->trace;

	walk->unwinder->walk++;
	trace->first_sp = leaf->values[REGISTER_SP];
	for (;; walk->follows_all = true) {
		walk->now = *leaf;
		walk->is_stopped = walk->is_at_signal;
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
	struct walk walk = { trace, unwinder, guard, .is_at_signal = true };
	struct registers leaf = registers_at_signal(context);

	leaf.values[REGISTER_IP]++;
	take(&walk, &leaf);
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

static struct unwinder own_unwinder;

/* Each word must be in the thread's stack, and the last the highest, to be read with no guard. */
static void finish_footprint(struct walk *walk)
{
	struct footprint *footprint = &walk->trace->footprint;
	uint16_t highest = 0;

	for (size_t i = 0; i < footprint->word_count; i++)
		highest = footprint->words[i] > highest ? footprint->words[i] : highest;
	do
		depend_on_word(walk, walk->frame + highest * WORD);
	while (walk->has_footprint && footprint->word_count % 2);
	footprint->unloads = own_unwinder.unloads;
	if (!walk->has_footprint || highest * WORD >= walk->guard->trusted_size)
		footprint->word_count = 0;
}

/* A coroutine's stack is somewhere else, and nothing says where it ends. */
static size_t stack_bytes_above(const struct trace *trace, uintptr_t address)
{
	return address >= trace->stack_start && address < trace->stack_end
		       ? trace->stack_end - address
		       : 0;
}

UNSANITIZED void trace_take_above(struct trace *trace, const void *frame)
{
	static struct guard guard;
	const uintptr_t *words = frame;
	struct registers caller = { .known = FOLLOWED_REGISTERS };
	struct walk walk = { .trace = trace,
			     .unwinder = &own_unwinder,
			     .guard = &guard,
			     .frame = (uintptr_t)frame,
			     .bp_source = (uintptr_t)frame,
			     .has_footprint = true };

	if (!trace->stack_end)
		find_stack(trace);
	guard_reset(&guard);
	guard.trusted_start = walk.frame;
	guard.trusted_size = stack_bytes_above(trace, walk.frame);

	caller.values[REGISTER_BP] = words[0];
	caller.values[REGISTER_IP] = words[1];
	caller.values[REGISTER_SP] = (uintptr_t)&words[2];
	trace->footprint.word_count = trace->footprint.module_count = 0;
	depend_on_word(&walk, (uintptr_t)&words[1]);
	take(&walk, &caller);
	finish_footprint(&walk);
}

bool trace_may_repeat(const struct trace *trace, const void *frame,
		      const struct footprint *footprint)
{
	if (!footprint->word_count || footprint->unloads != own_unwinder.unloads ||
	    footprint->words[footprint->word_count - 1] * WORD >=
		    stack_bytes_above(trace, (uintptr_t)frame))
		return false;
	own_unwinder.walk++;
	for (size_t i = 0; i < footprint->module_count; i++)
		if (!is_still_loaded(&own_unwinder, footprint->modules[i]))
			return false;
	return true;
}

#endif
