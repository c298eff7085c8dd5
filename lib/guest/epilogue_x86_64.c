/* The encodings are in volume 2 of Intel's Software Developer's Manual, chapter 2 and appendix A.
 */
#include "guest/epilogue_x86_64.h"

#define MAX_INSTRUCTIONS 50000
#define MAX_PREFIXES 12
#define READ_BYTES 32
#define LONGEST_CALL 7
#define WORD sizeof(uintptr_t)

/* In place of a register. */
#define NO_BASE REGISTER_COUNT

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

struct instruction {
	size_t size;
	unsigned map; /* 0 for one-byte opcodes, 1 after 0F, 2 after 0F 38, 3 after 0F 3A */
	uint8_t opcode, rex;
	unsigned operation; /* ModRM's middle field, for opcodes that it extends */
	unsigned reg, base; /* as DWARF numbers them */
	bool is_memory;	    /* the operand is at @base + @displacement, and not @base itself */
	int64_t displacement, immediate;
};

/*
 * What follows each opcode. m: ModRM. b, w, z: an immediate of 1, 2, or 2 or 4 bytes; B and Z:
 * ModRM and then that. v: 2, 4 or 8 bytes. a: an address. e: 3 bytes. t, T: B or Z for `test`, else
 * m. p: the opcode is a prefix.
 */
static const char one_byte_forms[] = "mmmmbz..mmmmbz..mmmmbz..mmmmbz.."
				     "mmmmbzp.mmmmbzp.mmmmbzp.mmmmbzp."
				     "pppppppppppppppp................"
				     "...mppppzZbB....bbbbbbbbbbbbbbbb"
				     "BZ.Bmmmmmmmmmmmm................"
				     "aaaa....bz......bbbbbbbbvvvvvvvv"
				     "BBw...BZe.w..b..mmmm....mmmmmmmm"
				     "bbbbbbbbzz.b....p.pp..tT......mm";
static const char two_byte_forms[] = "mmmm.........m.Bmmmmmmmmmmmmmmmm"
				     "mmmm....mmmmmmmm................"
				     "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmmBBBBmmm.mmmmmmmm"
				     "zzzzzzzzzzzzzzzzmmmmmmmmmmmmmmmm"
				     "...mBm.....mBmmmmmmmmmmmmmBmmmmm"
				     "mmBmBBBm........mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm";

_Static_assert(sizeof(one_byte_forms) == 257 && sizeof(two_byte_forms) == 257, "one an opcode");

static unsigned dwarf_number(unsigned low_bits, bool is_extended)
{
	static const uint8_t numbers[] = { 0, 2, 1, 3, REGISTER_SP, REGISTER_BP, 4, 5 };

	return is_extended ? 8 + (low_bits & 7) : numbers[low_bits & 7];
}

UNSANITIZED static int64_t take_number(const uint8_t **code, size_t size)
{
	unsigned unused_bits = 64 - 8 * (unsigned)size;
	uint64_t value;

	memcpy(&value, *code, sizeof(value));
	*code += size;
	return size ? (int64_t)(value << unused_bits) >> unused_bits : 0;
}

UNSANITIZED static void take_operands(const uint8_t **code, struct instruction *it)
{
	unsigned modrm = *(*code)++, mode = modrm >> 6, base = modrm & 7;
	bool has_index = false, is_absolute;

	it->operation = modrm >> 3 & 7;
	it->reg = dwarf_number(it->operation, it->rex & REX_R);
	it->is_memory = mode != 3;
	if (it->is_memory && base == 4) {
		unsigned sib = *(*code)++;

		base = sib & 7;
		has_index = (sib >> 3 & 7) != 4 || (it->rex & REX_X);
	}
	is_absolute = mode == 0 && base == 5;
	it->base = has_index || is_absolute ? NO_BASE : dwarf_number(base, it->rex & REX_B);
	it->displacement = take_number(code, mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0);
}

/* Takes the opcode, with the escapes or the VEX or EVEX prefix before it. Returns its form. */
UNSANITIZED static char take_opcode(const uint8_t **code, struct instruction *it)
{
	const uint8_t *at = *code;
	size_t escapes = 0;

	if (at[0] == 0x0f) {
		it->map = at[1] == 0x38 ? 2 : at[1] == 0x3a ? 3 : 1;
		escapes = it->map == 1 ? 1 : 2;
	} else if (at[0] == 0xc5) {
		it->map = 1;
		escapes = 2;
	} else if (at[0] == 0xc4 || at[0] == 0x62) {
		it->map = (at[1] & 7) ?: 2;
		escapes = at[0] == 0xc4 ? 3 : 4;
	}
	it->opcode = at[escapes];
	*code += escapes + 1;
	if (it->map < 2)
		return (it->map ? two_byte_forms : one_byte_forms)[it->opcode];
	return it->map == 3 ? 'B' : 'm';
}

