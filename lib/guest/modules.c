#include "guest/modules.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#include "guest/guard.h"
#include "guest/hash.h"
#include "guest/system.h"
#include "guest/text.h"

static size_t align_up(size_t size, size_t alignment)
{
	return (size + alignment - 1) / alignment * alignment;
}

static void find_build_id(struct module *module, const ElfW(Phdr) * segment)
{
	const uint8_t *notes = (const uint8_t *)(module->bias + segment->p_vaddr);
	size_t alignment = segment->p_align == 8 ? 8 : 4;
	ElfW(Nhdr) note;

	for (size_t at = 0; at + sizeof(note) <= segment->p_memsz;) {
		size_t name_at = at + sizeof(note), value_at;

		memcpy(&note, notes + at, sizeof(note));
		value_at = align_up(name_at + note.n_namesz, alignment);
		if (value_at + note.n_descsz > segment->p_memsz)
			return;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    memcmp(notes + name_at, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0) {
			module->build_id = notes + value_at;
			module->build_id_size = note.n_descsz;
		}
		at = align_up(value_at + note.n_descsz, alignment);
	}
}

/* The linkers put a library's headers at the start of its first segment. */
static const ElfW(Phdr) * segments_of(const struct link_map *map, uintptr_t start, size_t *count)
{
	const ElfW(Ehdr) *header = (const void *)start;

	if (!map->l_name[0]) {
		*count = getauxval(AT_PHNUM);
		return (const void *)getauxval(AT_PHDR);
	}
	*count = 0;
	if (!guard_is_readable(start & -GUARD_PAGE_BYTES) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_phoff >= GUARD_PAGE_BYTES ||
	    header->e_phnum > (GUARD_PAGE_BYTES - header->e_phoff) / sizeof(ElfW(Phdr)))
		return NULL;
	*count = header->e_phnum;
	return (const void *)(start + header->e_phoff);
}

/* Sets the extent and the unwind index, and says whether a segment holds @address. */
static bool read_segments(struct module *module, const ElfW(Phdr) * segments, size_t count,
			  uintptr_t address)
{
	bool holds = false;

	for (const ElfW(Phdr) *segment = segments; segment < segments + count; segment++) {
		uintptr_t start = module->bias + segment->p_vaddr;

		if (segment->p_type == PT_GNU_EH_FRAME)
			module->unwind_index = (const void *)start;
		if (segment->p_type != PT_LOAD)
			continue;
		if (!module->end)
			module->start = start;
		module->end = start + segment->p_memsz;
		holds |= address - start < segment->p_memsz;
	}
	return holds;
}

static bool describe(const struct link_map *map, uintptr_t start, uintptr_t address,
		     struct module *module)
{
	size_t count;
	const ElfW(Phdr) *segments = segments_of(map, start, &count);

	*module = (struct module){ .bias = map->l_addr, .name = map->l_name };
	if (!segments || !read_segments(module, segments, count, address))
		return false;
	for (const ElfW(Phdr) *segment = segments; segment < segments + count; segment++)
		if (segment->p_type == PT_NOTE)
			find_build_id(module, segment);
	return true;
}

uint64_t module_stamp(const struct module *module)
{
	uint64_t stamp;

	if (module->build_id_size < sizeof(stamp))
		return XXH3_64bits(module->name, strlen(module->name));
	memcpy(&stamp, module->build_id, sizeof(stamp));
	return stamp;
}

#if __GLIBC_PREREQ(2, 35)

bool modules_find(uintptr_t address, struct module *module)
{
	struct dl_find_object found;

	return _dl_find_object((void *)address, &found) == 0 &&
	       describe(found.dlfo_link_map, (uintptr_t)found.dlfo_map_start, address, module);
}

bool modules_still_have(uintptr_t address, const struct module *module, uint64_t stamp)
{
	struct dl_find_object found;
	struct module now = *module;

	if (_dl_find_object((void *)address, &found) != 0 ||
	    found.dlfo_eh_frame != module->unwind_index ||
	    found.dlfo_link_map->l_addr != module->bias)
		return false;
	now.name = found.dlfo_link_map->l_name;
	return module_stamp(&now) == stamp;
}

#else

#define MAX_MODULES 65536

static bool can_read(const void *object, size_t size)
{
	return guard_is_readable((uintptr_t)object & -GUARD_PAGE_BYTES) &&
	       guard_is_readable(((uintptr_t)object + size - 1) & -GUARD_PAGE_BYTES);
}

