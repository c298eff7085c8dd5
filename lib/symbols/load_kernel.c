/* load_kernel.c - the kernel, its modules and its vdso. */
#include <link.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "symbols/debuginfod.h"
#include "symbols/kallsyms.h"
#include "symbols/private.h"

#define PROC_KALLSYMS "/proc/kallsyms"
#define MODULE_ALIGNMENT 4096

/* For what was recorded without a build id. A killed recording has no release either. */
static bool is_running_kernel(const struct binary_search *search)
{
	struct utsname running;

	if (search->is_foreign || uname(&running))
		return false;
	if (search->kernel_release && *search->kernel_release)
		return !strcmp(search->kernel_release, running.release);
	return !search->recording_end_ns ||
	       search->recording_end_ns >
		       clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME);
}

static bool is_running(struct binary *binary, const struct build_id *running)
{
	if (!build_id_is_known(&binary->build_id) || !build_id_is_known(running))
		return is_running_kernel(&binary->set->search) ||
		       binary_blame(binary,
				    "it was recorded on another kernel than the running one");
	return build_id_matches(running, &binary->build_id) ||
	       binary_blame(binary, "its build id is %s, and the running one's is %s",
			    binary->build_id.hex, running->hex);
}

struct slice module_name(const struct binary *binary)
{
	struct slice name = slice_basename(slice_of(binary->path));
	const char *suffix = slice_search(name, SLICE(".ko"));

	if (binary->kind != BINARY_MODULE)
		return SLICE("");
	if (slice_strip_prefix(&name, SLICE("[")) && slice_strip_suffix(&name, SLICE("]")))
		return name;
	return suffix ? slice_between(name.ptr, suffix) : name;
}

/*
 * Each boot loads the kernel at a random address. A table of another boot is moved to the recorded
 * address only if its build id shows it to be the same kernel.
 */
static bool place_kernel(struct binary *binary, bool is_same_build)
{
	uint64_t anchor;

	if (!binary->address || !*binary->anchor)
		return true;
	if (!symtab_find_name(&binary->symbols, slice_of(binary->anchor), &anchor) ||
	    (anchor != binary->address && !is_same_build))
		return false;
	vec_for_each(&binary->symbols.ranges.list, range)
		range->start += binary->address - anchor;
	return true;
}

/* A module starts on a page, with its code: if that is the recorded page, it has not moved. */
static bool is_module_in_place(const struct binary *binary)
{
	return binary->symbols.ranges.list.items[0].start - binary->address < MODULE_ALIGNMENT;
}

/* Takes over @source, which may be NULL. */
static bool try_kallsyms(struct binary *binary, struct input *source, bool is_same_build)
{
	AUTO(input) *in = source;

	if (!in)
		return false;
	kallsyms_read(in, module_name(binary), &binary->symbols);
	ranges_sort(&binary->symbols.ranges);
	if (!binary->symbols.symbols.len)
		return binary_blame(binary, "%s has no addresses for it; see kernel.kptr_restrict",
				    input_name(in));
	if (binary->kind == BINARY_KERNEL ? !place_kernel(binary, is_same_build)
					  : !is_module_in_place(binary)) {
		symtab_fini(&binary->symbols);
		return binary_blame(binary, "%s is of another boot or another kernel",
				    input_name(in));
	}
	symtab_finish(&binary->symbols);
	free(TAKE(binary->problem));
	return true;
}

/* What the user named, or what was saved with the recording. */
static bool try_given_kallsyms(struct binary *binary)
{
	const struct binary_search *search = &binary->set->search;

	if (search->kallsyms) {
		struct input *in = search_open_input(search->kallsyms);

		if (!in)
			binary_blame(binary, "%s: %m", search->kallsyms);
		if (try_kallsyms(binary, in, false))
			return true;
	}
	if (!search->saved_dir)
		return false;

	AUTO_FREE char *own = saved_path(search->saved_dir, binary, "kallsyms");
	AUTO_FREE char *whole = xasprintf("%s/kallsyms", search->saved_dir);

	return try_kallsyms(binary, search_open_input(own), false) ||
	       try_kallsyms(binary, search_open_input(whole), false);
}

static bool try_cached_kallsyms(struct binary *binary)
{
	SCOPED(cache_paths) list;

	cache_paths_init(&list, &binary->set->search, &binary->build_id, "kallsyms");
	for (size_t i = 0; i < list.len; i++)
		if (try_kallsyms(binary, search_open_input(list.paths[i]), true))
			return true;
	return false;
}

/* Printing /proc/kallsyms is slow, so the modules share one copy of their part of it. */
static struct input *open_module_kallsyms(struct binaries *set)
{
	pthread_mutex_lock(&set->kallsyms_lock);

