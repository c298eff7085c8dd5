/* The format is in DWARF 5, section 6.2. */
#include "symbols/line_table.h"

#include <dwarf.h>

#include "base/buf.h"
#include "base/cursor.h"

#define DWARF64_MARK UINT32_MAX

struct header {
	const struct line_sections *sections;
	bool is_dwarf64;
	uint16_t version;
	uint8_t instruction_size;
	int8_t line_base;
	uint8_t line_range, opcode_base;
	struct slice operand_counts; /* of the standard opcodes, from 1 */
};

static uint64_t take_offset(struct cursor *cur, const struct header *header)
{
	return header->is_dwarf64 ? cursor_u64(cur) : cursor_u32(cur);
}

static int64_t take_signed(struct cursor *cur)
{
	const char *start = cur->at;
	uint64_t value = cursor_varint(cur);
	size_t bits = 7 * (size_t)(cur->at - start);

	if (cursor_ok(cur) && bits < 64 && value >> (bits - 1))
		value |= UINT64_MAX << bits;
	return (int64_t)value;
}

static const char *string_at(struct slice section, uint64_t offset)
{
	if (offset >= section.len || !slice_find(slice_skip(section, offset), '\0'))
		return NULL;
	return section.ptr + offset;
}

struct field {
	const char *text;
	uint64_t number;
};

static struct field take_field(struct cursor *cur, const struct header *header, uint64_t form)
{
	struct field field = { 0 };

	/* clang-format off */
	switch (form) {
	case DW_FORM_string:    field.text = cursor_string(cur).ptr; break;
	case DW_FORM_strp:      field.text = string_at(header->sections->str, take_offset(cur, header)); break;
	case DW_FORM_line_strp: field.text = string_at(header->sections->line_str, take_offset(cur, header)); break;
	case DW_FORM_udata:     field.number = cursor_varint(cur); break;
	case DW_FORM_data1:     field.number = cursor_u8(cur); break;
	case DW_FORM_data2:     field.number = cursor_u16(cur); break;
	case DW_FORM_data4:     field.number = cursor_u32(cur); break;
	case DW_FORM_data8:     field.number = cursor_u64(cur); break;
	case DW_FORM_data16:    cursor_bytes(cur, 16); break;
	case DW_FORM_block:     cursor_bytes(cur, cursor_varint(cur)); break;
	default:                cursor_fail(cur); break;
	}
	/* clang-format on */
	return field;
}

static const char *directory_name(const struct line_files *directories, uint64_t number)
{
	return number < directories->list.len ? directories->list.items[number].name : NULL;
}

/* From version 5, a list says what its entries hold. */
static void read_described_list(struct cursor *cur, const struct header *header,
				const struct line_files *directories, struct line_files *to)
{
	unsigned field_count = cursor_u8(cur);
	struct cursor layout = *cur;

	for (unsigned i = 0; i < 2 * field_count; i++)
		cursor_varint(cur);
	for (uint64_t left = cursor_varint(cur); left && field_count && cursor_ok(cur); left--) {
		struct cursor fields = layout;
		struct line_file file = { 0 };

		for (unsigned i = 0; i < field_count; i++) {
			uint64_t meaning = cursor_varint(&fields);
			struct field field = take_field(cur, header, cursor_varint(&fields));

			if (meaning == DW_LNCT_path)
				file.name = field.text;
			else if (meaning == DW_LNCT_directory_index && directories && field.number)
				file.directory = directory_name(directories, field.number);
		}
		vec_push(&to->list, file);
	}
}

/* Before that, a list counts from 1 and ends with an empty name. */
static void read_plain_list(struct cursor *cur, const struct line_files *directories,
			    struct line_files *to)
{
	vec_push(&to->list, (struct line_file){ 0 });
	for (struct slice name; (name = cursor_string(cur)).len;) {
		struct line_file file = { .name = name.ptr };

		if (directories) {
			file.directory = directory_name(directories, cursor_varint(cur));
			cursor_varint(cur); /* time */
			cursor_varint(cur); /* size */
		}
		vec_push(&to->list, file);
	}
}

static void read_files(struct cursor *cur, const struct header *header, struct line_files *files)
{
	struct line_files directories = { 0 };

	if (header->version >= 5) {
		read_described_list(cur, header, NULL, &directories);
		read_described_list(cur, header, &directories, files);
	} else {
		read_plain_list(cur, NULL, &directories);
		read_plain_list(cur, &directories, files);
	}
	vec_fini(&directories.list);
}

/* Leaves @cur over the line program. */
static bool read_header(struct cursor *cur, struct header *header, struct line_files *files)
{
	uint32_t size = cursor_u32(cur);

	header->is_dwarf64 = size == DWARF64_MARK;
	*cur = cursor_over(cursor_bytes(cur, header->is_dwarf64 ? cursor_u64(cur) : size));
	header->version = cursor_u16(cur);
	if (header->version >= 5)
		cursor_u16(cur); /* the sizes of addresses and segments */

	struct cursor fields = cursor_over(cursor_bytes(cur, take_offset(cur, header)));

	header->instruction_size = cursor_u8(&fields);
	cursor_bytes(&fields, header->version >= 4 ? 2 : 1); /* about VLIW, and breakpoints */
	header->line_base = (int8_t)cursor_u8(&fields);
	header->line_range = cursor_u8(&fields);
	header->opcode_base = cursor_u8(&fields);
	header->operand_counts = cursor_bytes(&fields, header->opcode_base - UINT64_C(1));
	read_files(&fields, header, files);
	return cursor_ok(&fields) && header->version >= 2 && header->version <= 5 &&
	       header->line_range;
}

