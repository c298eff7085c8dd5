#include "guest/modules.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int read_unloads(struct dl_phdr_info *info, size_t size, void *unloads)
{
	(void)size;
	*(uint64_t *)unloads = info->dlpi_subs;
	return true;
}

uint64_t modules_unloads(void)
{
	uint64_t unloads = 0;

	dl_iterate_phdr(read_unloads, &unloads);
	return unloads;
}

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

struct address_search {
	uintptr_t address;
	struct module *module;
};

static int match_address(struct dl_phdr_info *info, size_t size, void *data)
{
	const struct address_search *search = data;
	const ElfW(Phdr) *first = info->dlpi_phdr, *end = first + info->dlpi_phnum;
	struct module module = { .bias = info->dlpi_addr, .name = info->dlpi_name };
	bool holds = false;

	(void)size;
	for (const ElfW(Phdr) *segment = first; segment < end; segment++) {
		uintptr_t start = module.bias + segment->p_vaddr;

		if (segment->p_type != PT_LOAD)
			continue;
		if (!module.end)
			module.start = start;
		module.end = start + segment->p_memsz;
		holds |= search->address - start < segment->p_memsz;
	}
	if (!holds)
		return false;
	for (const ElfW(Phdr) *segment = first; segment < end; segment++)
		if (segment->p_type == PT_NOTE)
			find_build_id(&module, segment);
	*search->module = module;
	return true;
}

bool modules_find(uintptr_t address, struct module *module)
{
	struct address_search search = { address, module };

	return dl_iterate_phdr(match_address, &search);
}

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
	snprintf(search->name, PATH_MAX, "%s", info->dlpi_name);
	return true;
}

bool modules_find_name(const char *part, char name[PATH_MAX])
{
	struct name_search search = { part, name };

	return dl_iterate_phdr(match_name, &search);
}

static bool find_mapped_path(uintptr_t address, char path[PATH_MAX])
{
	FILE *maps = fopen("/proc/self/maps", "rce");
	char *line = NULL;
	size_t capacity = 0;
	bool found = false;

	if (!maps)
		return false;
	while (!found && getline(&line, &capacity, maps) > 0) {
		char *rest, *name = strchr(line, '/');
		uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, NULL, 16);

		found = name && address >= start && address < end;
		if (found)
			snprintf(path, PATH_MAX, "%.*s", (int)strcspn(name, "\n"), name);
	}
	free(line);
	fclose(maps);
	return found;
}

void module_path(const struct module *module, char path[PATH_MAX])
{
	/* A relative name is no use once the program has changed directory: the kernel knows. */
	if (module->name[0] == '/' ? !realpath(module->name, path)
				   : !find_mapped_path(module->start, path))
		snprintf(path, PATH_MAX, "%s", module->name);
}
