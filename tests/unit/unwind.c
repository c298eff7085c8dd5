/* The unwinder, on this process's own stack at every instruction of a single-stepped call. */
#include <dwarf.h>
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <time.h>
#include <ucontext.h>
#include <wchar.h>

#include <cmocka.h>

#include "unwind/machine.h"
#include "unwind/unwind.h"

static bool evaluate(const Dwarf_Op *ops, size_t len, uint64_t *result)
{
	static const uint64_t stack[] = { 0x1122334455667788, 42 };
	struct machine machine = { .stack_start = 0x7000, .stack = { (const char *)stack, 16 } };

	machine_set(&machine, REG_SP, 0x7000);
	return machine_evaluate(&machine, (struct expression){ ops, len }, 0x7008, result);
}

#define OPS(...) (Dwarf_Op[]){ __VA_ARGS__ }, sizeof((Dwarf_Op[]){ __VA_ARGS__ }) / sizeof(Dwarf_Op)
#define OP(name)                     \
	{                            \
		.atom = DW_OP_##name \
	}
#define OP1(name, operand)                                \
	{                                                 \
		.atom = DW_OP_##name, .number = (operand) \
	}
#define AT(place, name, operand)                                             \
	{                                                                    \
		.atom = DW_OP_##name, .number = (operand), .offset = (place) \
	}

static void assert_gives(const Dwarf_Op *ops, size_t len, uint64_t expected)
{
	uint64_t result;

	assert_true(evaluate(ops, len, &result));
	assert_int_equal(result, expected);
}

static void expressions_are_evaluated(void **state)
{
	assert_gives(OPS(OP(call_frame_cfa), OP(deref)), 42);
	assert_gives(OPS(OP(breg7), OP1(deref_size, 2)), 0x7788);
	assert_gives(OPS(OP(lit1), OP(lit2), OP(lit7), OP(rot), OP(minus), OP(mul)), -7);
	assert_gives(OPS(OP1(consts, -8), OP(lit2), OP(div), OP(abs)), 4);
	assert_gives(OPS(OP1(consts, -1), OP(lit0), OP(lt)), 1);
	assert_gives(OPS(AT(0, lit5, 0), AT(1, lit1, 0), AT(2, bra, 1), AT(5, lit9, 0)), 5);
}

static void bad_expressions_fail(void **state)
{
	uint64_t result;

	assert_false(evaluate(OPS(OP1(breg7, 9), OP(deref)), &result));
	assert_false(evaluate(OPS(OP(breg6)), &result));
	assert_false(evaluate(OPS(OP(lit1), OP(plus)), &result));
	assert_false(evaluate(OPS(OP(lit1), OP(lit0), OP(div)), &result));
	assert_false(evaluate(OPS(AT(0, skip, -3)), &result));
}

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)

#define TRAP_FLAG 0x100
#define PERF_X86_64_REGISTERS 0xff0fff

struct mapping {
	uint64_t start, size, file_off;
	struct binary *binary;
};

static struct {
	struct binaries *binaries;
	struct unwinder *unwinder;
	VEC(struct mapping) mappings;
	uint64_t wanted_return; /* every stack must pass through it */
	size_t steps, good_steps;
} self;

extern void *__libc_stack_end;

static int add_mappings(struct dl_phdr_info *info, size_t size, void *unused)
{
	struct binary_id id = { .path = slice_of(*info->dlpi_name ? info->dlpi_name
								  : "/proc/self/exe") };

	if (info->dlpi_addr == getauxval(AT_SYSINFO_EHDR))
		id = (struct binary_id){ .kind = BINARY_VDSO, .path = SLICE("[vdso]") };
	for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
	     part++)
		if (part->p_type == PT_LOAD && part->p_flags & PF_X)
			vec_push(&self.mappings,
				 (struct mapping){ info->dlpi_addr + part->p_vaddr, part->p_memsz,
						   part->p_offset,
						   binaries_add(self.binaries, &id) });
	return 0;
}

static struct binary *locate(struct unwind_space *space, uint64_t ip, uint64_t *address)
{
	vec_for_each(&self.mappings, map) {
		*address = ip - map->start + map->file_off;
		if (ip - map->start < map->size)
			return map->binary;
	}
	return NULL;
}

