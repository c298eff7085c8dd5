/* On other processors, libgcc's unwinder takes the stack. It needs microseconds, and may lock. */
#include "guest/trace.h"

#ifndef __x86_64__

#include <link.h>
#include <unwind.h>

struct walk {
	struct trace *trace;
	uintptr_t frame; /* the frames at and below this address are left out */
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data)
{
	struct walk *walk = data;
	struct trace *trace = walk->trace;
	int is_exact;
	uintptr_t ip = _Unwind_GetIPInfo(context, &is_exact);
	uintptr_t sp = _Unwind_GetCFA(context); /* libgcc gives the CFA of the frame before */

	if (trace->depth)
		trace->cfas[trace->depth - 1] = sp;
	else if (sp > walk->frame)
		trace->first_sp = sp;
	else
		return _URC_NO_REASON;
	trace->truncated = ip != 0;
	if (!ip || trace->depth == MAX_NATIVE_DEPTH)
		return _URC_END_OF_STACK;
	trace->ips[trace->depth] = ip + (is_exact != 0);
	trace->cfas[trace->depth++] = sp;
	return _URC_NO_REASON;
}

static int read_unloads(struct dl_phdr_info *info, size_t size, void *unloads)
{
	(void)size;
	*(uint64_t *)unloads = info->dlpi_subs;
	return true;
}

void trace_assume_loaded(uintptr_t address)
{
	(void)address;
}

/* libgcc does not tell what it read, so every footprint is empty. */
bool trace_may_repeat(const struct trace *trace, const void *frame,
		      const struct footprint *footprint)
{
	(void)trace, (void)frame, (void)footprint;
	return false;
}

void trace_take_above(struct trace *trace, const void *frame)
{
	struct walk walk = { trace, (uintptr_t)frame };

	dl_iterate_phdr(read_unloads, &trace->unloads);
	trace->depth = 0;
	_Unwind_Backtrace(add_frame, &walk);
}

#endif
