/*
 * go_symbols.c - the functions of a stripped Go program.
 *
 * Go's runtime prints its own stack traces, so stripping leaves its table of functions in place.
 * That is a header of offsets, a list of entry addresses in order, a record for each function,
 * their names, and how large their frames are at each address.
 * This reads the layout of Go 1.18 and later (runtime/symtab.go), for 64-bit programs.
 */
#include "base/cursor.h"
#include "symbols/elf_symbols.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1

struct go_header {
	uint32_t magic;
	uint8_t padding[3], pointer_size;
	uint64_t function_count, file_count, text_start;
	uint64_t names, units, files, pc_tables, functions; /* offsets from the header */
};

/* The list ends with the address that follows the last function. */
struct go_entry {
	uint32_t start;	 /* from text_start */
	uint32_t record; /* from the list */
};

struct go_record {
	uint32_t start, name, argument_size, defer_return;
	uint32_t frame_sizes; /* from pc_tables */
};

static bool copy_at(struct slice bytes, uint64_t offset, void *to, size_t size)
{
	if (offset > bytes.len || size > bytes.len - offset)
		return false;
	memcpy(to, bytes.ptr + offset, size);
	return true;
}

struct go_table {
	struct go_header header;
	struct slice names, pc_tables, list;
};

static bool open_table(const struct elf_file *file, struct go_table *table)
{
	struct go_header *header = &table->header;
	struct elf_section section;

	if (!elf_file_find_section(file, GO_TABLE, &section) &&
	    !elf_file_find_section(file, GO_TABLE_OF_PIE, &section))
		return false;

	struct slice bytes = elf_section_bytes(section.scn);

	if (!copy_at(bytes, 0, header, sizeof(*header)) ||
	    (header->magic != MAGIC_GO_1_18 && header->magic != MAGIC_GO_1_20) ||
	    header->pointer_size != sizeof(uint64_t) || !header->text_start ||
	    header->names > bytes.len || header->pc_tables > bytes.len ||
	    header->functions > bytes.len)
		return false;
	table->names = slice_skip(bytes, header->names);
	table->pc_tables = slice_skip(bytes, header->pc_tables);
	table->list = slice_skip(bytes, header->functions);
	return header->function_count < table->list.len / sizeof(struct go_entry);
}

/* @index is at most the count of functions. */
static struct go_entry entry_at(const struct go_table *table, uint64_t index)
{
	struct go_entry entry;

	memcpy(&entry, table->list.ptr + index * sizeof(entry), sizeof(entry));
	return entry;
}

void go_symbols_add(const struct elf_file *file, struct symtab *tab)
{
	struct go_table table;
	const char *last_nul = open_table(file, &table) ? slice_find_last(table.names, '\0') : NULL;

	for (uint64_t i = 0; last_nul && i < table.header.function_count; i++) {
		struct go_entry entry = entry_at(&table, i);
		uint32_t end = entry_at(&table, i + 1).start;
		struct go_record record;

		if (end > entry.start &&
		    copy_at(table.list, entry.record, &record, sizeof(record)) &&
		    record.name < (size_t)(last_nul - table.names.ptr))
			symtab_add(tab, table.header.text_start + entry.start, end - entry.start,
				   (struct symbol){ .name = table.names.ptr + record.name,
						    .binding = SYMBOL_GLOBAL });
	}
}

/* @steps is pairs of varints: a zigzag change of the value, and for how many bytes it holds. */
static bool value_at(struct slice steps, uint64_t offset, uint32_t *value)
{
	struct cursor cur = cursor_over(steps);

	*value = UINT32_MAX;
	for (;;) {
		uint32_t change = (uint32_t)cursor_varint(&cur);
		uint64_t length = cursor_varint(&cur);

		if (!change || !cursor_ok(&cur))
			return false;
		*value += (change >> 1) ^ -(change & 1);
		if (offset < length)
			return true;
		offset -= length;
	}
}

bool go_frame_size(const struct elf_file *file, uint64_t vaddr, uint32_t *size)
{
	struct go_table table;
	struct go_record record;

	if (!open_table(file, &table))
		return false;

	uint64_t offset = vaddr - table.header.text_start;
	uint64_t low = 0, high = table.header.function_count;

	if (offset < entry_at(&table, low).start || offset >= entry_at(&table, high).start)
		return false;
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;

		*(entry_at(&table, middle).start <= offset ? &low : &high) = middle;
	}
	return copy_at(table.list, entry_at(&table, low).record, &record, sizeof(record)) &&
	       record.frame_sizes && record.frame_sizes < table.pc_tables.len &&
	       value_at(slice_skip(table.pc_tables, record.frame_sizes), offset - record.start,
			size) &&
	       *size < INT32_MAX / 2;
}