static size_t walk(const ucontext_t *context, size_t max_stack, struct unwind_frame *frames)
{
	const greg_t *r = context->uc_mcontext.gregs;
	uint64_t registers[] = { r[REG_RAX], r[REG_RBX], r[REG_RCX], r[REG_RDX], r[REG_RSI],
				 r[REG_RDI], r[REG_RBP], r[REG_RSP], r[REG_RIP], 0,
				 0,	     0,		 r[REG_R8],  r[REG_R9],	 r[REG_R10],
				 r[REG_R11], r[REG_R12], r[REG_R13], r[REG_R14], r[REG_R15] };
	struct slice stack = slice_between((const char *)r[REG_RSP], __libc_stack_end);
	struct unwind_sample sample = { PERF_X86_64_REGISTERS, KEY_OF(registers),
					slice_head(stack, max_stack) };

	return unwinder_walk(self.unwinder, &sample, &(struct unwind_space){ locate }, frames);
}

static void check_stack(const ucontext_t *context)
{
	struct unwind_frame frames[UNWIND_MAX_DEPTH];
	size_t depth = walk(context, SIZE_MAX, frames);
	bool passes = false;

	for (size_t i = 0; i < depth; i++)
		passes |= frames[i].ip == self.wanted_return - 1;
	self.steps++;
	self.good_steps += passes && frames[depth - 1].ip - getauxval(AT_ENTRY) < 64;
}

/* The stack is walked from the interrupted code, and from here through the signal frame. */
static void on_step(int number, siginfo_t *info, void *interrupted)
{
	ucontext_t here;

	check_stack(interrupted);
	getcontext(&here);
	check_stack(&here);
}

static void on_switch(int number, siginfo_t *info, void *interrupted)
{
	((ucontext_t *)interrupted)->uc_mcontext.gregs[REG_EFL] ^= TRAP_FLAG;
}

/* Realigning a stack of variable size takes expressions to describe. */
__attribute__((noinline)) static void realigns(size_t count)
{
	_Alignas(128) volatile char aligned[128];
	wchar_t text[count];
	struct timespec now;

	/* The first call goes through the PLT and, unless linked with -z now, the lazy binder. */
	wmemset(text, L'x', count);
	clock_getres(CLOCK_MONOTONIC, &now);
	aligned[0] = (char)text[now.tv_nsec % count];
	aligned[1] = aligned[0];
}

__attribute__((noinline)) static void step_through_calls(void)
{
	static volatile size_t count = 20;

	self.wanted_return = (uintptr_t)__builtin_return_address(0);
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO },
		  NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_sigaction = on_switch, .sa_flags = SA_SIGINFO },
		  NULL);
	raise(SIGUSR1);
	realigns(count);
	raise(SIGUSR1);
	count++;
}

static void every_instruction_unwinds_to_the_entry_point(void **state)
{
	step_through_calls();
	assert_true(self.steps > 100);
	assert_int_equal(self.good_steps, self.steps);
}

static void a_short_dump_gives_the_first_frames(void **state)
{
	static struct unwind_frame whole[UNWIND_MAX_DEPTH], part[UNWIND_MAX_DEPTH];
	ucontext_t here;

	getcontext(&here);

	size_t depth = walk(&here, SIZE_MAX, whole);

	assert_int_equal(walk(&here, 0, part), 1);
	for (size_t size = 0, found = 0; found < depth; size += 7) {
		found = walk(&here, size, part);
		assert_memory_equal(part, whole, found * sizeof(*part));
	}
}

static int start_self(void **state)
{
	self.binaries = binaries_new(&(struct binary_search){ 0 });
	self.unwinder = unwinder_new();
	return dl_iterate_phdr(add_mappings, NULL);
}

static int end_self(void **state)
{
	vec_fini(&self.mappings);
	unwinder_free(self.unwinder);
	binaries_free(self.binaries);
	return 0;
}

#define STACK_TESTS                                                                               \
	cmocka_unit_test_setup_teardown(every_instruction_unwinds_to_the_entry_point, start_self, \
					end_self),                                                \
		cmocka_unit_test_setup_teardown(a_short_dump_gives_the_first_frames, start_self,  \
						end_self)
#else
#define STACK_TESTS
#endif

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(expressions_are_evaluated),
					    cmocka_unit_test(bad_expressions_fail), STACK_TESTS };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
