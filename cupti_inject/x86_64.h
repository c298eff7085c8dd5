/* x86_64.h - what this library must know of the processor's ABI. */
#pragma once

#include <elf.h>

#include "guest/guest.h"

/* The relocations that put a function's address into the global offset table. */
#define RELOCATION_OF_CALL R_X86_64_JUMP_SLOT
#define RELOCATION_OF_ADDRESS R_X86_64_GLOB_DAT

/* A C++ method that returns a std::string is told where to put it before it is given `this`. */
typedef void string_method(void *result, const void *object);

/*
 * Has the unwinder call @routine, a static function, as an exception passes the function that this
 * is in. C's own cleanups would need the program's unwinder to be the one that is linked in here.
 * 0x1b is DW_EH_PE_pcrel | DW_EH_PE_sdata4.
 */
#define SET_PERSONALITY(routine) __asm__(".cfi_personality 0x1b, " #routine)