	AUTO(input) *in = set->has_module_lines ? NULL : search_open_input(PROC_KALLSYMS);

	if (in)
		kallsyms_copy_modules(in, &set->module_lines);
	set->has_module_lines = true;
	pthread_mutex_unlock(&set->kallsyms_lock);
	return input_from_memory(buf_slice(&set->module_lines), PROC_KALLSYMS);
}

static bool try_running_kallsyms(struct binary *binary, const char *notes_path)
{
	struct build_id running = build_id_from_notes_file(notes_path);

	if (!is_running(binary, &running))
		return false;

	struct input *in = binary->kind == BINARY_MODULE ? open_module_kallsyms(binary->set)
							 : search_open_input(PROC_KALLSYMS);

	if (!in)
		return binary_blame(binary, PROC_KALLSYMS ": %m");
	return try_kallsyms(binary, in, build_id_matches(&running, &binary->build_id));
}

/* Takes over @file, which may be NULL. */
static bool try_vmlinux(struct binary *binary, struct elf_file *file, bool is_saved)
{
	uint64_t anchor;

	if (!elf_file_has_section(file, ".symtab")) {
		elf_file_free(file);
		return false;
	}
	binary->image = file;
	load_image(binary, is_saved);
	if (!binary->address || !*binary->anchor)
		return true;
	if (symtab_find_name(&binary->symbols, slice_of(binary->anchor), &anchor)) {
		binary->bias = binary->address - anchor;
	} else {
		symtab_fini(&binary->symbols);
		binary_blame(binary, "its vmlinux has no symbol %s", binary->anchor);
	}
	return true;
}

static bool try_installed_vmlinux(struct binary *binary)
{
	static const struct {
		const char *before, *after;
	} places[] = {
		{ "/boot/vmlinux-", "" },
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/lib/modules/", "/build/vmlinux" },
	};
	const struct binary_search *search = &binary->set->search;
	const struct build_id *id = &binary->build_id;

	for (size_t i = 0; search->kernel_release && i < ARRAY_LEN(places); i++) {
		struct elf_file *file =
			search_try(id, "%s%s%s%s", search->symfs ?: "", places[i].before,
				   search->kernel_release, places[i].after);

		if (try_vmlinux(binary, file, false))
			return true;
	}
	return try_vmlinux(binary, search_debug_dir(search, id), false) ||
	       try_vmlinux(binary, search_caches(search, id, "elf"), false);
}

/* The cached kallsyms comes before the live one, which the kernel takes far longer to print. */
void load_kernel(struct binary *binary)
{
	const struct build_id *id = &binary->build_id;

	if (try_given_kallsyms(binary) ||
	    try_vmlinux(binary, search_saved(binary, "elf", id), true) ||
	    try_installed_vmlinux(binary) || try_cached_kallsyms(binary) ||
	    try_running_kallsyms(binary, "/sys/kernel/notes"))
		return;
	try_vmlinux(binary, debuginfod_fetch(DEBUGINFOD_DEBUG_INFO, id), false);
}

void load_module(struct binary *binary)
{
	struct slice name = module_name(binary);
	AUTO_FREE char *notes =
		xasprintf("/sys/module/%.*s/notes/.note.gnu.build-id", SLICE_ARGS(name));

	for (char *dash; (dash = memchr(notes + strlen("/sys/module/"), '-', name.len));)
		*dash = '_';
	if (try_given_kallsyms(binary) || try_running_kallsyms(binary, notes))
		return;
	binary->bias = binary->address;
	load_elf(binary);
}

/* Every process of one kernel and word size has the same vdso, so this one's will do. */
static struct elf_file *copy_own_vdso(void)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	SCOPED(buf) bytes = { 0 };

	if (!header)
		return NULL;
	buf_add(&bytes,
		(struct slice){ (const char *)header,
				header->e_shoff + (size_t)header->e_shnum * header->e_shentsize });
	return elf_file_from_memory(&bytes);
}

static struct elf_file *find_running_vdso(struct binary *binary)
{
	AUTO(elf_file) *own = copy_own_vdso();

	if (!own || strcmp(binary->path, "[vdso]")) {
		binary_blame(binary, "it is not in perf's build-id cache");
		return NULL;
	}
	return is_running(binary, &own->build_id) ? TAKE(own) : NULL;
}

void load_vdso(struct binary *binary)
{
	const struct build_id *id = &binary->build_id;
	struct elf_file *saved = search_saved(binary, "elf", id);

	binary->image = saved ?: find_running_vdso(binary) ?: search_caches(&binary->set->search, id, "vdso") ?:
			debuginfod_fetch(DEBUGINFOD_DEBUG_INFO, id);
	if (binary->image)
		load_image(binary, saved != NULL);
}
