#include "cupti_inject/interpose.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cupti_inject/x86_64.h"

#define MAX_HOOKS 32

struct redirection {
	struct hook *hooks;
	size_t count;
	/* With one of these, only the modules that have it in their name, or hold it, are changed.
	 */
	const char *caller;
	uintptr_t address;
	uintptr_t originals[MAX_HOOKS];
	ElfW(Sym) * symbols[MAX_HOOKS];
};

static bool segment_holds(const struct dl_phdr_info *module, const ElfW(Phdr) * segment,
			  uintptr_t address)
{
	return address - (module->dlpi_addr + segment->p_vaddr) < segment->p_memsz;
}

/* As the loader left the page of @address, or -1 if that is not in @module. */
static int protection_of(const struct dl_phdr_info *module, uintptr_t address)
{
	uintptr_t page_mask = (uintptr_t)getpagesize() - 1;
	int protection = -1;

	for (size_t i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];

		/* The loader leaves the last page of this writable, unless it fills that. */
		if (segment->p_type == PT_GNU_RELRO && segment_holds(module, segment, address) &&
		    segment_holds(module, segment, address | page_mask))
			return PROT_READ;
		if (segment->p_type == PT_LOAD && segment_holds(module, segment, address))
			protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
				     (segment->p_flags & PF_X ? PROT_EXEC : 0);
	}
	return protection;
}

/* Other threads may be reading the word, or running code on its page. */
static bool overwrite(const struct dl_phdr_info *module, uintptr_t *word, uintptr_t value)
{
	size_t page_size = (size_t)getpagesize();
	void *page = (void *)((uintptr_t)word & ~(page_size - 1));
	int protection = protection_of(module, (uintptr_t)word);

	if (protection < 0 || mprotect(page, page_size, protection | PROT_WRITE) != 0)
		return false;
	__atomic_store_n(word, value, __ATOMIC_RELEASE);
	mprotect(page, page_size, protection);
	return true;
}

static uintptr_t dynamic_value(const struct dl_phdr_info *module, ElfW(Sxword) tag)
{
	for (size_t i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Dyn) *entry =
			(const void *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);

		for (; module->dlpi_phdr[i].p_type == PT_DYNAMIC && entry->d_tag; entry++)
			if (entry->d_tag == tag)
				return entry->d_un.d_val;
	}
	return 0;
}

/* glibc has already added the module's address, except in the vDSO. */
static const void *dynamic_pointer(const struct dl_phdr_info *module, ElfW(Sxword) tag)
{
	uintptr_t value = dynamic_value(module, tag);

	return (const void *)(value && value < module->dlpi_addr ? value + module->dlpi_addr
								 : value);
}

/* A slot that is bound to another copy of the function is left alone. */
static void redirect_slots(struct redirection *redirection, const struct dl_phdr_info *module,
			   const ElfW(Rela) * relocations, size_t first, size_t bytes)
{
	const ElfW(Sym) *symbols = dynamic_pointer(module, DT_SYMTAB);
	const char *names = dynamic_pointer(module, DT_STRTAB);

	for (size_t at = first; relocations && at < bytes / sizeof(*relocations); at++) {
		const ElfW(Rela) *relocation = &relocations[at];
		uintptr_t *slot = (uintptr_t *)(module->dlpi_addr + relocation->r_offset);
		const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
		uint64_t type = ELF64_R_TYPE(relocation->r_info);
		bool may_be_unbound;

		if (type != RELOCATION_OF_CALL && type != RELOCATION_OF_ADDRESS)
			continue;
		may_be_unbound = type == RELOCATION_OF_CALL && protection_of(module, *slot) >= 0;
		for (size_t i = 0; i < redirection->count; i++) {
			struct hook *hook = &redirection->hooks[i];

			if (redirection->originals[i] &&
			    (may_be_unbound || *slot == redirection->originals[i]) &&
			    strcmp(names + symbol->st_name, hook->name) == 0)
				hook->slots +=
					overwrite(module, slot, (uintptr_t)hook->replacement);
		}
	}
}

static int redirect_module(struct dl_phdr_info *module, size_t size, void *data)
{
	struct redirection *redirection = data;

	(void)size;
	if ((redirection->caller && !strstr(module->dlpi_name, redirection->caller)) ||
	    (redirection->address && protection_of(module, redirection->address) < 0))
		return 0;
	redirect_slots(redirection, module, dynamic_pointer(module, DT_JMPREL), 0,
		       dynamic_value(module, DT_PLTRELSZ));
	redirect_slots(redirection, module, dynamic_pointer(module, DT_RELA),
		       dynamic_value(module, DT_RELACOUNT), dynamic_value(module, DT_RELASZ));
	for (size_t i = 0; i < redirection->count; i++)
		if (redirection->symbols[i])
			overwrite(module, &redirection->symbols[i]->st_value,
				  (uintptr_t)redirection->hooks[i].replacement - module->dlpi_addr);
	return 0;
}

void interpose(void *library, struct hook *hooks, size_t count)
{
	struct redirection redirection = { .hooks = hooks,
					   .count = count < MAX_HOOKS ? count : MAX_HOOKS };

	for (size_t i = 0; i < redirection.count; i++) {
		void *original = dlsym(library, hooks[i].name);
		Dl_info unused;

		if (hooks[i].original)
			*hooks[i].original = original;
		redirection.originals[i] = (uintptr_t)original;
		if (original)
			dladdr1(original, &unused, (void **)&redirection.symbols[i],
				RTLD_DL_SYMENT);
	}
	dl_iterate_phdr(redirect_module, &redirection);
}

static void redirect_global(struct redirection redirection)
{
	redirection.count = 1;
	redirection.originals[0] = (uintptr_t)dlsym(RTLD_DEFAULT, redirection.hooks->name);
	dl_iterate_phdr(redirect_module, &redirection);
}

void interpose_for(const char *caller, struct hook *hook)
{
	redirect_global((struct redirection){ .hooks = hook, .caller = caller });
}

void interpose_at(const void *address, struct hook *hook)
{
	redirect_global((struct redirection){ .hooks = hook, .address = (uintptr_t)address });
}
