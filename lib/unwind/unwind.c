#include "unwind/unwind.h"

#include "base/cursor.h"
#include "base/map.h"
#include "unwind/rule.h"

struct unwinder {
	VEC(struct map) rules; /* for each binary, from an address to its rule */
	struct arena arena;
	bool reached_root;
};

struct unwinder *unwinder_new(void)
{
	return xcalloc(1, sizeof(struct unwinder));
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	vec_for_each(&unwinder->rules, map)
		map_fini(map);
	vec_fini(&unwinder->rules);
	arena_fini(&unwinder->arena);
	free(unwinder);
}

static const struct rule *cached_rule(struct unwinder *unwinder, const struct unwind_frame *frame)
{
	uint64_t *rule =
		map_put(vec_at(&unwinder->rules, binary_number(frame->binary)), frame->address);

	if (!*rule)
		*rule = (uintptr_t)rule_find(frame->binary, frame->address, &unwinder->arena);
	return (const struct rule *)(uintptr_t)*rule;
}

static bool read_sample(const struct unwind_sample *sample, struct machine *machine)
{
	struct cursor cur = cursor_over(sample->registers);
	uint64_t ip;

	*machine = (struct machine){ .stack = sample->stack };
	for (uint64_t mask = sample->register_mask; mask; mask &= mask - 1) {
		int number = x86_64_register_of_bit((unsigned)__builtin_ctzll(mask));
		uint64_t value = cursor_u64(&cur);

		if (number >= 0)
			machine_set(machine, (unsigned)number, value);
	}
	return cursor_ok(&cur) && machine_get(machine, REG_SP, &machine->stack_start) &&
	       machine_get(machine, REG_IP, &ip);
}

/* What a PLT pushes is an index and a pointer to data, so the first address of code is the caller.
 */
static void skip_plt_pushes(struct machine *machine, struct unwind_space *space)
{
	uint64_t word, address;

	for (int pushes = 0; pushes < X86_64_PLT_MAX_PUSHES; pushes++) {
		if (!machine_load(machine, machine->registers[REG_SP], &word) ||
		    space->locate(space, word, &address))
			return;
		machine->registers[REG_SP] += sizeof(word);
	}
}

size_t unwinder_walk(struct unwinder *unwinder, const struct unwind_sample *sample,
		     struct unwind_space *space, struct unwind_frame frames[UNWIND_MAX_DEPTH])
{
	struct machine machine;
	bool is_return = false;
	bool chain_has_ended = false; /* one of frame pointers ends with 0 */
	size_t depth = 0;

	unwinder->reached_root = false;
	if (!read_sample(sample, &machine))
		return 0;
	while (depth < UNWIND_MAX_DEPTH) {
		struct unwind_frame frame = { .ip = machine.registers[REG_IP] - is_return };

		frame.binary = space->locate(space, frame.ip, &frame.address);
		if (!frame.binary) {
			/* The sampled address is a fact. A return into no code is a misreading. */
			if (!depth)
				frames[depth++] = (struct unwind_frame){ frame.ip, NULL, frame.ip };
			break;
		}

		const struct rule *rule = cached_rule(unwinder, &frame);

		/* A handler returns to the trampoline's first byte, which follows no call. */
		frame.ip += rule->is_signal && is_return;
		frame.address += rule->is_signal && is_return;
		frames[depth++] = frame;
		if (rule == &x86_64_plt_rule)
			skip_plt_pushes(&machine, space);
		if (!rule_apply(rule, &machine)) {
			unwinder->reached_root = rule_is_outermost(rule) || chain_has_ended;
			break;
		}
		chain_has_ended = rule == &x86_64_frame_pointer_rule && !machine.registers[REG_BP];
		is_return = !rule->is_signal;
	}
	return depth;
}

bool unwinder_reached_root(const struct unwinder *unwinder)
{
	return unwinder->reached_root;
}