static size_t immediate_size(char form, const struct instruction *it, bool is_short)
{
	size_t usual = is_short && !(it->rex & REX_W) ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'z':
	case 'Z':
		return usual;
	case 'v':
		return it->rex & REX_W ? 8 : usual;
	case 'a':
		return 8;
	case 't':
	case 'T':
		return it->operation > 1 ? 0 : form == 't' ? 1 : usual;
	default:
		return 0;
	}
}

UNSANITIZED static struct instruction decode(const uint8_t *start)
{
	struct instruction it = { .base = NO_BASE };
	const uint8_t *code = start;
	bool is_short = false;
	char form;

	for (; one_byte_forms[*code] == 'p' && code < start + MAX_PREFIXES; code++) {
		is_short |= *code == 0x66;
		it.rex = *code >> 4 == 4 ? *code : 0;
	}
	form = take_opcode(&code, &it);
	if (form == 'm' || form == 'B' || form == 'Z' || form == 't' || form == 'T')
		take_operands(&code, &it);
	it.immediate = take_number(&code, immediate_size(form, &it, is_short));
	it.size = (size_t)(code - start);
	return it;
}

/* Generated code can end with its mapping, so the last bytes of a page are copied. */
static bool fetch(uintptr_t address, struct guard *guard, struct instruction *it)
{
	size_t room = GUARD_PAGE_BYTES - address % GUARD_PAGE_BYTES;
	uint8_t copy[READ_BYTES] = { 0 };

	if (guard_allows(guard, address, READ_BYTES)) {
		*it = decode((const uint8_t *)address);
		return true;
	}
	if (room >= READ_BYTES || !guard_allows(guard, address, room))
		return false;
	memcpy(copy, (const void *)address, room);
	*it = decode(copy);
	return true;
}

bool epilogue_follows_call(uintptr_t address, struct guard *guard)
{
	struct instruction it;

	for (size_t size = 2; size <= LONGEST_CALL && fetch(address - size, guard, &it); size++)
		if (it.size == size && !it.map &&
		    (it.opcode == 0xe8 || (it.opcode == 0xff && it.operation == 2)))
			return true;
	return false;
}

struct emulation {
	struct registers now;
	struct guard *guard;
	uintptr_t pushed[16]; /* by a prologue that has yet to run, and so not in memory */
	size_t pushed_count;
};

static bool is_known(const struct emulation *run, unsigned reg)
{
	return run->now.known >> reg & 1;
}

static void assign(struct emulation *run, unsigned reg, bool is_valid, uintptr_t value)
{
	run->now.values[reg] = value;
	run->now.known = is_valid ? run->now.known | 1u << reg : run->now.known & ~(1u << reg);
}

static void push(struct emulation *run, uintptr_t value)
{
	run->now.values[REGISTER_SP] -= WORD;
	if (run->pushed_count < COUNT_OF(run->pushed))
		run->pushed[run->pushed_count++] = value;
}

static uintptr_t pop(struct emulation *run)
{
	uintptr_t sp = run->now.values[REGISTER_SP];

	run->now.values[REGISTER_SP] += WORD;
	return run->pushed_count ? run->pushed[--run->pushed_count] : guard_word(run->guard, sp);
}

static bool is_frame_register(unsigned reg)
{
	return reg == REGISTER_SP || reg == REGISTER_BP;
}

/* `add`, `sub` or `and`, as ModRM numbers them. */
static void adjust_sp(struct emulation *run, unsigned operation, uintptr_t amount)
{
	uintptr_t *sp = &run->now.values[REGISTER_SP];

	*sp = operation == 0 ? *sp + amount : operation == 5 ? *sp - amount : *sp & amount;
}

/*
 * Other registers are mostly the function's working ones, which change in ways that are not
 * followed. They are taken to keep their value, as the one that holds a saved stack pointer does.
 */
