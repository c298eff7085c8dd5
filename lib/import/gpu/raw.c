#include "import/gpu/raw.h"

#include "base/mem.h"
#include "guest/hash.h"

#define ALIGNMENT 8
#define MAGIC SLICE(RAW_MAGIC)

/* After damage, this many known records in a row are taken for the real thing. */
#define RESYNC_RECORDS 4

static const struct {
	uint16_t size;
	bool has_text;
} shapes[] = {
	[RAW_TEXT] = { sizeof(struct raw_text), true },
	[RAW_MODULE] = { sizeof(struct raw_module), false },
	[RAW_FRAME] = { sizeof(struct raw_frame), false },
	[RAW_STACK] = { sizeof(struct raw_stack), false },
	[RAW_FORGET] = { sizeof(struct raw_mark), false },
	[RAW_THREAD] = { sizeof(struct raw_thread), false },
	[RAW_LAUNCH] = { sizeof(struct raw_launch), false },
	[RAW_KERNEL] = { sizeof(struct raw_kernel), false },
	[RAW_MEMCPY] = { sizeof(struct raw_transfer), false },
	[RAW_MEMSET] = { sizeof(struct raw_transfer), false },
	[RAW_RANGE] = { sizeof(struct raw_range), true },
	[RAW_LOST] = { sizeof(struct raw_lost), true },
	[RAW_NOTE] = { sizeof(struct raw_note), true },
	[RAW_END] = { sizeof(struct raw_mark), false },
	[RAW_DEVICE] = { offsetof(struct raw_device, mig_uuid), false },
	[RAW_SHAPE] = { sizeof(struct raw_shape), false },
	[RAW_PACK] = { sizeof(struct raw_pack), false },
	[RAW_CONTINUED] = { sizeof(struct raw_mark), false },
	[RAW_UNSEEN] = { sizeof(struct raw_unseen), false },
};

/* Makes reader->ahead hold @wanted bytes, if the input has them. */
static bool look_ahead(struct raw_reader *reader, size_t wanted)
{
	if (likely(reader->ahead.len >= wanted))
		return true;
	input_consume(reader->in, reader->peeked - reader->ahead.len);
	reader->ahead = input_peek(reader->in, wanted);
	reader->peeked = reader->ahead.len;
	return reader->ahead.len >= wanted;
}

static struct slice take(struct raw_reader *reader, size_t count)
{
	struct slice taken = slice_head(reader->ahead, count);

	reader->ahead = slice_skip(reader->ahead, taken.len);
	return taken;
}

static struct raw_head head_at(const struct raw_reader *reader, size_t offset)
{
	struct raw_head head;

	memcpy(&head, reader->ahead.ptr + offset, sizeof(head));
	return head;
}

static bool is_known(struct raw_head head)
{
	return head.kind < ARRAY_LEN(shapes) && shapes[head.kind].size;
}

/* A later version may add kinds and lengthen records, but a kind will still fit a byte. */
static bool is_possible(struct raw_head head)
{
	return head.kind && head.kind <= UINT8_MAX && head.size % ALIGNMENT == 0 &&
	       head.size >= (is_known(head) ? shapes[head.kind].size : ALIGNMENT);
}

/* The size that this version's writer would have given @record, whose kind is known. */
static size_t exact_size(const struct raw_record *record)
{
	size_t size = shapes[record->kind].size;

	if (record->kind == RAW_DEVICE && record->bytes.len > size)
		return sizeof(struct raw_device);
	if (record->kind == RAW_STACK)
		size += RAW_FIELDS(record, stack).depth * sizeof(uint32_t);
	else if (shapes[record->kind].has_text)
		size += raw_text(slice_skip(record->bytes, size)).len + 1;
	return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static struct slice items_of(const struct raw_record *pack)
{
	return slice_skip(pack->bytes, sizeof(struct raw_pack));
}

static bool is_whole_pack(const struct raw_record *pack)
{
	struct slice items = items_of(pack);

	return RAW_FIELDS(pack, pack).checksum == (uint32_t)XXH3_64bits(items.ptr, items.len);
}

static bool is_usual_at(struct raw_reader *reader, size_t offset)
{
	struct raw_head head = head_at(reader, offset);

	if (!is_known(head) || !is_possible(head) || !look_ahead(reader, offset + head.size))
		return false;

	struct raw_record record = { head.kind, { reader->ahead.ptr + offset, head.size } };

	return record.kind == RAW_PACK ? is_whole_pack(&record) : head.size == exact_size(&record);
}

static bool has_header_at(struct raw_reader *reader, size_t offset)
{
	return look_ahead(reader, offset + MAGIC.len) &&
	       slice_starts_with(slice_skip(reader->ahead, offset), MAGIC);
}

/* Whether @count usual records start at @offset, or fewer do and then the file ends. */
static bool has_records_at(struct raw_reader *reader, size_t offset, unsigned count)
{
	for (; count; count--) {
		if (!look_ahead(reader, offset + sizeof(struct raw_head)))
			return reader->ahead.len == offset;
		if (!is_usual_at(reader, offset))
			return has_header_at(reader, offset);
		offset += head_at(reader, offset).size;
	}
	return true;
}

static void skip_damage(struct raw_reader *reader)
{
	do
		reader->damaged_bytes += take(reader, 1).len;
	while (!has_records_at(reader, 0, RESYNC_RECORDS));
}

enum raw_start raw_read_header(struct raw_reader *reader, struct raw_header *header)
{
	bool is_whole = look_ahead(reader, sizeof(*header));

	if (!reader->ahead.len)
		return RAW_START_NONE;
	if (!slice_starts_with(reader->ahead, slice_head(MAGIC, reader->ahead.len)))
		return RAW_START_FOREIGN;
	if (!is_whole)
		return RAW_START_CUT;
	memcpy(header, take(reader, sizeof(*header)).ptr, sizeof(*header));
	if (header->version > RAW_VERSION)
		return RAW_START_NEWER;
	if (header->size > sizeof(*header) && header->size <= RAW_MAX_RECORD &&
	    look_ahead(reader, header->size - sizeof(*header)))
		take(reader, header->size - sizeof(*header));
	return RAW_START_OK;
}

/* Damage mostly starts inside a record, which is then given away only by what follows it. */
static bool is_intact(struct raw_reader *reader, struct raw_head head)
{
	if (!is_possible(head))
		return false;
	if (head.kind == RAW_PACK)
		return is_usual_at(reader, 0);
	if (!look_ahead(reader, head.size + sizeof(head)))
		return reader->ahead.len >= head.size;
	return is_possible(head_at(reader, head.size)) || has_header_at(reader, head.size) ||
	       slice_starts_with(MAGIC, slice_skip(reader->ahead, head.size));
}

bool raw_read_record(struct raw_reader *reader, struct raw_record *record)
{
	while (look_ahead(reader, sizeof(struct raw_head))) {
		struct raw_head head = head_at(reader, 0);

		if (likely(is_intact(reader, head))) {
			*record = (struct raw_record){ head.kind, take(reader, head.size) };
			return true;
		}
		if (has_header_at(reader, 0))
			return false;
		skip_damage(reader);
	}
	reader->damaged_bytes += take(reader, reader->ahead.len).len;
	return false;
}

struct raw_items raw_items_of(const struct raw_record *pack)
{
	return (struct raw_items){ .rest = cursor_over(items_of(pack)) };
}
