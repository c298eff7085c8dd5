#include "sampler_inject/x86_64.h"

#include <sys/auxv.h>

#define MINIMUM_SIGNAL_STACK 51 /* AT_MINSIGSTKSZ, from Linux 5.14 */
#define FRAME_WITH_AVX512_BYTES 3760
#define AMX_TILE_BYTES 8192
#define MAX_DESCRIPTOR 65535

__asm__(".text\n"
	".globl call_on_stack\n"
	".hidden call_on_stack\n"
	".type call_on_stack, @function\n"
	"call_on_stack:\n"
	"	.cfi_startproc\n"
	"	push %rbp\n"
	"	.cfi_def_cfa_offset 16\n"
	"	.cfi_offset %rbp, -16\n"
	"	mov %rsp, %rbp\n"
	"	.cfi_def_cfa_register %rbp\n"
	"	mov %rdx, %rsp\n"
	"	call *%rsi\n"
	"	leave\n"
	"	.cfi_def_cfa %rsp, 8\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".size call_on_stack, . - call_on_stack\n");

long raw_system_call(long number, const long arguments[6])
{
	register long fourth __asm__("r10") = arguments[3];
	register long fifth __asm__("r8") = arguments[4];
	register long sixth __asm__("r9") = arguments[5];

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth),
			   "r"(fifth), "r"(sixth)
			 : "rcx", "r11", "memory");
	return number;
}

/* The kernel lets a process use the AMX tiles only if all its signal stacks have room for them. */
size_t signal_frame_bytes(void)
{
	KEEP_ERRNO;
	size_t bytes = getauxval(MINIMUM_SIGNAL_STACK) ?: FRAME_WITH_AVX512_BYTES;

	return bytes > AMX_TILE_BYTES ? bytes - AMX_TILE_BYTES : bytes;
}

/* The syscall instruction leaves its return address in rcx. A larger argument is a pointer. */
bool kernel_entry_matches(struct kernel_entry entry, const ucontext_t *context)
{
	const greg_t *registers = context->uc_mcontext.gregs;
	bool is_on_descriptor =
		registers[REG_RCX] == registers[REG_RIP] && entry.first_argument <= MAX_DESCRIPTOR;

	return entry.ip == (uint64_t)registers[REG_RIP] &&
	       entry.sp == (uint64_t)registers[REG_RSP] &&
	       (!is_on_descriptor || entry.first_argument == (uint64_t)registers[REG_RDI]);
}
