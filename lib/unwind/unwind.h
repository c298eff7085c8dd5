/*
 * unwind.h - call chains from the registers and stack bytes that perf saves on x86-64.
 *
 * It starts from the sampled registers. For the function that they are in, the binary's call frame
 * information says where the caller's registers were saved; these are read from the copy of the
 * stack, and so on outwards. Code without such rules is taken to keep a frame pointer.
 *
 * An unwinder caches the rule for each address that it has seen. It is for one thread; several
 * may share the same binaries.
 */
#pragma once

#include "symbols/binary.h"

#define UNWIND_MAX_DEPTH 1024

/* A sample's user state, as it lies in perf.data: 64-bit ABI only, and at any alignment. */
struct unwind_sample {
	uint64_t register_mask; /* the event's sample_regs_user */
	struct slice registers; /* eight bytes for each bit of the mask */
	struct slice stack;	/* the dyn_size bytes from the stack pointer up */
};

/* The sampled process's memory. Embed it, and recover the rest with CONTAINER_OF(). */
struct unwind_space {
	/*
	 * The binary whose code is mapped at @ip, or NULL if none is. *@address becomes @ip as
	 * that kind of binary counts addresses.
	 */
	struct binary *(*locate)(struct unwind_space *space, uint64_t ip, uint64_t *address);
};

struct unwind_frame {
	/* A return address has had 1 taken off, as perf prints it, so is_return must stay false. */
	uint64_t ip;
	struct binary *binary; /* what locate() gave for @ip */
	uint64_t address;
};

struct unwinder;

struct unwinder *unwinder_new(void);
void unwinder_free(struct unwinder *unwinder);
DEFINE_AUTO(unwinder)

/*
 * Fills @frames, leaf first, and returns how many there are. It stops at the outermost frame, or
 * where the saved stack or the rules run out.
 */
size_t unwinder_walk(struct unwinder *unwinder, const struct unwind_sample *sample,
		     struct unwind_space *space, struct unwind_frame frames[UNWIND_MAX_DEPTH]);

/* Whether the last walk ended in a function that has no caller. */
bool unwinder_reached_root(const struct unwinder *unwinder);
