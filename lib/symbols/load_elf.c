/* load_elf.c - a program or a library, with its separate debug information. */
#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "symbols/debuginfod.h"
#include "symbols/elf_symbols.h"
#include "symbols/private.h"

static bool has_crc(const struct elf_file *file, uint32_t crc)
{
	size_t size;
	const char *bytes = elf_rawfile(file->elf, &size);

	return bytes && crc32_z(0, (const uint8_t *)bytes, size) == crc;
}

/* @file may be NULL. */
static bool adds_to_image(const struct binary *binary, const struct elf_file *file)
{
	return elf_file_has_section(file, ".debug_info") ||
	       (elf_file_has_section(file, ".symtab") &&
		!elf_file_has_section(binary->image, ".symtab"));
}

/* With its last slash. */
static int directory_len(const char *path)
{
	return (int)(slice_basename(slice_of(path)).ptr - path);
}

/* GDB's places. The checksum is needed only where there is no build id to compare. */
static struct elf_file *follow_debuglink(const struct binary *binary, const char *root)
{
	static const struct {
		const char *above, *below;
	} places[] = { { "", "" }, { "", ".debug/" }, { "/usr/lib/debug", "" } };
	const struct build_id *id = &binary->image->build_id;
	int dir_len = directory_len(binary->path);
	GElf_Word crc;
	const char *name = dwelf_elf_gnu_debuglink(binary->image->elf, &crc);

	for (size_t i = 0; name && i < ARRAY_LEN(places); i++) {
		AUTO(elf_file) *file =
			search_try(build_id_is_known(id) ? id : NULL, "%s%s/%.*s%s%s", root,
				   places[i].above, dir_len, binary->path, places[i].below, name);

		/* The link may have the binary's own name, and so lead back to it. */
		if (adds_to_image(binary, file) && (build_id_is_known(id) || has_crc(file, crc)))
			return TAKE(file);
	}
	return NULL;
}

static struct elf_file *find_debug_under(const struct binary *binary, const char *root)
{
	const struct build_id *id = &binary->image->build_id;

	if (!root)
		return NULL;
	return follow_debuglink(binary, root) ?:
	       search_try(id, "%s/usr/lib/debug/%s.debug", root, binary->path) ?:
	       search_try(id, "%s/usr/lib/debug/%s", root, binary->path);
}

/* The cache's "elf" may be the unstripped build that the user added with `perf buildid-cache`. */
static struct elf_file *find_debug(const struct binary *binary)
{
	const struct binary_search *search = &binary->set->search;
	const struct build_id *id = &binary->image->build_id;
	struct elf_file *file = search_debug_dir(search, id) ?:
				find_debug_under(binary, search->symfs) ?:
				find_debug_under(binary, "") ?: search_caches(search, id, "debug");

	if (file)
		return file;

	AUTO(elf_file) *cached = search_caches(search, id, "elf");

	if (adds_to_image(binary, cached))
		return TAKE(cached);
	return debuginfod_fetch(DEBUGINFOD_DEBUG_INFO, id);
}

static struct elf_file *find_shared(const struct binary *binary, const char *path,
				    const struct build_id *id)
{
	const struct binary_search *search = &binary->set->search;
	int dir_len = directory_len(binary->path);

	return search_saved(binary, "shared", id) ?: search_debug_dir(search, id) ?:
	       search_try(id, "%s/%s", search->symfs ?: "", path) ?:
	       search_try(id, "%s/%.*s%s", search->symfs ?: "", dir_len, binary->path, path) ?:
	       debuginfod_fetch(DEBUGINFOD_DEBUG_INFO, id);
}

static void load_debug_info(struct binary *binary)
{
	bool is_separate = elf_file_has_section(binary->debug, ".debug_info");
	struct elf_file *file = is_separate ? binary->debug : binary->image;
	struct build_id id;

	/* A module's DWARF means nothing until it is relocated. */
	if (file->header.e_type == ET_REL || !elf_file_has_section(file, ".debug_info"))
		return;
	binary->debug_info = debug_info_new(file);

	const char *path =
		binary->debug_info ? debug_info_shared_path(binary->debug_info, &id) : NULL;

	if (!path)
		return;
	binary->shared = find_shared(binary, path, &id);
	/* Left alone, libdw would open whatever has that path, without a look at its build id. */
	if (!binary->shared || !debug_info_set_shared(binary->debug_info, binary->shared))
		debug_info_free(TAKE(binary->debug_info));
}

static void add_table(struct binary *binary, const struct elf_file *file, const char *name)
{
	if (file && !elf_symbols_add(file, name, &binary->symbols))
		binary_blame(binary, "its %s section is damaged", name);
}

/* .symtab repeats all of .dynsym, unless most of it was stripped. */
static bool has_full_symtab(const struct elf_file *file)
{
	struct elf_section symtab, dynsym;

	return elf_file_find_section(file, ".symtab", &symtab) &&
	       elf_file_find_section(file, ".dynsym", &dynsym) &&
	       symtab.header.sh_size >= dynsym.header.sh_size;
}

static void load_symbols(struct binary *binary)
{
	struct elf_section section;

	add_table(binary, binary->debug, ".symtab");
	if (!binary->symbols.symbols.len) {
		add_table(binary, binary->image, ".symtab");
		if (!binary->symbols.symbols.len &&
		    elf_file_find_section(binary->image, ".gnu_debugdata", &section)) {
			binary->mini = elf_file_from_xz(elf_section_bytes(section.scn));
			add_table(binary, binary->mini, ".symtab");
		}
		if (!binary->symbols.symbols.len)
			go_symbols_add(binary->image, &binary->symbols);
		if (binary->problem || !has_full_symtab(binary->image))
			add_table(binary, binary->image, ".dynsym");
	}
	symtab_finish(&binary->symbols);
	plt_add_symbols(binary->image, &binary->symbols, &binary->stubs);
	symtab_finish(&binary->stubs);
}

void load_image(struct binary *binary, bool is_saved)
{
	const struct binary_search *search = &binary->set->search;
	bool is_enough = elf_file_has_section(binary->image, ".symtab") &&
			 (!search->inlines || elf_file_has_section(binary->image, ".debug_info"));

	free(TAKE(binary->problem));
	if (!is_enough)
		binary->debug = search_saved(binary, "debug", &binary->image->build_id);
	/* A pack gives the same stacks on every machine, whatever is installed there. */
	if (!is_enough && !binary->debug && !(is_saved && search->is_foreign))
		binary->debug = find_debug(binary);
	load_symbols(binary);
	if (search->inlines)
		load_debug_info(binary);
}

void load_elf(struct binary *binary)
{
	const struct binary_search *search = &binary->set->search;
	const struct build_id *id = &binary->build_id;

	if (binary->is_replaced)
		return;

	struct elf_file *saved = search_saved(binary, "elf", id);

	binary->image = saved ?: search_recorded_path(binary) ?: search_caches(search, id, "elf") ?:
			debuginfod_fetch(DEBUGINFOD_EXECUTABLE, id) ?: search_debug_dir(search, id) ?:
			debuginfod_fetch(DEBUGINFOD_DEBUG_INFO, id);
	if (binary->image)
		load_image(binary, saved != NULL);
}
