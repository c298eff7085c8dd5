#include "cupti_inject/device_launches.h"

#include <cupti.h>
#include <elf.h>
#include <stdatomic.h>
#include <string.h>

#include "cupti_inject/journal.h"
#include "cupti_inject/work.h"

/* 0 until the program can launch from the GPU. Guarded by the journal's lock. */
static uint64_t unseen_since_ns;

static void give_up_on(const char *what)
{
	journal_lose(0, "kernels",
		     "the program can launch %s from the GPU. CUPTI does not report that work, so "
		     "no later time is counted as idle",
		     what);
	journal_lock();
	if (!unseen_since_ns)
		unseen_since_ns = now_ns();
	journal_unlock();
}

static bool is_within(uint64_t offset, uint64_t length, size_t size)
{
	return offset <= size && length <= size - offset;
}

/* The device runtime's, in its first version and its second. */
static bool names_launch_function(const char *names, size_t size)
{
	static const char first[] = "cudaLaunchDevice", second[] = "cudaCDP2LaunchDevice";

	return memmem(names, size, first, strlen(first)) ||
	       memmem(names, size, second, strlen(second));
}

/* A module is an ELF file. Only its string tables are searched, as its code can be huge. */
static bool has_launch_symbol(const char *image, size_t size)
{
	Elf64_Ehdr file;
	Elf64_Shdr section;

	if (!image || size < sizeof(file) || memcmp(image, ELFMAG, SELFMAG) != 0)
		return false;
	memcpy(&file, image, sizeof(file));
	if (!is_within(file.e_shoff, file.e_shnum * sizeof(section), size))
		return false;
	for (size_t i = 0; i < file.e_shnum; i++) {
		memcpy(&section, image + file.e_shoff + i * sizeof(section), sizeof(section));
		if (section.sh_type == SHT_STRTAB &&
		    is_within(section.sh_offset, section.sh_size, size) &&
		    names_launch_function(image + section.sh_offset, section.sh_size))
			return true;
	}
	return false;
}

void device_launches_check_module(const CUpti_ModuleResourceData *module)
{
	static atomic_bool is_known;

	if (!is_known && has_launch_symbol(module->pCubin, module->cubinSize) &&
	    !atomic_exchange(&is_known, true))
		give_up_on("kernels");
}

void device_launches_check_graph(const CUpti_CallbackData *instantiation)
{
	const cuGraphInstantiateWithFlags_params *with_flags = instantiation->functionParams;
	const cuGraphInstantiateWithParams_params *with_params = instantiation->functionParams;
	static atomic_bool is_known;
	uint64_t flags = 0;

	if (strstr(instantiation->functionName, "WithFlags"))
		flags = with_flags->flags;
	else if (strstr(instantiation->functionName, "WithParams"))
		flags = with_params->instantiateParams->flags;
	if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) &&
	    !atomic_exchange(&is_known, true))
		give_up_on("graphs");
}

void device_launches_report(void)
{
	uint64_t start_ns = unseen_since_ns;

	if (!start_ns)
		return;
	unseen_since_ns = now_ns();
	work_write_unseen(start_ns, unseen_since_ns);
}
