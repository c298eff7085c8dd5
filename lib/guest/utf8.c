#include "guest/utf8.h"

static uint32_t character_at(struct wide_text text, size_t index)
{
	if (text.width == 1)
		return ((const uint8_t *)text.characters)[index];
	if (text.width == 2)
		return ((const uint16_t *)text.characters)[index];
	return ((const uint32_t *)text.characters)[index];
}

/* How many bytes follow the first. */
static size_t continuation_count(uint32_t character)
{
	/* Python keeps the bytes of a file name that is not UTF-8 as these surrogates (PEP 383). */
	if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff))
		return 0;
	return character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
}

void utf8_encode(struct wide_text text, char *out, size_t size)
{
	static const uint8_t first_bits[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	const char *last = out + size - 1;

	for (size_t i = 0; i < text.length; i++) {
		uint32_t character = character_at(text, i);
		size_t rest = continuation_count(character);

		if (rest >= (size_t)(last - out))
			break;
		*out++ = (char)(first_bits[rest] | character >> 6 * rest);
		while (rest--)
			*out++ = (char)(0x80 | (character >> 6 * rest & 0x3f));
	}
	*out = '\0';
}
