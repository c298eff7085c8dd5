#include "unwind/rule.h"

#include <dwarf.h>

#include "symbols/cfi.h"

struct translation {
	struct arena *arena;
	const struct rule *rule;
};

static const void *keep(struct arena *arena, const void *items, size_t size)
{
	return arena_copy(arena, (struct slice){ items, size }).ptr;
}

static bool is_offset(Dwarf_Word number)
{
	return (int64_t)number == (int32_t)number;
}

static void translate_cfa(Dwarf_Frame *frame, struct rule *rule, struct arena *arena)
{
	Dwarf_Op *ops;
	size_t len;

	if (dwarf_frame_cfa(frame, &ops, &len) || !len) {
		rule->cfa_register = REG_COUNT;
	} else if (len == 1 && ops->atom == DW_OP_bregx && ops->number < REG_COUNT &&
		   is_offset(ops->number2)) {
		rule->cfa_register = (uint8_t)ops->number;
		rule->cfa_offset = (int32_t)ops->number2;
	} else {
		rule->cfa = (struct expression){ keep(arena, ops, len * sizeof(*ops)), len };
	}
}

/* Fails for a register that is unchanged or undefined. */
static bool translate_register(Dwarf_Frame *frame, int column, struct recipe *recipe,
			       struct arena *arena)
{
	Dwarf_Op room[3], *ops;
	size_t len;

	if (dwarf_frame_register(frame, column, room, &ops, &len) || !len)
		return false;
	if (ops[len - 1].atom == DW_OP_stack_value) {
		recipe->is_value = true;
		len--;
	}
	recipe->is_value |= ops->atom == DW_OP_regx;
	if (len == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst &&
	    is_offset(ops[1].number))
		recipe->offset = (int32_t)ops[1].number;
	else if (len != 1 || ops->atom != DW_OP_call_frame_cfa)
		recipe->expression =
			(struct expression){ keep(arena, ops, len * sizeof(*ops)), len };
	return true;
}

static void translate(Dwarf_Frame *frame, void *context)
{
	struct translation *to = context;
	struct rule rule = { 0 };
	struct recipe recipes[REG_COUNT];
	int return_column = dwarf_frame_info(frame, NULL, NULL, &rule.is_signal);

	translate_cfa(frame, &rule, to->arena);
	for (int number = 0; number < REG_COUNT; number++) {
		struct recipe *recipe = &recipes[rule.recipe_count];

		*recipe = (struct recipe){ .number = (uint8_t)number };
		rule.recipe_count += translate_register(
			frame, number == REG_IP ? return_column : number, recipe, to->arena);
	}
	rule.recipes = keep(to->arena, recipes, rule.recipe_count * sizeof(*recipes));
	to->rule = keep(to->arena, &rule, sizeof(rule));
}

const struct rule *rule_of_frame_size(uint32_t size, struct arena *arena)
{
	static const struct recipe return_address = { .number = REG_IP, .offset = -8 };
	struct rule rule = { .cfa_register = REG_SP,
			     .cfa_offset = (int32_t)size + 8,
			     .recipe_count = 1,
			     .recipes = &return_address };

	return keep(arena, &rule, sizeof(rule));
}

const struct rule *rule_find(struct binary *binary, uint64_t address, struct arena *arena)
{
	struct translation to = { arena, &x86_64_frame_pointer_rule };
	uint32_t size;

	if (cfi_visit(binary, address, translate, &to))
		return to.rule;
	if (cfi_go_frame_size(binary, address, &size))
		return rule_of_frame_size(size, arena);
	return cfi_is_in_plt(binary, address) ? &x86_64_plt_rule : to.rule;
}

const struct rule *rule_from_row(Dwarf_Frame *row, struct arena *arena)
{
	struct translation to = { arena, &x86_64_frame_pointer_rule };

	if (row)
		translate(row, &to);
	return to.rule;
}

static bool find_cfa(const struct rule *rule, const struct machine *machine, uint64_t *cfa)
{
	if (rule->cfa.len)
		return machine_evaluate(machine, rule->cfa, 0, cfa);
	if (!machine_get(machine, rule->cfa_register, cfa))
		return false;
	*cfa += (uint64_t)(int64_t)rule->cfa_offset;
	return true;
}

static bool follow(const struct recipe *recipe, const struct machine *machine, uint64_t cfa,
		   uint64_t *value)
{
	*value = cfa + (uint64_t)(int64_t)recipe->offset;
	if (recipe->expression.len && !machine_evaluate(machine, recipe->expression, cfa, value))
		return false;
	if (recipe->is_value || machine_load(machine, *value, value))
		return true;
	/*
	 * Compilers do not describe an epilogue's pops. A slot below the sampled stack pointer has
	 * been popped, so the register has its value back.
	 */
	return recipe->number != REG_IP && *value < machine->stack_start &&
	       machine_get(machine, recipe->number, value);
}

bool rule_apply(const struct rule *rule, struct machine *machine)
{
	struct machine callee = *machine;
	uint64_t cfa, value;

	if (!find_cfa(rule, &callee, &cfa))
		return false;
	machine->known &= REGS_CALLEE_SAVED;
	machine_set(machine, REG_SP, cfa);
	for (size_t i = 0; i < rule->recipe_count; i++) {
		const struct recipe *recipe = &rule->recipes[i];

		if (follow(recipe, &callee, cfa, &value))
			machine_set(machine, recipe->number, value);
		else
			machine->known &= ~(1u << recipe->number);
	}
	/* A caller is further up the stack, unless a signal handler ran on a stack of its own. */
	return machine_get(machine, REG_IP, &value) && value &&
	       (rule->is_signal || machine->registers[REG_SP] >= callee.registers[REG_SP]);
}

bool rule_is_outermost(const struct rule *rule)
{
	for (size_t i = 0; i < rule->recipe_count; i++)
		if (rule->recipes[i].number == REG_IP)
			return false;
	return true;
}