static bool run_move(struct emulation *run, const struct instruction *it)
{
	const uintptr_t *values = run->now.values;
	bool has_base = it->base != NO_BASE && is_known(run, it->base);
	uintptr_t operand = has_base ? values[it->base] + (uintptr_t)it->displacement : 0;

	if (it->opcode == 0x89) {
		if (it->is_memory || (it->base != REGISTER_SP && it->reg != REGISTER_SP))
			return false;
		assign(run, it->base, is_known(run, it->reg), values[it->reg]);
		return true;
	}
	if (it->reg != REGISTER_SP && !(is_frame_register(it->base) && !it->is_memory) &&
	    !(it->opcode == 0x8b && it->base == REGISTER_SP))
		return false;
	if (it->opcode == 0x8b && it->is_memory && has_base)
		operand = guard_word(run->guard, operand);
	assign(run, it->reg, has_base, operand);
	return true;
}

/* Returns whether @it has to do with the stack. */
static bool run_instruction(struct emulation *run, const struct instruction *it)
{
	uintptr_t *values = run->now.values;
	unsigned op = it->opcode, named = dwarf_number(op, it->rex & REX_B);
	bool is_wide = it->rex & REX_W, changes_sp = !it->is_memory && it->base == REGISTER_SP;

	if (op >= 0x50 && op < 0x58) {
		push(run, values[named]);
	} else if (op >= 0x58 && op < 0x60) {
		assign(run, named, true, pop(run));
	} else if (op == 0x68 || op == 0x6a || op == 0x9c || (op == 0xff && it->operation == 6)) {
		push(run, 0);
	} else if (op == 0x9d || op == 0x8f) {
		pop(run);
	} else if (op == 0xc9) {
		assign(run, REGISTER_SP, is_known(run, REGISTER_BP), values[REGISTER_BP]);
		assign(run, REGISTER_BP, true, pop(run));
	} else if (is_wide && (op == 0x81 || op == 0x83) && changes_sp && it->operation != 7) {
		adjust_sp(run, it->operation, (uintptr_t)it->immediate);
	} else if (is_wide && (op == 0x01 || op == 0x29) && changes_sp) {
		adjust_sp(run, op >> 3, values[it->reg]);
	} else {
		return is_wide && (op == 0x89 || op == 0x8b || op == 0x8d) && run_move(run, it);
	}
	return true;
}

static bool returns(struct emulation *run, struct registers *caller)
{
	uintptr_t sp = run->now.values[REGISTER_SP], address = guard_word(run->guard, sp);

	if (!is_known(run, REGISTER_SP) || sp < caller->values[REGISTER_SP] ||
	    !epilogue_follows_call(address, run->guard))
		return false;
	*caller = run->now;
	caller->values[REGISTER_SP] += WORD;
	caller->values[REGISTER_IP] = address;
	return true;
}

static uintptr_t skip_known_body(const struct epilogue_cache *cache, uintptr_t address)
{
	for (size_t i = 0; i < EPILOGUE_BODIES; i++)
		if (address >= cache->bodies[i].start && address < cache->bodies[i].end)
			return cache->bodies[i].end;
	return address;
}

/* Short ones are not worth a place. */
static void remember_body(struct epilogue_cache *cache, uintptr_t start, uintptr_t end)
{
	size_t at = 0;

	if (end - start < 256)
		return;
	while (at < EPILOGUE_BODIES && cache->bodies[at].end != end)
		at++;
	if (at == EPILOGUE_BODIES)
		at = cache->next++ % EPILOGUE_BODIES;
	else if (cache->bodies[at].start < start)
		return;
	cache->bodies[at].start = start;
	cache->bodies[at].end = end;
}

bool epilogue_step(struct epilogue_cache *cache, uintptr_t address, struct registers *registers,
		   struct guard *guard)
{
	struct emulation run = { .now = *registers, .guard = guard };
	uintptr_t body = address;
	struct instruction it;

	address = skip_known_body(cache, address);
	for (size_t count = 0; count < MAX_INSTRUCTIONS && fetch(address, guard, &it); count++) {
		uintptr_t next = address + it.size;
		bool is_return = it.opcode == 0xc3;
		bool is_jump = it.opcode == 0xe9 || it.opcode == 0xeb;
		bool is_indirect = it.opcode == 0xff && it.operation == 4;

		if (!it.map &&
		    (is_return || is_jump || is_indirect || run_instruction(&run, &it))) {
			remember_body(cache, body, address);
			/* An indirect jump is a tail call, as in the PLT, or else a switch. */
			if ((is_return || is_indirect) && returns(&run, registers))
				return true;
			if (is_return)
				break;
			/* A jump back closes a loop, which some branch leaves for what follows. */
			if (is_jump && it.immediate > 0)
				next += (uintptr_t)it.immediate;
			body = next;
			next = skip_known_body(cache, next);
		}
		address = next;
	}
	return false;
}
