#include "unwind/unwind.h"

#include "base/cursor.h"
#include "base/map.h"
#include "unwind/rule.h"

struct unwinder {
	VEC(struct map) rules; /* for each binary, from an address to its rule */
	struct arena arena;
	bool ran_out;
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
	/* In the order of <asm/perf_regs.h>, where the flags and segment registers follow ip. */
	static const int numbers[] = { 0,  3,  2,  1,  4, 5, 6,	 7,  16, -1, -1, -1,
				       -1, -1, -1, -1, 8, 9, 10, 11, 12, 13, 14, 15 };
	struct cursor cur = cursor_over(sample->registers);
	uint64_t ip;

	*machine = (struct machine){ .stack = sample->stack };
	for (size_t bit = 0; bit < ARRAY_LEN(numbers); bit++) {
		if (!(sample->register_mask >> bit & 1))
			continue;

		uint64_t value = cursor_u64(&cur);

		if (numbers[bit] >= 0)
			machine_set(machine, (unsigned)numbers[bit], value);
	}
	return cursor_ok(&cur) && machine_get(machine, REG_SP, &machine->stack_start) &&
	       machine_get(machine, REG_IP, &ip);
}

size_t unwinder_walk(struct unwinder *unwinder, const struct unwind_sample *sample,
		     struct unwind_space *space, struct unwind_frame frames[UNWIND_MAX_DEPTH])
{
	struct machine machine;
	bool is_return = false;
	size_t depth = 0;

	unwinder->ran_out = false;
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
		if (!rule_apply(rule, &machine)) {
			unwinder->ran_out =
				machine.registers[REG_SP] > machine.stack_start + machine.stack.len;
			break;
		}
		is_return = !rule->is_signal;
	}
	return depth;
}

bool unwinder_ran_out(const struct unwinder *unwinder)
{
	return unwinder->ran_out;
}
