#include "collect/wait/target.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/bisect.h"
#include "base/number.h"
#include "supervise/process.h"
#include "symbols/elf_symbols.h"

#define VDSO "[vdso]"
#define DELETED " (deleted)"

static void free_file(struct code_file *file)
{
	dwarf_cfi_end(file->eh_frame);
	dwarf_end(file->debug_frame);
	elf_end(file->debug_elf);
	elf_file_free(file->elf);
	map_fini(&file->sites);
	free(file);
}

void code_files_fini(struct code_files *files)
{
	vec_for_each(&files->list, file) {
		while (*file) {
			struct code_file *older = *file;

			*file = older->newer;
			free_file(older);
		}
	}
	vec_fini(&files->list);
	intern_fini(&files->keys);
	arena_fini(&files->arena);
}

struct slice code_file_bytes(const struct code_file *file, uint64_t file_off)
{
	struct slice all = { 0 };

	if (file->elf)
		all.ptr = elf_rawfile(file->elf->elf, &all.len);
	return all.ptr && file_off < all.len ? slice_skip(all, file_off) : SLICE("");
}

Dwarf_Frame *code_file_row(const struct code_file *file, uint64_t vaddr)
{
	Dwarf_Frame *row;

	if (!dwarf_cfi_addrframe(file->eh_frame, vaddr, &row) ||
	    !dwarf_cfi_addrframe(dwarf_getcfi(file->debug_frame), vaddr, &row))
		return row;
	return NULL;
}

void target_fini(struct target *target)
{
	vec_fini(&target->mappings);
	map_fini(&target->java.methods);
}

size_t target_read_some(const struct target *target, uint64_t address, void *to, size_t size)
{
	ssize_t got = process_vm_readv(target->tid, &(struct iovec){ to, size }, 1,
				       &(struct iovec){ (void *)(uintptr_t)address, size }, 1, 0);

	return got > 0 ? (size_t)got : 0;
}

uint64_t target_word(const struct target *target, uint64_t address)
{
	uint64_t word;

	return target_read(target, address, &word, sizeof(word)) ? word : 0;
}

static struct code_file *add_file(struct code_files *files, struct slice key, struct slice path)
{
	struct code_file **file = vec_at(&files->list, intern_add(&files->keys, key));

	if (!*file) {
		*file = xcalloc(1, sizeof(**file));
		(*file)->dso = catalog_add_dso(files->cat, path, SLICE(""));
	}
	return *file;
}

/* @identity is "DEVICE INODE   PATH". Generated code goes by the name that perf gives it. */
static struct code_file *add_mapped_file(struct target *target, struct slice identity)
{
	const char *path = slice_find(identity, '/');

	if (slice_ends_with(identity, SLICE(VDSO)))
		return add_file(target->files, SLICE(VDSO), SLICE(VDSO));
	if (path && !slice_search(identity, SLICE(" /memfd:")) &&
	    !slice_search(identity, SLICE(" /dev/zero")))
		return add_file(target->files, identity, slice_between(path, slice_end(identity)));

	AUTO_FREE char *map = xasprintf("/tmp/perf-%d.map", target->pid);
	struct code_file *file = add_file(target->files, slice_of(map), slice_of(map));

	file->is_generated = true;
	return file;
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE   PATH" */
static void add_mapping(struct target *target, struct slice line)
{
	struct slice start, end, permissions, offset;
	struct code_mapping mapping = { 0 };

	if (slice_ends_with(line, SLICE("[vsyscall]")) || !slice_split(&line, '-', &start) ||
	    !slice_split(&line, ' ', &end) || !slice_split(&line, ' ', &permissions) ||
	    !slice_find(permissions, 'x') || !slice_split(&line, ' ', &offset) || !line.ptr ||
	    !number_parse_hex(start, &mapping.start) || !number_parse_hex(end, &mapping.end) ||
	    !number_parse_hex(offset, &mapping.file_off))
		return;
	mapping.file = add_mapped_file(target, line);
	if (mapping.file->is_generated)
		mapping.file_off = mapping.start;
	vec_push(&target->mappings, mapping);
}

/* The process chooses what is at @path, so nothing is opened until it is known to be a file. */
static int open_regular(const char *path)
{
	AUTO_CLOSE int place = open(path, O_PATH | O_CLOEXEC);
	struct stat status;

	if (place < 0 || fstat(place, &status) || !S_ISREG(status.st_mode))
		return -1;

	AUTO_FREE char *again = xasprintf("/proc/self/fd/%d", place);

	return open(again, O_RDONLY | O_CLOEXEC);
}

static struct elf_file *copy_elf(const struct target *target, const struct code_mapping *mapping)
{
	SCOPED(buf) bytes = { 0 };
	size_t size = mapping->end - mapping->start;

