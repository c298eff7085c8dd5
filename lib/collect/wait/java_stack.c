#include "collect/wait/java_stack.h"

#include "base/clock.h"
#include "symbols/elf_symbols.h"

#define SAMPLER_NAME "libperfpipe_sampler.so"

/* A class can be unloaded, and its memory used for another. */
#define NAMES_LAST_NS (250 * NS_PER_MS)

static uint64_t layout_vaddr(const struct elf_file *elf)
{
	struct elf_section section;
	struct elf_symbols symbols;
	GElf_Sym sym;

	if (!elf_file_find_section(elf, ".dynsym", &section) ||
	    !elf_symbols_init(&symbols, elf, section.scn))
		return 0;
	for (size_t i = 0; i < section.header.sh_size / sizeof(Elf64_Sym); i++)
		if (!strcmp(elf_symbols_get(&symbols, i, &sym) ?: "", HOTSPOT_LAYOUT_SYMBOL))
			return sym.st_size == sizeof(struct hotspot_layout) ? sym.st_value : 0;
	return 0;
}

/* Or 0. */
static uint64_t layout_address(struct target *target)
{
	const struct catalog *cat = target->files->cat;

	vec_for_each(&target->mappings, mapping) {
		struct slice path = catalog_name(cat, catalog_dso(cat, mapping->file->dso)->path);
		uint64_t bias, vaddr;

		if (!slice_equal(slice_basename(path), SLICE(SAMPLER_NAME)) ||
		    !target_find(target, mapping->start) || !code_mapping_bias(mapping, &bias))
			continue;
		vaddr = layout_vaddr(mapping->file->elf);
		return vaddr ? bias + vaddr : 0;
	}
	return 0;
}

static void renew(struct target *target)
{
	int64_t now_ns = clock_now_ns();

	if (now_ns < target->java.expires_ns)
		return;
	map_fini(&target->java.methods);
	if (!target_read(target, layout_address(target), &target->java.layout,
			 sizeof(target->java.layout)))
		target->java.layout.interpreter_size = 0;
	/* A JVM that is starting has no layout yet. */
	if (target->java.layout.interpreter_size)
		target->java.expires_ns = now_ns + NAMES_LAST_NS;
}

static bool read_target(void *target, uintptr_t address, void *to, size_t size)
{
	return target_read(target, address, to, size);
}

static void name_frame(struct native_frame *frame, struct target *target, uint64_t method)
{
	struct catalog *cat = target->files->cat;
	uint64_t *known = map_put(&target->java.methods, method);
	char name[MAX_JAVA_NAME];

	if (!*known &&
	    hotspot_name_method(&target->java.layout,
				(struct hotspot_memory){ read_target, target }, method, name))
		*known = catalog_add_frame(cat,
					   &(struct frame){ .symbol = catalog_add_string(cat, name),
							    .dso = frame->file->dso,
							    .flags = FRAME_JIT });
	if (*known)
		frame->id = (frame_id)*known;
}

void java_name_frames(struct native_stack *stack, struct target *target)
{
	const struct hotspot_layout *layout = &target->java.layout;
	uint64_t start = stack->start, method;
	bool is_renewed = false;

	vec_for_each(&stack->frames, frame) {
		uint64_t slot = frame->end - HOTSPOT_METHOD_BELOW_CFA;
		bool has_slot = slot >= start && slot - stack->start < stack->bytes.len &&
				stack->bytes.len - (slot - stack->start) >= sizeof(method);

		start = frame->end;
		if (!frame->file->is_generated || !has_slot)
			continue;
		if (!is_renewed)
			renew(target);
		is_renewed = true;
		memcpy(&method, stack->bytes.ptr + (slot - stack->start), sizeof(method));
		if (method && frame->ip - layout->interpreter_start < layout->interpreter_size)
			name_frame(frame, target, method);
	}
}
