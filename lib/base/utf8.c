#include "base/utf8.h"

size_t utf8_decode(struct slice text, uint32_t *code)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text.ptr;

	if (!text.len)
		return 0;
	*code = bytes[0];
	if (bytes[0] < 0x80)
		return 1;

	size_t len = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;

	if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || len > text.len)
		return 0;
	*code &= 0x7fU >> len;
	for (size_t i = 1; i < len; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3f);
	}

	bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;

	return *code < smallest[len] || *code > 0x10ffff || is_surrogate ? 0 : len;
}
