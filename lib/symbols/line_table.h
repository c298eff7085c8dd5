/*
 * line_table.h - the source lines of one compilation unit, from DWARF 2 to 5.
 *
 * libdw can read these, but it keeps every row with every field: for CPython that was a third of
 * the time that inline frames took, and half of their memory. This keeps one range for each change
 * of line.
 */
#pragma once

#include "base/arena.h"
#include "symbols/ranges.h"

struct line_sections {
	struct slice line, line_str, str; /* .debug_line and the rest */
};

struct line_position {
	uint32_t file, line;
};

struct line_file {
	const char *directory, *name; /* borrowed from the sections; either may be NULL */
	const char *path;	      /* once it has been asked for */
};

struct line_files {
	VEC(struct line_file) list;
};

struct line_table {
	struct ranges code; /* of indexes into @positions */
	VEC(struct line_position) positions;
	struct line_files files;
	const char *build_dir;
};

/* Reads the table at @offset in .debug_line, as far as it is sound. @build_dir may be NULL. */
void line_table_init(struct line_table *table, const struct line_sections *sections,
		     uint64_t offset, const char *build_dir);
void line_table_fini(struct line_table *table);

/* Line 0 if there is none. */
struct line_position line_table_find(const struct line_table *table, uint64_t vaddr);

/* The path of file number @file, kept in @arena; or NULL. */
const char *line_table_path(struct line_table *table, uint64_t file, struct arena *arena);