/*
 * Without _dl_find_object(), this follows the list that the loader keeps for debuggers, from which
 * another thread may be removing an entry. A library is loaded at its bias, so only the program and
 * the library that starts nearest below @address can hold it.
 */
bool modules_find(uintptr_t address, struct module *module)
{
	const struct link_map *map = _r_debug.r_map, *nearest = map;

	if (describe(map, 0, address, module))
		return true;
	for (size_t i = 0; i < MAX_MODULES && (map = map->l_next) && can_read(map, sizeof(*map));
	     i++)
		if (map->l_addr <= address && (!nearest->l_prev || map->l_addr > nearest->l_addr))
			nearest = map;
	return can_read(nearest->l_name, 1) && describe(nearest, nearest->l_addr, address, module);
}

/* While the same build is mapped at the same place, the list need not be searched. */
bool modules_still_have(uintptr_t address, const struct module *module, uint64_t stamp)
{
	struct module now;

	if (module->build_id_size >= sizeof(stamp))
		return can_read(module->build_id, sizeof(stamp)) && module_stamp(module) == stamp;
	return modules_find(address, &now) && now.start == module->start &&
	       now.unwind_index == module->unwind_index && module_stamp(&now) == stamp;
}

#endif

struct name_search {
	const char *part;
	char *name;
};

static int match_name(struct dl_phdr_info *info, size_t size, void *data)
{
	const struct name_search *search = data;

	(void)size;
	if (!strstr(info->dlpi_name, search->part))
		return false;
	search->name[0] = '\0';
	text_append(search->name, PATH_MAX, info->dlpi_name);
	return true;
}

bool modules_find_name(const char *part, char name[PATH_MAX])
{
	struct name_search search = { part, name };

	return dl_iterate_phdr(match_name, &search);
}

/* Reads /proc/self/maps a byte at a time, in lines of "START-END ... /PATH". */
struct maps_scan {
	uintptr_t address, bounds[2];
	size_t field, length;
	char *path;
};

/* True at the end of the line that maps the address. */
static bool scan_byte(struct maps_scan *scan, char byte)
{
	if (byte == '\n') {
		if (scan->address >= scan->bounds[0] && scan->address < scan->bounds[1])
			return true;
		*scan = (struct maps_scan){ .address = scan->address, .path = scan->path };
	} else if (scan->field < 2 && (byte == '-' || byte == ' ')) {
		scan->field++;
	} else if (scan->field < 2) {
		scan->bounds[scan->field] = scan->bounds[scan->field] * 16 +
					    (uintptr_t)(byte >= 'a' ? byte - 'a' + 10 : byte - '0');
	} else if ((scan->length || byte == '/') && scan->length < PATH_MAX - 1) {
		scan->path[scan->length++] = byte;
	}
	return false;
}

static bool find_mapped_path(uintptr_t address, char path[PATH_MAX])
{
	struct maps_scan scan = { .address = address, .path = path };
	int fd = system_open("/proc/self/maps", O_RDONLY);
	bool found = false;
	char bytes[1024];

	if (fd < 0)
		return false;
	for (ssize_t count; !found && (count = system_read(fd, bytes, sizeof(bytes))) > 0;)
		for (ssize_t i = 0; !found && i < count; i++)
			found = scan_byte(&scan, bytes[i]);
	system_close(fd);
	path[scan.length] = '\0';
	return found && scan.length;
}

/* As realpath(), which allocates. */
static bool resolve_links(const char *name, char path[PATH_MAX])
{
	char link[32] = "/proc/self/fd/";
	int fd = system_open(name, O_PATH);
	ssize_t length;

	if (fd < 0)
		return false;
	text_append_number(link, sizeof(link), (uint64_t)fd);
	length = syscall(SYS_readlinkat, AT_FDCWD, link, path, PATH_MAX - 1);
	system_close(fd);
	if (length > 0)
		path[length] = '\0';
	return length > 0;
}

void module_path(const struct module *module, char path[PATH_MAX])
{
	/* A relative name is no use once the program has changed directory: the kernel knows. */
	if (module->name[0] == '/' ? resolve_links(module->name, path)
				   : find_mapped_path(module->start, path))
		return;
	path[0] = '\0';
	text_append(path, PATH_MAX, module->name);
}
