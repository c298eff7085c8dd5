/* The operations are those of DWARF 5, section 2.5, that section 6.4.2 allows in unwind rules. */
#include "unwind/machine.h"

#include <dwarf.h>

#define MAX_DEPTH 64
#define MAX_STEPS 1024 /* an expression can loop */

/* As with a cursor, a failure sticks and reads as zero. */
struct evaluator {
	const struct machine *machine;
	uint64_t cfa;
	uint64_t values[MAX_DEPTH];
	size_t depth;
	bool has_failed;
};

static void push(struct evaluator *eval, uint64_t value)
{
	if (eval->depth < MAX_DEPTH)
		eval->values[eval->depth++] = value;
	else
		eval->has_failed = true;
}

static uint64_t peek(struct evaluator *eval, uint64_t below_top)
{
	if (below_top < eval->depth)
		return eval->values[eval->depth - 1 - below_top];
	eval->has_failed = true;
	return 0;
}

static uint64_t pop(struct evaluator *eval)
{
	uint64_t value = peek(eval, 0);

	eval->depth -= eval->depth > 0;
	return value;
}

static void push_register(struct evaluator *eval, uint64_t number, uint64_t offset)
{
	uint64_t value = 0;

	eval->has_failed |= !machine_get(eval->machine, number, &value);
	push(eval, value + offset);
}

static void push_memory(struct evaluator *eval, uint64_t address, uint64_t size)
{
	uint64_t value = 0;

	eval->has_failed |= !machine_load(eval->machine, address, &value);
	push(eval, size < 8 ? value & ((UINT64_C(1) << 8 * size) - 1) : value);
}

/* Moves the top value down past @count others. */
static void sink_top(struct evaluator *eval, size_t count)
{
	uint64_t top = peek(eval, 0);

	peek(eval, count);
	if (eval->has_failed)
		return;

	uint64_t *place = &eval->values[eval->depth - 1 - count];

	memmove(place + 1, place, count * sizeof(*place));
	*place = top;
}

static uint64_t combine(struct evaluator *eval, uint8_t atom)
{
	uint64_t b = pop(eval), a = pop(eval);
	int order = ((int64_t)a > (int64_t)b) - ((int64_t)a < (int64_t)b);

	/* clang-format off */
	switch (atom) {
	case DW_OP_plus:  return a + b;
	case DW_OP_minus: return a - b;
	case DW_OP_mul:   return a * b;
	case DW_OP_and:   return a & b;
	case DW_OP_or:    return a | b;
	case DW_OP_xor:   return a ^ b;
	case DW_OP_shl:   return b < 64 ? a << b : 0;
	case DW_OP_shr:   return b < 64 ? a >> b : 0;
	case DW_OP_shra:  return (uint64_t)((int64_t)a >> (b < 64 ? b : 63));
	case DW_OP_eq:    return order == 0;
	case DW_OP_ne:    return order != 0;
	case DW_OP_lt:    return order < 0;
	case DW_OP_le:    return order <= 0;
	case DW_OP_gt:    return order > 0;
	case DW_OP_ge:    return order >= 0;
	default:          break;
	}
	/* clang-format on */
	if (atom == DW_OP_mod && b)
		return a % b;
	if (atom == DW_OP_div && b)
		return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
	eval->has_failed = true;
	return 0;
}

static void apply(struct evaluator *eval, const Dwarf_Op *op)
{
	/* clang-format off */
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:     push(eval, op->atom - DW_OP_lit0); break;
	case DW_OP_const1u ... DW_OP_consts: push(eval, op->number); break;
	case DW_OP_breg0 ... DW_OP_breg31:   push_register(eval, op->atom - DW_OP_breg0, op->number); break;
	case DW_OP_bregx:          push_register(eval, op->number, op->number2); break;
	case DW_OP_regx:           push_register(eval, op->number, 0); break;
	case DW_OP_call_frame_cfa: push(eval, eval->cfa); break;
	case DW_OP_deref:          push_memory(eval, pop(eval), 8); break;
	case DW_OP_deref_size:     push_memory(eval, pop(eval), op->number); break;
	case DW_OP_dup:            push(eval, peek(eval, 0)); break;
	case DW_OP_over:           push(eval, peek(eval, 1)); break;
	case DW_OP_pick:           push(eval, peek(eval, op->number)); break;
	case DW_OP_drop:           pop(eval); break;
	case DW_OP_swap:           sink_top(eval, 1); break;
	case DW_OP_rot:            sink_top(eval, 2); break;
	case DW_OP_plus_uconst:    push(eval, pop(eval) + op->number); break;
	case DW_OP_neg:            push(eval, -pop(eval)); break;
	case DW_OP_not:            push(eval, ~pop(eval)); break;
	case DW_OP_abs:            if (peek(eval, 0) >> 63) push(eval, -pop(eval)); break;
	case DW_OP_nop:            break;
	default:                   push(eval, combine(eval, op->atom)); break;
	}
	/* clang-format on */
}

/* The index of the operation that the three-byte jump @op leads to. */
static size_t jump_target(struct expression expression, const Dwarf_Op *op)
{
	uint64_t offset = op->offset + 3 + (uint64_t)(int16_t)op->number;
	size_t index = 0;

	/* What libdw puts first, to push the CFA, has no place in the bytes. */
	while (index < expression.len && (expression.ops[index].atom == DW_OP_call_frame_cfa ||
					  expression.ops[index].offset < offset))
		index++;
	return index;
}

bool machine_evaluate(const struct machine *machine, struct expression expression, uint64_t cfa,
		      uint64_t *result)
{
	struct evaluator eval = { .machine = machine, .cfa = cfa };

	for (size_t next = 0, steps = 0; next < expression.len; steps++) {
		const Dwarf_Op *op = &expression.ops[next++];

		if (op->atom != DW_OP_skip && op->atom != DW_OP_bra)
			apply(&eval, op);
		else if (op->atom == DW_OP_skip || pop(&eval))
			next = jump_target(expression, op);
		if (eval.has_failed || steps == MAX_STEPS)
			return false;
	}
	*result = pop(&eval);
	return !eval.has_failed;
}
