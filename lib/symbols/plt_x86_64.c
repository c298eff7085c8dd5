/* plt_x86_64.c - decodes the PLT stubs that the linkers write for x86-64. */
#include "base/cursor.h"
#include "symbols/elf_symbols.h"

bool plt_decode_x86_64(struct slice code, uint64_t vaddr, uint64_t *slot)
{
	struct slice rest = code;

	slice_strip_prefix(&rest, SLICE("\xf3\x0f\x1e\xfa")); /* endbr64 */
	if (rest.len >= 6 && slice_starts_with(rest, SLICE("\x41\xbb")))
		rest = slice_skip(rest, 6);		   /* mold's mov $INDEX, %r11d */
	slice_strip_prefix(&rest, SLICE("\xf2"));	   /* bnd */
	if (!slice_strip_prefix(&rest, SLICE("\xff\x25"))) /* jmp *OFFSET(%rip) */
		return false;

	struct cursor cur = cursor_over(rest);
	int64_t offset = (int32_t)cursor_u32(&cur);

	*slot = vaddr + (uint64_t)(cur.at - code.ptr + offset);
	return cursor_ok(&cur);
}
