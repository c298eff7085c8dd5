/* The formats are in DWARF 5 section 6.4 and the Linux Standard Base's "Exception Frames". */
#include "guest/cfi.h"

#include <dwarf.h>
#include <string.h>

#define MAX_REMEMBERED 4
#define MAX_OPERANDS 16
#define MAX_LEB128_BYTES 10

/* An overrun sticks and reads as zero. */
struct reader {
	const uint8_t *at, *end;
	bool failed;
};

struct machine {
	uint64_t code_alignment;
	int64_t data_alignment;
	uint8_t address_encoding;
	uintptr_t location;
	struct cfi_row row, initial, remembered[MAX_REMEMBERED];
	size_t remembered_count;
};

static bool skip(struct reader *in, uint64_t size)
{
	in->failed |= size > (uint64_t)(in->end - in->at);
	in->at = in->failed ? in->end : in->at + size;
	return !in->failed;
}

static uint64_t read_fixed(struct reader *in, size_t size)
{
	uint64_t value = 0;

	if (skip(in, size))
		memcpy(&value, in->at - size, size);
	return value;
}

static uint64_t read_leb128(struct reader *in, bool is_signed)
{
	uint64_t value = 0, byte;
	unsigned shift = 0;

	do {
		byte = read_fixed(in, 1);
		value |= (byte & 0x7f) << shift;
		shift += 7;
	} while ((byte & 0x80) && shift < 64);
	if (is_signed && (byte & 0x40) && shift < 64)
		value |= UINT64_MAX << shift;
	return value;
}

static uint64_t read_unsigned(struct reader *in)
{
	return read_leb128(in, false);
}

static int64_t read_offset(struct reader *in, const struct machine *machine, bool is_signed)
{
	return (int64_t)(read_leb128(in, is_signed) * (uint64_t)machine->data_alignment);
}

static uint64_t read_signed(struct reader *in, size_t size)
{
	unsigned unused_bits = 64 - 8 * (unsigned)size;

	return (uint64_t)((int64_t)(read_fixed(in, size) << unused_bits) >> unused_bits);
}

/* The number as it is stored, whatever @encoding says that it is relative to. */
static uint64_t read_encoded(struct reader *in, uint64_t encoding)
{
	size_t size = (encoding & 7) == DW_EH_PE_udata2	  ? 2
		      : (encoding & 7) == DW_EH_PE_udata4 ? 4
							  : 8;

	if ((encoding & 7) == DW_EH_PE_uleb128)
		return read_leb128(in, encoding & DW_EH_PE_signed);
	return encoding & DW_EH_PE_signed ? read_signed(in, size) : read_fixed(in, size);
}

static const uint8_t *read_expression(struct reader *in)
{
	const uint8_t *expression = in->at;

	skip(in, read_unsigned(in));
	return expression;
}

/* Its length was checked when its row was built. */
static struct reader open_expression(const uint8_t *expression)
{
	struct reader in = { .at = expression, .end = expression + MAX_LEB128_BYTES };
	uint64_t size = read_unsigned(&in);

	return (struct reader){ .at = in.at, .end = in.at + size };
}

/* A CIE or an FDE, after its length. */
static struct reader open_entry(const uint8_t *entry)
{
	uint32_t length;

	memcpy(&length, entry, sizeof(length));
	entry += sizeof(length);
	return (struct reader){ entry, entry + length, .failed = length == UINT32_MAX };
}

/* Leaves @in at the CIE's instructions. False for an unusual CIE. */
static bool read_cie(struct reader *in, struct machine *machine)
{
	const char *augmentation;
	struct reader data;

	skip(in, 4 + 1); /* the id and the version */
	augmentation = (const char *)in->at;
	skip(in, strnlen(augmentation, (size_t)(in->end - in->at)) + 1);
	machine->code_alignment = read_unsigned(in);
	machine->data_alignment = (int64_t)read_leb128(in, true);
	if (read_unsigned(in) != REGISTER_IP || *augmentation++ != 'z')
		return false;

	uint64_t data_size = read_unsigned(in);

	data = *in;
	skip(in, data_size);
	for (; *augmentation; augmentation++) {
		if (*augmentation == 'R')
			machine->address_encoding = (uint8_t)read_fixed(&data, 1);
		else if (*augmentation == 'P')
			read_encoded(&data, read_fixed(&data, 1));
		else if (*augmentation == 'L')
			skip(&data, 1);
		else if (*augmentation == 'S')
			machine->row.is_signal_frame = true;
		else
			return false;
	}
	return !in->failed && !data.failed;
}

/* The vector registers have columns too, but no frame's address depends on them. */
static void save(struct machine *machine, uint64_t reg, enum place place, int64_t number)
{
	if (reg < REGISTER_COUNT)
		machine->row.columns[reg] = (struct cfi_column){ place, .number = number };
}

static void restore(struct machine *machine, uint64_t reg)
{
	if (reg < REGISTER_COUNT)
		machine->row.columns[reg] = machine->initial.columns[reg];
}

static void define_cfa(struct cfi_row *row, uint64_t reg, int64_t offset)
{
	row->cfa_expression = NULL;
	row->cfa_register = reg;
	row->cfa_offset = offset;
}

