#include "recording/tar.h"

#include <inttypes.h>

#include "base/number.h"

#define MAX_OCTAL_SIZE UINT64_C(077777777777)
#define MAX_EXTENSION_SIZE ((size_t)1 << 20)

struct block {
	char name[100], mode[8], uid[8], gid[8], size[12], mtime[12], checksum[8];
	char type;
	char link[100], magic[8], user[32], group[32], major[8], minor[8], prefix[155], padding[12];
};

_Static_assert(sizeof(struct block) == TAR_BLOCK_SIZE, "a header is one block");

#define FIELD(array) ((struct slice){ array, sizeof(array) })
#define TEXT_OF(array) ((struct slice){ array, strnlen(array, sizeof(array)) })
#define POSIX_MAGIC     \
	SLICE("ustar\0" \
	      "00")

void tar_member_fini(struct tar_member *member)
{
	buf_fini(&member->name);
	buf_fini(&member->link);
}

static uint64_t checksum_of(struct block block)
{
	const unsigned char *bytes = (const unsigned char *)&block;
	uint64_t sum = 0;

	memset(block.checksum, ' ', sizeof(block.checksum));
	for (size_t i = 0; i < sizeof(block); i++)
		sum += bytes[i];
	return sum;
}

/* Leaves the field's last byte as the NUL that it is. */
static void put_octal(char *field, size_t size, uint64_t value)
{
	for (size_t i = size - 1; i--; value >>= 3)
		field[i] = (char)('0' + (value & 7));
}

static void add_block(struct buf *to, char type, struct slice name, uint64_t size, int64_t mtime)
{
	struct block block = { .type = type };

	memcpy(block.name, name.ptr, MIN(name.len, sizeof(block.name)));
	memcpy(block.magic, POSIX_MAGIC.ptr, sizeof(block.magic));
	put_octal(block.mode, sizeof(block.mode), type == '5' ? 0700 : 0600);
	put_octal(block.uid, sizeof(block.uid), 0);
	put_octal(block.gid, sizeof(block.gid), 0);
	put_octal(block.size, sizeof(block.size), size);
	put_octal(block.mtime, sizeof(block.mtime), (uint64_t)MAX(mtime, 0));
	put_octal(block.checksum, sizeof(block.checksum), checksum_of(block));
	buf_add(to, (struct slice){ (const char *)&block, sizeof(block) });
}

/* "LENGTH KEY=VALUE\n", where the length counts its own digits. */
static void add_pax_record(struct buf *to, const char *key, struct slice value)
{
	size_t rest = strlen(" =\n") + strlen(key) + value.len, len = rest;
	char digits[NUMBER_MAX_LEN];

	while (len != rest + (size_t)(number_put(digits, len) - digits))
		len++;
	buf_printf(to, "%zu %s=%.*s\n", len, key, SLICE_ARGS(value));
}

void tar_add_header(struct buf *to, const struct tar_member *member)
{
	struct slice name = buf_slice(&member->name);
	bool is_huge = member->size > MAX_OCTAL_SIZE;
	char digits[NUMBER_MAX_LEN];
	SCOPED(buf) pax = { 0 };

	if (name.len > sizeof((struct block){ 0 }.name))
		add_pax_record(&pax, "path", name);
	if (is_huge)
		add_pax_record(&pax, "size",
			       slice_between(digits, number_put(digits, member->size)));
	if (pax.len) {
		add_block(to, 'x', SLICE("PaxHeader"), pax.len, member->mtime);
		while (pax.len % TAR_BLOCK_SIZE)
			buf_add_byte(&pax, '\0');
		buf_add(to, buf_slice(&pax));
	}
	add_block(to, member->kind == TAR_DIRECTORY ? '5' : '0', name, is_huge ? 0 : member->size,
		  member->mtime);
}