	bytes.len = target_read_some(target, mapping->start, buf_reserve(&bytes, size), size);
	return elf_file_from_memory(&bytes);
}

/* A program that was replaced while it ran, as an upgrade does to a server, is still its "exe". */
static int open_deleted(const struct target *target, const struct code_mapping *mapping,
			struct slice path)
{
	AUTO_FREE char *exe = xasprintf("/proc/%d/exe", target->tid);
	AUTO_FREE char *mapped =
		xasprintf("/proc/%d/map_files/%lx-%lx", target->tid, mapping->start, mapping->end);
	char name[PATH_MAX];
	ssize_t len = readlink(exe, name, sizeof(name));

	return open_regular(
		len > 0 && slice_equal(path, (struct slice){ name, (size_t)len }) ? exe : mapped);
}

static int open_mapped(const struct target *target, const struct code_mapping *mapping,
		       struct slice path)
{
	if (slice_ends_with(path, SLICE(DELETED)))
		return open_deleted(target, mapping, path);

	AUTO_FREE char *inner = xasprintf("/proc/%d/root%s", target->tid, path.ptr);
	int fd = open_regular(inner);

	/* Under chroot, maps has the path from our own root. */
	return fd >= 0 ? fd : open_regular(path.ptr);
}

/* Before 3.11 no variable holds the version, so it is told from functions that each added. */
static void note_python_symbol(struct python_symbols *python, const char *name, const GElf_Sym *sym,
			       uint64_t *version_vaddr)
{
	if (!strcmp(name, "_PyRuntime")) {
		python->runtime = sym->st_value;
		python->runtime_size = sym->st_size;
	} else if (!strcmp(name, "_PyEval_EvalFrameDefault")) {
		python->eval = sym->st_value;
		python->eval_size = sym->st_size;
	} else if (!strcmp(name, "PyCode_Type")) {
		python->code_type = sym->st_value;
	} else if (!strcmp(name, "Py_Version")) {
		*version_vaddr = sym->st_value;
	} else if (!strcmp(name, "Py_NewRef")) {
		python->minor = 10;
	} else if (!strcmp(name, "PyFrame_GetBack")) {
		python->minor = MAX(python->minor, 9);
	}
}

static void read_python_symbols(struct code_file *file)
{
	struct python_symbols python = { 0 };
	struct elf_section section;
	struct elf_symbols symbols;
	uint64_t version_vaddr = 0;
	GElf_Sym sym;

	/* Any program may embed CPython, so its path says nothing. */
	if (!elf_file_find_section(file->elf, ".dynsym", &section) ||
	    !elf_symbols_init(&symbols, file->elf, section.scn) ||
	    !slice_search(symbols.names, SLICE("PyEval_EvalFrameDefault")))
		return;
	for (size_t i = 0; i < section.header.sh_size / sizeof(Elf64_Sym); i++) {
		const char *name = elf_symbols_get(&symbols, i, &sym);

		if (name && sym.st_shndx != SHN_UNDEF)
			note_python_symbol(&python, name, &sym, &version_vaddr);
	}
	vec_for_each(&file->elf->segments, segment) {
		uint64_t within = version_vaddr - segment->vaddr;
		struct slice version = code_file_bytes(file, segment->file_off + within);

		/* It is 0x030cRRRR for 3.12. */
		if (version_vaddr && within < segment->size && version.len > 2)
			python.minor = (uint8_t)version.ptr[2];
	}
	if (python.runtime && python.code_type && python.eval)
		file->python = python;
}

/*
 * Go has its rules in .debug_frame alone. libdw would inflate all the other DWARF sections with it,
 * for seconds in a large program, so it gets a private view of the file in which they are empty.
 */
static void open_debug_frame(struct code_file *file, int fd)
{
	struct elf_file view = { .elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL) };

