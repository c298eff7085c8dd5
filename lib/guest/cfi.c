/* The formats are in DWARF 5 section 6.4 and the Linux Standard Base's "Exception Frames". */
#include "guest/cfi.h"

#include <dwarf.h>
#include <string.h>

#ifdef __x86_64__
#define IS_X86_64 true
#else
#define IS_X86_64 false
#endif

#define MAX_REMEMBERED 8

enum { REGISTER_BP = 6, REGISTER_SP = 7, REGISTER_RETURN = 16 };

/* In place of a register: the CFA is in memory at an offset from rbp, or is something else. */
enum { CFA_AT_BP = 254, CFA_COMPLEX = 255 };

/* libgcc's search of the loaded objects. It has no installed header. */
struct dwarf_eh_bases {
	void *text, *data, *function;
};

const void *_Unwind_Find_FDE(void *address, struct dwarf_eh_bases *bases);

/* An overrun sticks and reads as zero. */
struct reader {
	const uint8_t *at, *end;
	bool failed;
};

enum place { PLACE_UNCHANGED, PLACE_ON_STACK, PLACE_AT_BP, PLACE_UNDEFINED, PLACE_COMPLEX };

struct saved {
	enum place place;
	int64_t offset;
};

/* The columns of a row of the unwind table that a walk needs. */
struct row {
	uint64_t cfa_register;
	int64_t cfa_offset;
	struct saved bp, sp, return_address;
};

struct machine {
	uint64_t code_alignment;
	int64_t data_alignment;
	uint8_t address_encoding;
	uintptr_t location;
	struct row row, initial, remembered[MAX_REMEMBERED];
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

static void skip_pointer(struct reader *in, uint64_t encoding)
{
	static const uint8_t sizes[8] = { [DW_EH_PE_absptr] = 8,
					  [DW_EH_PE_udata2] = 2,
					  [DW_EH_PE_udata4] = 4,
					  [DW_EH_PE_udata8] = 8 };

	if ((encoding & 7) == DW_EH_PE_uleb128)
		read_unsigned(in);
	else
		skip(in, sizes[encoding & 7]);
}

/* A CIE or an FDE, after its length. */
static struct reader open_entry(const uint8_t *entry)
{
	uint32_t length;