/* Octal, or with the top bit set GNU's base 256. */
static uint64_t number_of(struct slice field)
{
	const unsigned char *bytes = (const unsigned char *)field.ptr;
	uint64_t value = 0;
	size_t at = 0;

	if (bytes[0] & 0x80) {
		for (at = 1; at < field.len; at++)
			value = value << 8 | bytes[at];
		return value;
	}
	while (at < field.len && bytes[at] == ' ')
		at++;
	for (; at < field.len && bytes[at] >= '0' && bytes[at] <= '7'; at++)
		value = value << 3 | (uint64_t)(bytes[at] - '0');
	return value;
}

static void set_text(struct buf *to, struct slice text)
{
	to->len = 0;
	buf_add(to, slice_head(text, strnlen(text.ptr, text.len)));
}

static bool take_pax_records(struct tar_member *member, struct slice records)
{
	while (records.len) {
		struct slice rest = records, word, key;
		uint64_t len;

		if (!slice_split(&rest, ' ', &word) || !number_parse(word, &len) ||
		    len > records.len || len < word.len + strlen(" \n"))
			return false;

		struct slice value = slice_skip(slice_head(records, len - 1), word.len + 1);

		records = slice_skip(records, len);
		if (!slice_split(&value, '=', &key) || !value.ptr)
			return false;
		if (slice_equal(key, SLICE("path")))
			set_text(&member->name, value);
		else if (slice_equal(key, SLICE("linkpath")))
			set_text(&member->link, value);
		else if (slice_equal(key, SLICE("size")) && !number_parse(value, &member->size))
			return false;
	}
	return true;
}

/* A header that describes the member after it. */
static enum tar_state read_extension(struct input *in, const struct block *block,
				     struct tar_member *member)
{
	uint64_t size = number_of(FIELD(block->size));

	if (size > MAX_EXTENSION_SIZE)
		return TAR_DAMAGED;

	size_t padded = size + tar_padding(size);
	struct slice bytes = input_peek(in, padded);

	if (bytes.len < padded)
		return TAR_CUT;
	input_consume(in, padded);
	bytes.len = size;
	if (block->type == 'L' || block->type == 'K')
		set_text(block->type == 'L' ? &member->name : &member->link, bytes);
	return block->type != 'x' || take_pax_records(member, bytes) ? TAR_MEMBER : TAR_DAMAGED;
}

static enum tar_kind kind_of(char type)
{
	if (type == '0' || type == '\0')
		return TAR_FILE;
	if (type == '1')
		return TAR_HARD_LINK;
	return type == '5' ? TAR_DIRECTORY : TAR_OTHER;
}

/* Fills in whatever no extension has given. */
static void take_block(struct tar_member *member, const struct block *block)
{
	member->kind = kind_of(block->type);
	member->mtime = (int64_t)number_of(FIELD(block->mtime));
	if (!member->size)
		member->size = number_of(FIELD(block->size));
	if (!member->link.len)
		buf_add(&member->link, TEXT_OF(block->link));
	if (member->name.len)
		return;
	if (block->prefix[0] && slice_equal(FIELD(block->magic), POSIX_MAGIC))
		buf_printf(&member->name, "%.*s/", SLICE_ARGS(TEXT_OF(block->prefix)));
	buf_add(&member->name, TEXT_OF(block->name));
}

enum tar_state tar_read_header(struct input *in, struct tar_member *member)
{
	static const struct block zeros;
	enum tar_state state = TAR_MEMBER;

	member->name.len = member->link.len = member->size = 0;
	while (state == TAR_MEMBER) {
		struct slice bytes = input_peek(in, TAR_BLOCK_SIZE);
		struct block block;

		if (bytes.len < TAR_BLOCK_SIZE)
			return TAR_CUT;
		memcpy(&block, bytes.ptr, sizeof(block));
		input_consume(in, sizeof(block));
		if (!memcmp(&block, &zeros, sizeof(block)))
			return TAR_END;
		if (number_of(FIELD(block.checksum)) != checksum_of(block))
			return TAR_DAMAGED;
		if (!slice_find(SLICE("xgLK"), block.type)) {
			take_block(member, &block);
			break;
		}
		state = read_extension(in, &block, member);
	}
	return state;
}