/* Runs an instruction whose first operand is a register. False if @op is not one. */
static bool run_register_op(struct machine *machine, uint8_t op, struct reader *in)
{
	uint64_t reg = read_unsigned(in);

	switch (op) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		save(machine, reg, PLACE_AT_OFFSET,
		     read_offset(in, machine, op == DW_CFA_offset_extended_sf));
		return true;
	case DW_CFA_restore_extended:
		restore(machine, reg);
		return true;
	case DW_CFA_undefined:
		save(machine, reg, PLACE_UNDEFINED, 0);
		return true;
	case DW_CFA_same_value:
		save(machine, reg, PLACE_UNCHANGED, 0);
		return true;
	case DW_CFA_register:
		save(machine, reg, PLACE_IN_REGISTER, (int64_t)read_unsigned(in));
		return true;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		save(machine, reg, PLACE_IS_OFFSET,
		     read_offset(in, machine, op == DW_CFA_val_offset_sf));
		return true;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		save(machine, reg,
		     op == DW_CFA_expression ? PLACE_AT_EXPRESSION : PLACE_IS_EXPRESSION,
		     (intptr_t)read_expression(in));
		return true;
	case DW_CFA_def_cfa:
		define_cfa(&machine->row, reg, (int64_t)read_unsigned(in));
		return true;
	case DW_CFA_def_cfa_sf:
		define_cfa(&machine->row, reg, read_offset(in, machine, true));
		return true;
	case DW_CFA_def_cfa_register:
		define_cfa(&machine->row, reg, machine->row.cfa_offset);
		return true;
	default:
		return false;
	}
}

static bool run_extended_op(struct machine *machine, uint8_t op, struct reader *in)
{
	switch (op) {
	case DW_CFA_nop:
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		machine->location += machine->code_alignment *
				     read_fixed(in, (size_t)1 << (op - DW_CFA_advance_loc1));
		return true;
	case DW_CFA_def_cfa_offset:
		machine->row.cfa_offset = (int64_t)read_unsigned(in);
		return true;
	case DW_CFA_def_cfa_offset_sf:
		machine->row.cfa_offset = read_offset(in, machine, true);
		return true;
	case DW_CFA_def_cfa_expression:
		machine->row.cfa_expression = read_expression(in);
		return true;
	case DW_CFA_GNU_args_size:
		read_unsigned(in);
		return true;
	case DW_CFA_remember_state:
		if (machine->remembered_count == MAX_REMEMBERED)
			return false;
		machine->remembered[machine->remembered_count++] = machine->row;
		return true;
	case DW_CFA_restore_state:
		if (!machine->remembered_count)
			return false;
		machine->row = machine->remembered[--machine->remembered_count];
		return true;
	default:
		return run_register_op(machine, op, in);
	}
}

/* Runs instructions until the row is the one for @address. */
static bool run(struct machine *machine, struct reader *in, uintptr_t address)
{
	while (in->at < in->end && machine->location <= address) {
		uint8_t op = (uint8_t)read_fixed(in, 1);
		uint8_t operand = op & 0x3f;

		if (op - operand == DW_CFA_advance_loc)
			machine->location += machine->code_alignment * operand;
		else if (op - operand == DW_CFA_offset)
			save(machine, operand, PLACE_AT_OFFSET, read_offset(in, machine, false));
		else if (op - operand == DW_CFA_restore)
			restore(machine, operand);
		else if (!run_extended_op(machine, op, in))
			return false;
	}
	return !in->failed;
}

struct index_entry {
	int32_t function, fde; /* from the start of the index */
};

