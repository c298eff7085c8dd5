/*
 * /proc gives a blocked thread's stack pointer and program counter, but not rbp, and a function
 * that keeps a frame pointer has unwind rules that start from rbp. Often a callee has saved it on
 * the stack. Otherwise it is worked out from the function's prologue, which says how far below rbp
 * the stack pointer is, and checked: the word above a saved rbp must be a return address, which
 * follows a call instruction. Where that fails the stack is left truncated.
 */
#include "collect/wait/native_stack.h"

#include "base/clock.h"
#include "symbols/elf_symbols.h"
#include "unwind/rule.h"

#define MAX_DEPTH 4096
#define FIRST_COPY_BYTES ((size_t)16 << 10)
#define MAX_COPY_BYTES ((size_t)8 << 20)

#define MAX_ROWS_TO_PROLOGUE 256
#define PROLOGUE_BYTES 64	 /* in which compilers put the instruction that makes room */
#define MAX_ARGUMENT_BYTES 64	 /* that a function is taken to have pushed for its callee */
#define MAX_ALLOCA_BYTES 0x10000 /* and to have allocated as it ran */

/* What is known of one address in a binary. */
struct site {
	const struct rule *rule;
	frame_id id;
	bool has_no_caller;

	/* Of a function with a frame pointer, once it is needed. */
	bool is_measured;
	uint64_t prologue_distance; /* back from here to where rbp was set; 0 if not found */
	uint64_t frame_bytes;	    /* from rbp down to the stack pointer, at least */
	bool has_alloca;
};

struct walk {
	struct native_stack *stack;
	struct target *target;
	struct machine machine;
	bool has_copied_all;
};

void native_stack_fini(struct native_stack *stack)
{
	vec_fini(&stack->frames);
	buf_fini(&stack->bytes);
}

static bool copy_more(struct walk *walk, size_t size)
{
	struct native_stack *stack = walk->stack;

	if (walk->has_copied_all || stack->bytes.len + size > MAX_COPY_BYTES)
		return false;

	size_t got = target_read_some(walk->target, stack->start + stack->bytes.len,
				      buf_reserve(&stack->bytes, size), size);

	stack->bytes.len += got;
	stack->copied_ns = clock_now_ns();
	walk->machine.stack = buf_slice(&stack->bytes);
	walk->has_copied_all = got < size;
	return got;
}

static bool copy_up_to(struct walk *walk, uint64_t address)
{
	const struct native_stack *stack = walk->stack;
	uint64_t size = address - stack->start;

	return size > stack->bytes.len && size < MAX_COPY_BYTES &&
	       copy_more(walk, MAX(size - stack->bytes.len, stack->bytes.len));
}

static const struct rule *rule_at(struct code_files *files, const struct code_file *file,
				  uint64_t file_off)
{
	uint64_t vaddr;
	uint32_t size;

	if (!file->elf || !elf_file_vaddr(file->elf, file_off, &vaddr))
		return rule_from_row(NULL, &files->arena);

	AUTO_FREE Dwarf_Frame *row = code_file_row(file, vaddr);

	if (!row && go_frame_size(file->elf, vaddr, &size))
		return rule_of_frame_size(size, &files->arena);
	return rule_from_row(row, &files->arena);
}

static struct site *site_at(struct code_files *files, struct code_file *file, uint64_t file_off)
{
	uint64_t *known = map_put(&file->sites, file_off);

	if (*known)
		return (struct site *)(uintptr_t)*known;

	struct site *site = arena_alloc(&files->arena, sizeof(*site));
	struct frame frame = { .address = file_off,
			       .dso = file->dso,
			       .flags = file->is_generated ? FRAME_JIT : 0 };

	*site = (struct site){ .rule = rule_at(files, file, file_off),
			       .id = catalog_add_frame(files->cat, &frame),
			       .has_no_caller = true };
	for (size_t i = 0; i < site->rule->recipe_count; i++)
		site->has_no_caller &= site->rule->recipes[i].number != REG_IP;
	*known = (uintptr_t)site;
	return site;
}

