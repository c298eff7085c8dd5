#include "guest/guard.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* More than any name or line table: such a size was itself read from a wrong address. */
#define MAX_BYTES (64 * MIB)

void guard_reset(struct guard *guard)
{
	guard->has_refused = false;
	if (++guard->walk < GUARD_PAGE_BYTES)
		return;
	memset(guard->pages, 0, sizeof(guard->pages));
	guard->walk = 1;
}

/*
 * rt_sigprocmask() copies the set before it looks at the operation, so with none that is valid it
 * only reports on the address. It takes a tenth of process_vm_readv()'s time, and no sandbox
 * forbids it.
 */
bool guard_is_readable(uintptr_t page)
{
	KEEP_ERRNO;

	return syscall(SYS_rt_sigprocmask, -1, page, NULL, (_NSIG - 1) / 8) < 0 && errno == EINVAL;
}

bool guard_probe(struct guard *guard, uintptr_t address, size_t size)
{
	bool is_allowed = size <= MAX_BYTES && address + size >= address;

	for (uintptr_t page = address & -GUARD_PAGE_BYTES; is_allowed && page < address + size;
	     page += GUARD_PAGE_BYTES) {
		uintptr_t *slot = guard_slot(guard, page);

		is_allowed = *slot == page + guard->walk || guard_is_readable(page);
		if (is_allowed)
			*slot = page + guard->walk;
	}
	guard->has_refused |= !is_allowed;
	return is_allowed;
}