/* The last function that starts at or before @address. Every linker writes this form of index. */
static const struct index_entry *search_index(const uint8_t *index, uintptr_t address)
{
	struct reader in = { .at = index + 4, .end = index + 4 + 2 * MAX_LEB128_BYTES };
	const struct index_entry *entries;
	size_t low = 0, high;

	if (index[0] != 1 || index[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return NULL;
	read_encoded(&in, index[1]); /* where .eh_frame is */
	high = read_encoded(&in, index[2]);
	entries = (const void *)in.at;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if ((uintptr_t)(index + entries[middle].function) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &entries[low - 1] : NULL;
}

bool cfi_find_row(const uint8_t *index, uintptr_t address, struct cfi_row *row)
{
	const struct index_entry *entry = index ? search_index(index, address) : NULL;

	if (!entry)
		return false;

	struct machine machine = { .location = (uintptr_t)(index + entry->function),
				   .row.cfa_register = REGISTER_COUNT };
	struct reader in = open_entry(index + entry->fde);
	const uint8_t *cie_pointer = in.at;
	struct reader cie = open_entry(cie_pointer - read_fixed(&in, 4));

	if (in.failed || !read_cie(&cie, &machine))
		return false;
	read_encoded(&in, machine.address_encoding); /* the function's start, then its length */
	if (address - machine.location >= read_encoded(&in, machine.address_encoding) ||
	    !run(&machine, &cie, address))
		return false;
	machine.initial = machine.row;
	skip(&in, read_unsigned(&in));
	if (!run(&machine, &in, address))
		return false;
	*row = machine.row;
	return true;
}

bool cfi_is_offset(const uint8_t *expression, unsigned base, bool is_loaded, int64_t *offset)
{
	struct reader in = open_expression(expression);

	if (read_fixed(&in, 1) != DW_OP_breg0 + base)
		return false;
	*offset = (int64_t)read_leb128(&in, true);
	if (is_loaded && read_fixed(&in, 1) != DW_OP_deref)
		return false;
	return !in.failed && in.at == in.end;
}

/* Computes one value of a caller's from the frame's registers. A failure sticks. */
struct evaluation {
	const struct registers *registers;
	struct guard *guard;
	uintptr_t operands[MAX_OPERANDS];
	size_t count;
	bool failed;
};

static void push(struct evaluation *eval, uintptr_t value)
{
	eval->failed |= eval->count == MAX_OPERANDS;
	if (!eval->failed)
		eval->operands[eval->count++] = value;
}

static uintptr_t pop(struct evaluation *eval)
{
	eval->failed |= !eval->count;
	return eval->count ? eval->operands[--eval->count] : 0;
}

static uintptr_t register_value(struct evaluation *eval, uint64_t reg)
{
	eval->failed |= reg >= REGISTER_COUNT || !(eval->registers->known >> reg & 1);
	return eval->failed ? 0 : eval->registers->values[reg];
}

static uintptr_t load(struct evaluation *eval, uintptr_t address)
{
	eval->failed = eval->failed || !guard_allows(eval->guard, address, sizeof(uintptr_t));
	return eval->failed ? 0 : guard_word(eval->guard, address);
}

static uintptr_t combine(struct evaluation *eval, uint8_t op)
{
	uintptr_t right = pop(eval), left = pop(eval);

	switch (op) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_and:
		return left & right;
	case DW_OP_shl:
		return left << (right & 63);
	case DW_OP_ge:
		return (intptr_t)left >= (intptr_t)right;
	default:
		eval->failed = true;
		return 0;
	}
}

/* The operations that PLTs, signal frames, realigned stacks and OpenSSL's assembly use. */
static uintptr_t evaluate(struct evaluation *eval, const uint8_t *expression)
{
	struct reader in = open_expression(expression);

	while (in.at < in.end && !eval->failed) {
		uint8_t op = (uint8_t)read_fixed(&in, 1);

		if (op >= DW_OP_lit0 && op <= DW_OP_lit31)
			push(eval, op - DW_OP_lit0);
		else if (op >= DW_OP_breg0 && op <= DW_OP_breg31)
			push(eval, register_value(eval, op - DW_OP_breg0) + read_leb128(&in, true));
		else if (op >= DW_OP_const1u && op <= DW_OP_const8s)
			push(eval, (op & 1 ? read_signed : read_fixed)(
					   &in, (size_t)1 << (op - DW_OP_const1u) / 2));
		else if (op == DW_OP_constu || op == DW_OP_consts)
			push(eval, read_leb128(&in, op == DW_OP_consts));
		else if (op == DW_OP_plus_uconst)
			push(eval, pop(eval) + read_unsigned(&in));
		else if (op == DW_OP_deref)
			push(eval, load(eval, pop(eval)));
		else if (op == DW_OP_drop)
			pop(eval);
		else
			push(eval, combine(eval, op));
	}
	eval->failed |= in.failed;
	return pop(eval);
}

static uintptr_t caller_value(struct evaluation *eval, const struct cfi_column *column,
			      unsigned reg, uintptr_t cfa)
{
	push(eval, cfa);
	switch (column->place) {
	case PLACE_UNCHANGED:
		return reg == REGISTER_SP ? cfa : register_value(eval, reg);
	case PLACE_AT_OFFSET:
		return load(eval, cfa + (uintptr_t)column->number);
	case PLACE_IS_OFFSET:
		return cfa + (uintptr_t)column->number;
	case PLACE_IN_REGISTER:
		return register_value(eval, (uint64_t)column->number);
	case PLACE_AT_EXPRESSION:
		return load(eval, evaluate(eval, column->expression));
	case PLACE_IS_EXPRESSION:
		return evaluate(eval, column->expression);
	default:
		eval->failed = true;
		return 0;
	}
}

bool cfi_step(const struct cfi_row *row, struct registers *registers, struct guard *guard)
{
	const uint32_t needed = 1u << REGISTER_SP | 1u << REGISTER_IP;
	struct evaluation eval = { .registers = registers, .guard = guard };
	struct registers caller = { .known = 0 };
	uintptr_t cfa = row->cfa_expression ? evaluate(&eval, row->cfa_expression)
					    : register_value(&eval, row->cfa_register) +
						      (uintptr_t)row->cfa_offset;

	if (eval.failed)
		return false;
	for (unsigned reg = 0; reg < REGISTER_COUNT; reg++) {
		eval.count = 0;
		eval.failed = false;
		caller.values[reg] = caller_value(&eval, &row->columns[reg], reg, cfa);
		caller.known |= (uint32_t)!eval.failed << reg;
	}
	*registers = caller;
	return (caller.known & needed) == needed;
}