static int32_t read_i32(const char *bytes)
{
	int32_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

/* The first address after `push %rbp; mov %rsp,%rbp`: where the CFA changes from rsp+16 to rbp. */
static bool find_prologue(const struct code_file *file, uint64_t vaddr, uint64_t *found)
{
	Dwarf_Addr later_start = 0;

	for (int i = 0; i < MAX_ROWS_TO_PROLOGUE; i++) {
		AUTO_FREE Dwarf_Frame *row = code_file_row(file, vaddr);
		Dwarf_Op *cfa;
		size_t len;

		if (!row || dwarf_frame_cfa(row, &cfa, &len) || len != 1)
			return false;
		if (cfa->number == REG_SP && cfa->number2 == 16) {
			*found = later_start;
			return later_start;
		}
		dwarf_frame_info(row, &later_start, NULL, NULL);
		vaddr = later_start - 1;
	}
	return false;
}

/* What the first `sub $N,%rsp` in @code takes, with the ones that follow its stack probes. */
static uint64_t room_made_by(struct slice code)
{
	uint64_t room = 0;

	for (code = slice_head(code, PROLOGUE_BYTES); code.len >= 7; code = slice_skip(code, 1)) {
		if (slice_starts_with(code, SLICE("\x48\x83\xec")))
			return room + (uint8_t)code.ptr[3];
		if (slice_starts_with(code, SLICE("\x48\x83\xc4\x80"))) /* add $-128,%rsp */
			return room + 128;
		if (!slice_starts_with(code, SLICE("\x48\x81\xec")))
			continue;
		room += (uint32_t)read_i32(code.ptr + 3);
		if (!slice_starts_with(slice_skip(code, 7), SLICE("\x48\x83\x0c\x24")))
			break;
	}
	return room;
}

/* Whether @code has `sub %REG,%rsp` or `mov %REG,%rsp`, as alloca() makes. */
static bool moves_stack_pointer(struct slice code)
{
	const uint8_t *bytes = (const uint8_t *)code.ptr;

	for (size_t i = 0; i + 3 <= code.len; i++)
		if ((bytes[i] & ~4) == 0x48 && (bytes[i + 1] == 0x29 || bytes[i + 1] == 0x89) &&
		    (bytes[i + 2] & 0xc7) == 0xc4)
			return true;
	return false;
}

static void measure_frame(struct site *site, const struct code_file *file, uint64_t file_off)
{
	uint64_t vaddr, prologue;
	int32_t lowest_saved = -16;

	site->is_measured = true;
	if (!file->elf || !elf_file_vaddr(file->elf, file_off, &vaddr) ||
	    !find_prologue(file, vaddr, &prologue))
		return;
	for (size_t i = 0; i < site->rule->recipe_count; i++)
		lowest_saved = MIN(lowest_saved, site->rule->recipes[i].offset);
	site->prologue_distance = vaddr - prologue + 1;

	struct slice so_far = slice_head(code_file_bytes(file, file_off - (vaddr - prologue)),
					 site->prologue_distance);

	site->frame_bytes = (uint64_t)(-16 - lowest_saved) + room_made_by(so_far);
	site->has_alloca = moves_stack_pointer(so_far);
}

/* Whether a call instruction ends at @ip. *@callee is where a direct one leads, or else 0. */
static bool follows_call(struct target *target, uint64_t ip, uint64_t *callee)
{
	enum { LONGEST = 7 };
	const struct code_mapping *mapping = target_find(target, ip - LONGEST);

	*callee = 0;
	if (!mapping || mapping->file->is_generated)
		return mapping;

	struct slice code =
		code_file_bytes(mapping->file, ip - LONGEST - mapping->start + mapping->file_off);

	if (code.len < LONGEST)
		return false;

	const uint8_t *end = (const uint8_t *)code.ptr + LONGEST;

	if (end[-5] == 0xe8) {
		*callee = ip + (uint64_t)(int64_t)read_i32((const char *)end - 4);
		return true;
	}
	for (int len = 2; len <= LONGEST; len++)
		if (end[-len] == 0xff && (end[1 - len] >> 3 & 7) == 2)
			return true;
	/* A signal handler returns to `mov $SYS_rt_sigreturn,%rax`. */
	return slice_starts_with(slice_skip(code, LONGEST), SLICE("\x48\xc7\xc0\x0f\0\0\0"));
}

static void recover_frame_pointer(struct walk *walk, const struct site *site, uint64_t ip)
{
	uint64_t lowest = (walk->machine.registers[REG_SP] + site->frame_bytes + 7) & ~UINT64_C(7);
	uint64_t prologue = ip - site->prologue_distance, return_ip, callee;

	for (uint64_t bp = lowest; bp < lowest + MAX_ALLOCA_BYTES; bp += sizeof(bp)) {
		copy_up_to(walk, bp + 16);
		if (!machine_load(&walk->machine, bp + 8, &return_ip))
			return;
		/* Elsewhere a word may be left from an earlier call: it must lead to this function.
		 */
		bool is_expected = !site->has_alloca && bp <= lowest + MAX_ARGUMENT_BYTES;

		if (follows_call(walk->target, return_ip, &callee) &&
		    (is_expected || prologue - callee < PROLOGUE_BYTES)) {
			machine_set(&walk->machine, REG_BP, bp);
			return;
		}
	}
}

static bool step_to_caller(struct walk *walk, const struct rule *rule)
{
	struct machine callee = walk->machine;

	while (!rule_apply(rule, &walk->machine)) {
		if (!copy_up_to(walk, walk->machine.registers[REG_SP]))
			return false;
		callee.stack = walk->machine.stack;
		walk->machine = callee;
	}
	return true;
}

/* Code without unwind rules marks its outermost frame by a frame pointer or return address of 0. */
static bool is_zero(const struct machine *machine, unsigned number)
{
	uint64_t value;

	return machine_get(machine, number, &value) && !value;
}

static void walk_frames(struct walk *walk)
{
	struct native_stack *stack = walk->stack;
	struct machine *machine = &walk->machine;
	bool is_return = false;

	while (stack->frames.len < MAX_DEPTH) {
		uint64_t ip = machine->registers[REG_IP] - is_return, bp;
		const struct code_mapping *mapping = target_find(walk->target, ip);

		if (!mapping)
			return;

		struct code_file *file = mapping->file;
		uint64_t file_off = ip - mapping->start + mapping->file_off;
		struct site *site = site_at(walk->target->files, file, file_off);
		bool needs_bp = !site->rule->cfa.len && site->rule->cfa_register == REG_BP;

		if (needs_bp && !machine_get(machine, REG_BP, &bp)) {
			if (!site->is_measured)
				measure_frame(site, file, file_off);
			if (site->prologue_distance)
				recover_frame_pointer(walk, site, ip);
		}
		stack->is_whole = site->has_no_caller || (needs_bp && is_zero(machine, REG_BP));

		bool has_caller = !stack->is_whole && step_to_caller(walk, site->rule);

		vec_push(&stack->frames,
			 (struct native_frame){ site->id, file, ip, machine->registers[REG_SP] });
		if (!has_caller) {
			stack->is_whole |= is_zero(machine, REG_IP);
			return;
		}
		is_return = !site->rule->is_signal;
	}
}

void native_stack_read(struct native_stack *stack, struct target *target,
		       struct user_registers registers, uint64_t *top)
{
	struct walk walk = { stack, target, .machine.stack_start = registers.sp };
	uint64_t known_bytes = *top - registers.sp;

	stack->frames.len = stack->bytes.len = 0;
	stack->is_whole = false;
	stack->start = registers.sp;
	if (!registers.sp) {
		stack->copied_ns = clock_now_ns();
		return;
	}
	machine_set(&walk.machine, REG_SP, registers.sp);
	machine_set(&walk.machine, REG_IP, registers.ip);
	if (registers.bp)
		machine_set(&walk.machine, REG_BP, registers.bp);
	if (!copy_more(&walk, known_bytes && known_bytes < MAX_COPY_BYTES / 8 ? known_bytes
									      : FIRST_COPY_BYTES))
		return;
	walk_frames(&walk);
	if (stack->is_whole)
		*top = walk.machine.registers[REG_SP];
}