/* The state machine's registers, and the run of rows on one line that is not yet in the table. */
struct program {
	uint64_t address;
	struct line_position position;
	bool is_discarded; /* the linker dropped this code, and left it at address 0 or 1 */
	bool has_run;
	uint64_t run_start;
	struct line_position run;
};

#define PROGRAM_START ((struct program){ .position = { 1, 1 } })

static void end_run(struct program *program, struct line_table *table)
{
	if (!program->has_run || program->is_discarded || program->address <= program->run_start)
		return;
	ranges_add(&table->code, program->run_start, program->address - program->run_start,
		   table->positions.len);
	vec_push(&table->positions, program->run);
}

static void add_row(struct program *program, struct line_table *table)
{
	if (program->has_run && program->run.line == program->position.line &&
	    program->run.file == program->position.file)
		return;
	end_run(program, table);
	program->has_run = true;
	program->run_start = program->address;
	program->run = program->position;
}

static void run_extended(struct cursor *cur, struct program *program, struct line_table *table)
{
	struct cursor operands = cursor_over(cursor_bytes(cur, cursor_varint(cur)));
	uint8_t opcode = cursor_u8(&operands);

	if (opcode == DW_LNE_end_sequence) {
		end_run(program, table);
		*program = PROGRAM_START;
	} else if (opcode == DW_LNE_set_address) {
		program->address =
			cursor_left(&operands) == 4 ? cursor_u32(&operands) : cursor_u64(&operands);
		program->is_discarded = program->address <= 1 || program->address == UINT64_MAX;
	}
}

static void run_standard(struct cursor *cur, uint8_t opcode, const struct header *header,
			 struct program *program)
{
	switch (opcode) {
	case DW_LNS_advance_pc:
		program->address += cursor_varint(cur) * header->instruction_size;
		break;
	case DW_LNS_const_add_pc:
		program->address += (255u - header->opcode_base) / header->line_range *
				    header->instruction_size;
		break;
	case DW_LNS_fixed_advance_pc:
		program->address += cursor_u16(cur);
		break;
	case DW_LNS_advance_line:
		program->position.line += (uint32_t)take_signed(cur);
		break;
	case DW_LNS_set_file:
		program->position.file = (uint32_t)cursor_varint(cur);
		break;
	default:
		for (uint8_t left = (uint8_t)header->operand_counts.ptr[opcode - 1]; left; left--)
			cursor_varint(cur);
	}
}

static void run_program(struct cursor *cur, const struct header *header, struct line_table *table)
{
	struct program program = PROGRAM_START;

	while (cursor_left(cur)) {
		uint8_t opcode = cursor_u8(cur);

		if (opcode >= header->opcode_base) {
			unsigned step = (unsigned)(opcode - header->opcode_base);

			program.address +=
				(uint64_t)(step / header->line_range) * header->instruction_size;
			program.position.line +=
				(uint32_t)header->line_base + step % header->line_range;
			add_row(&program, table);
		} else if (opcode == DW_LNS_copy) {
			add_row(&program, table);
		} else if (opcode) {
			run_standard(cur, opcode, header, &program);
		} else {
			run_extended(cur, &program, table);
		}
	}
}

void line_table_init(struct line_table *table, const struct line_sections *sections,
		     uint64_t offset, const char *build_dir)
{
	struct cursor cur = cursor_over(sections->line);
	struct header header = { .sections = sections };

	*table = (struct line_table){ .build_dir = build_dir };
	cursor_bytes(&cur, offset);
	if (read_header(&cur, &header, &table->files))
		run_program(&cur, &header, table);
	ranges_finish(&table->code);
}

void line_table_fini(struct line_table *table)
{
	ranges_fini(&table->code);
	vec_fini(&table->positions);
	vec_fini(&table->files.list);
}

struct line_position line_table_find(const struct line_table *table, uint64_t vaddr)
{
	const struct address_range *range = ranges_find(&table->code, vaddr);

	return range ? table->positions.items[range->item] : (struct line_position){ 0 };
}

static void join_path(struct buf *path, const char *part)
{
	if (!part || !*part)
		return;
	if (*part == '/')
		path->len = 0;
	else if (path->len)
		buf_add_byte(path, '/');
	buf_add(path, slice_of(part));
}

const char *line_table_path(struct line_table *table, uint64_t file, struct arena *arena)
{
	if (file >= table->files.list.len)
		return NULL;

	struct line_file *entry = &table->files.list.items[file];

	if (entry->name && !entry->path) {
		SCOPED(buf) path = { 0 };

		join_path(&path, table->build_dir);
		join_path(&path, entry->directory);
		join_path(&path, entry->name);
		entry->path = arena_copy(arena, buf_slice(&path)).ptr;
	}
	return entry->path;
}
