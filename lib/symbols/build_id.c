#include "symbols/build_id.h"

#include <elf.h>

#include "base/cursor.h"
#include "base/file.h"

static bool is_zeros(const char *hex)
{
	return hex[strspn(hex, "0")] == '\0';
}

struct build_id build_id_from_bytes(struct slice bytes)
{
	static const char digits[] = "0123456789abcdef";
	struct build_id id = { 0 };

	for (size_t i = 0; i < MIN(bytes.len, BUILD_ID_MAX); i++) {
		id.hex[2 * i] = digits[(uint8_t)bytes.ptr[i] >> 4];
		id.hex[2 * i + 1] = digits[bytes.ptr[i] & 15];
	}
	return is_zeros(id.hex) ? (struct build_id){ 0 } : id;
}

static struct slice take_note_field(struct cursor *cur, uint32_t size)
{
	return slice_head(cursor_bytes(cur, ((uint64_t)size + 3) / 4 * 4), size);
}

struct build_id build_id_from_notes_file(const char *path)
{
	SCOPED(buf) notes = { 0 };

	if (!file_read(path, &notes))
		return (struct build_id){ 0 };
	for (struct cursor cur = cursor_over(buf_slice(&notes)); cursor_left(&cur);) {
		uint32_t owner_size = cursor_u32(&cur);
		uint32_t value_size = cursor_u32(&cur);
		uint32_t type = cursor_u32(&cur);
		struct slice owner = take_note_field(&cur, owner_size);
		struct slice value = take_note_field(&cur, value_size);

		if (type == NT_GNU_BUILD_ID && slice_equal(owner, SLICE("GNU\0")))
			return build_id_from_bytes(value);
	}
	return (struct build_id){ 0 };
}

bool build_id_matches(const struct build_id *a, const struct build_id *b)
{
	size_t shared = MIN(strlen(a->hex), strlen(b->hex));

	return shared && !memcmp(a->hex, b->hex, shared) && is_zeros(a->hex + shared) &&
	       is_zeros(b->hex + shared);
}

struct build_id build_id_unpadded(const struct build_id *id)
{
	struct build_id bare = *id;
	size_t len = strlen(id->hex);

	for (size_t digits = 16; digits < len; digits *= 2)
		if (is_zeros(id->hex + digits))
			memset(bare.hex + digits, 0, len - digits);
	return bare;
}