	file->debug_elf = view.elf;
	if (!view.elf)
		return;
	for (struct elf_section section = { 0 }; elf_file_next_section(&view, &section);) {
		if (!strstr(section.name, "debug_") || !strcmp(section.name, ".debug_frame"))
			continue;
		section.header.sh_type = SHT_NOBITS;
		gelf_update_shdr(section.scn, &section.header);
	}
	file->debug_frame = dwarf_begin_elf(view.elf, DWARF_C_READ, NULL);
	elf_cntl(view.elf, ELF_C_FDDONE);
}

static void open_file(const struct target *target, const struct code_mapping *mapping)
{
	struct catalog *cat = target->files->cat;
	struct code_file *file = mapping->file;
	struct slice path = catalog_name(cat, catalog_dso(cat, file->dso)->path);
	bool is_vdso = slice_equal(path, SLICE(VDSO));
	AUTO_CLOSE int fd = is_vdso ? -1 : open_mapped(target, mapping, path);
	AUTO(elf_file) *elf = is_vdso  ? copy_elf(target, mapping)
			      : fd < 0 ? NULL
				       : elf_file_from_fd(fd);

	file->is_open = true;
	if (!elf || elf->header.e_machine != EM_X86_64)
		return;
	slice_strip_suffix(&path, SLICE(DELETED));
	file->dso = catalog_add_dso(cat, path, slice_of(elf->build_id.hex));
	file->elf = TAKE(elf);
	file->eh_frame = dwarf_getcfi_elf(file->elf->elf);
	if (fd >= 0 && elf_file_has_section(file->elf, ".debug_frame"))
		open_debug_frame(file, fd);
	read_python_symbols(file);
}

/*
 * `cp` over a program keeps its inode. The old mapping of it then has other bytes, or none, and
 * reading those would raise SIGBUS.
 */
static void open_current(const struct target *target, struct code_mapping *mapping)
{
	const struct catalog *cat = target->files->cat;
	struct stat status = { 0 };

	while (mapping->file->newer)
		mapping->file = mapping->file->newer;

	struct code_file *file = mapping->file;
	AUTO_FREE char *path = xasprintf("/proc/%d/root%s", target->tid,
					 catalog_name(cat, catalog_dso(cat, file->dso)->path).ptr);

	if (!stat(path, &status) && file->is_open &&
	    memcmp(&status.st_mtim, &file->changed, sizeof(file->changed))) {
		mapping->file = file->newer = xcalloc(1, sizeof(*file));
		mapping->file->dso = file->dso;
	}
	if (!mapping->file->is_open) {
		mapping->file->changed = status.st_mtim;
		open_file(target, mapping);
	}
}

bool code_mapping_bias(const struct code_mapping *mapping, uint64_t *bias)
{
	/* Its first page may start in another segment of the file. */
	uint64_t last_page = mapping->end - (uint64_t)getpagesize(), vaddr;

	if (!mapping->file->elf ||
	    !elf_file_vaddr(mapping->file->elf, last_page - mapping->start + mapping->file_off,
			    &vaddr))
		return false;
	*bias = last_page - vaddr;
	return true;
}

static void use_mapping(struct target *target, struct code_mapping *mapping)
{
	if (mapping->is_checked || mapping->file->is_generated)
		return;
	mapping->is_checked = true;
	open_current(target, mapping);
	if (!target->python && mapping->file->python.minor &&
	    code_mapping_bias(mapping, &target->python_bias))
		target->python = mapping->file;
}

void target_update(struct target *target)
{
	const struct catalog *cat = target->files->cat;
	SCOPED(buf) maps = { 0 };

	if (target->is_current)
		return;
	target->is_current = process_read(target->tid, "maps", &maps);
	target->mappings.len = 0;
	target->python = NULL;
	for (struct slice rest = buf_slice(&maps), line; slice_split(&rest, '\n', &line);)
		add_mapping(target, line);
	vec_for_each(&target->mappings, mapping) {
		struct slice path = catalog_name(cat, catalog_dso(cat, mapping->file->dso)->path);

		if (slice_search(slice_basename(path), SLICE("python3")))
			use_mapping(target, mapping);
	}
}

const struct code_mapping *target_find(struct target *target, uint64_t ip)
{
	target_update(target);

	size_t after = vec_bisect(&target->mappings, mapping, mapping->start <= ip);

	if (!after || ip >= target->mappings.items[after - 1].end)
		return NULL;
	use_mapping(target, &target->mappings.items[after - 1]);
	return &target->mappings.items[after - 1];
}