	memcpy(&length, entry, sizeof(length));
	entry += sizeof(length);
	return (struct reader){ entry, entry + length, .failed = length == UINT32_MAX };
}

/* Leaves @in at the CIE's instructions. False for a signal frame, or an unusual CIE. */
static bool read_cie(struct reader *in, struct machine *machine)
{
	const char *augmentation;
	struct reader data;

	skip(in, 4 + 1); /* the id and the version */
	augmentation = (const char *)in->at;
	skip(in, strnlen(augmentation, (size_t)(in->end - in->at)) + 1);
	machine->code_alignment = read_unsigned(in);
	machine->data_alignment = (int64_t)read_leb128(in, true);
	if (read_unsigned(in) != REGISTER_RETURN || *augmentation++ != 'z')
		return false;

	uint64_t data_size = read_unsigned(in);

	data = *in;
	skip(in, data_size);
	for (; *augmentation; augmentation++) {
		if (*augmentation == 'R')
			machine->address_encoding = (uint8_t)read_fixed(&data, 1);
		else if (*augmentation == 'P')
			skip_pointer(&data, read_fixed(&data, 1));
		else if (*augmentation == 'L')
			skip(&data, 1);
		else
			return false;
	}
	return !in->failed && !data.failed;
}

static struct saved *column(struct row *row, uint64_t reg)
{
	return reg == REGISTER_BP	? &row->bp
	       : reg == REGISTER_SP	? &row->sp
	       : reg == REGISTER_RETURN ? &row->return_address
					: NULL;
}

static void save(struct machine *machine, uint64_t reg, enum place place, int64_t offset)
{
	struct saved *saved = column(&machine->row, reg);

	if (saved)
		*saved = (struct saved){ place, offset };
}

static void restore(struct machine *machine, uint64_t reg)
{
	const struct saved *initial = column(&machine->initial, reg);

	if (initial)
		save(machine, reg, initial->place, initial->offset);
}

/*
 * Passes an expression, and says whether it is rbp + @offset, dereferenced if @is_loaded. GCC uses
 * these where it realigns the stack, as it does on the way to each of cuBLASLt's launches.
 */
static bool read_bp_expression(struct reader *in, bool is_loaded, int64_t *offset)
{
	uint64_t size = read_unsigned(in);
	struct reader expression = { .at = in->at };

	skip(in, size);
	expression.end = in->at;
	if (read_fixed(&expression, 1) != DW_OP_breg0 + REGISTER_BP)
		return false;
	*offset = (int64_t)read_leb128(&expression, true);
	if (is_loaded && read_fixed(&expression, 1) != DW_OP_deref)
		return false;
	return !expression.failed && expression.at == expression.end;
}

/* Runs an instruction whose first operand is a register. False if @op is not one. */
static bool run_register_op(struct machine *machine, uint8_t op, struct reader *in)
{
	uint64_t reg = read_unsigned(in);
	int64_t offset;

	switch (op) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		save(machine, reg, PLACE_ON_STACK,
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
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		read_unsigned(in);
		save(machine, reg, PLACE_COMPLEX, 0);
		return true;
	case DW_CFA_expression:
		save(machine, reg,
		     read_bp_expression(in, false, &offset) && !offset ? PLACE_AT_BP
								       : PLACE_COMPLEX,
		     0);
		return true;
	case DW_CFA_val_expression:
		skip(in, read_unsigned(in));
		save(machine, reg, PLACE_COMPLEX, 0);
		return true;
	case DW_CFA_def_cfa:
		machine->row.cfa_register = reg;
		machine->row.cfa_offset = (int64_t)read_unsigned(in);
		return true;
	case DW_CFA_def_cfa_sf:
		machine->row.cfa_register = reg;
		machine->row.cfa_offset = read_offset(in, machine, true);
		return true;
	case DW_CFA_def_cfa_register:
		machine->row.cfa_register = reg;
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
		machine->row.cfa_register = read_bp_expression(in, true, &machine->row.cfa_offset)
						    ? CFA_AT_BP
						    : CFA_COMPLEX;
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
			save(machine, operand, PLACE_ON_STACK, read_offset(in, machine, false));
		else if (op - operand == DW_CFA_restore)
			restore(machine, operand);
		else if (!run_extended_op(machine, op, in))
			return false;
	}
	return !in->failed;
}

static bool find_row(const uint8_t *fde, struct machine *machine, uintptr_t address)
{
	struct reader in = open_entry(fde);
	const uint8_t *cie_pointer = in.at;
	struct reader cie = open_entry(cie_pointer - read_fixed(&in, 4));

	if (in.failed || !read_cie(&cie, machine) || !run(machine, &cie, address))
		return false;
	machine->initial = machine->row;
	skip_pointer(&in, machine->address_encoding); /* the function's start */
	skip_pointer(&in, machine->address_encoding); /* and length */
	skip(&in, read_unsigned(&in));
	return run(machine, &in, address);
}

static enum step step_of(const struct row *row)
{
	const struct saved *bp = &row->bp, *ra = &row->return_address;

	if (ra->place == PLACE_UNDEFINED)
		return STEP_OUTERMOST;
	if (ra->place != PLACE_ON_STACK || ra->offset != -(int64_t)sizeof(uintptr_t) ||
	    row->sp.place != PLACE_UNCHANGED || row->cfa_offset != (int32_t)row->cfa_offset)
		return STEP_COMPLEX;
	if (row->cfa_register == CFA_AT_BP)
		return bp->place == PLACE_AT_BP && row->cfa_offset < 0 ? STEP_REALIGNED
								       : STEP_COMPLEX;
	if (bp->place != PLACE_UNCHANGED &&
	    (bp->place != PLACE_ON_STACK || bp->offset >= 0 || bp->offset < INT16_MIN))
		return STEP_COMPLEX;
	if (row->cfa_register == REGISTER_BP)
		return STEP_FROM_BP;
	return row->cfa_register == REGISTER_SP ? STEP_FROM_SP : STEP_COMPLEX;
}

struct rule cfi_rule(uintptr_t return_address)
{
	/* A return address points past its call, perhaps into the next function. */
	uintptr_t address = return_address - 1;
	struct machine machine = { .row.cfa_register = CFA_COMPLEX };
	struct dwarf_eh_bases bases;
	const uint8_t *fde = _Unwind_Find_FDE((void *)address, &bases);

	if (!fde)
		return (struct rule){ .step = STEP_UNKNOWN };
	machine.location = (uintptr_t)bases.function;
	if (!IS_X86_64 || !find_row(fde, &machine, address))
		return (struct rule){ .step = STEP_COMPLEX };
	return (struct rule){
		.cfa_offset = (int32_t)machine.row.cfa_offset,
		.bp_offset = (int16_t)machine.row.bp.offset,
		.step = (uint16_t)step_of(&machine.row),
	};
}
