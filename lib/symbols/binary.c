#include <stdarg.h>
#include <stdio.h>

#include "stream/jit_name.h"
#include "stream/stripped_name.h"
#include "symbols/demangle.h"
#include "symbols/private.h"

#define IDLE_LOOKUPS 1024

struct binaries *binaries_new(const struct binary_search *search)
{
	struct binaries *set = xcalloc(1, sizeof(*set));

	set->search = *search;
	prefetcher_init(&set->prefetcher);
	pthread_mutex_init(&set->kallsyms_lock, NULL);
	return set;
}

static void jit_log_fini(struct jit_log *log)
{
	free(log->path);
	free(log->times_path);
	jit_code_fini(&log->code);
}

static void binary_free(struct binary *binary)
{
	jit_log_fini(&binary->perf_map);
	jit_log_fini(&binary->jitdump);
	dwarf_cfi_end(binary->eh_frame);
	dwarf_end(binary->debug_frame);
	debug_info_free(binary->debug_info);
	symtab_fini(&binary->symbols);
	symtab_fini(&binary->stubs);
	ranges_fini(&binary->functions);
	elf_file_free(binary->image);
	elf_file_free(binary->debug);
	elf_file_free(binary->mini);
	elf_file_free(binary->shared);
	pthread_mutex_destroy(&binary->lock);
	free(binary->problem);
	free(binary->anchor);
	free(binary->path);
	free(binary);
}

void binaries_free(struct binaries *set)
{
	if (!set)
		return;
	prefetcher_fini(&set->prefetcher);
	vec_for_each(&set->all, binary)
		binary_free(*binary);
	vec_fini(&set->all);
	intern_fini(&set->ids);
	buf_fini(&set->module_lines);
	pthread_mutex_destroy(&set->kallsyms_lock);
	free(set);
}

struct binary *binaries_add(struct binaries *set, const struct binary_id *id)
{
	struct build_id build_id = build_id_from_bytes(id->build_id);
	bool needs_inode = !build_id_is_known(&build_id);
	uint64_t numbers[] = { id->kind, needs_inode ? id->inode : 0,
			       needs_inode ? id->generation : 0, id->address, id->anchor.len };
	SCOPED(buf) key = { 0 };

	buf_add(&key, KEY_OF(numbers));
	buf_add(&key, KEY_OF(build_id));
	buf_add(&key, id->anchor);
	buf_add(&key, id->path);

	uint32_t number = intern_add(&set->ids, buf_slice(&key));

	if (number < set->all.len)
		return set->all.items[number];

	struct binary *binary = xmalloc(sizeof(*binary));

	*binary = (struct binary){
		.set = set,
		.number = number,
		.kind = id->kind,
		.path = xasprintf("%.*s", (int)id->path.len, id->path.ptr ?: ""),
		.anchor = xasprintf("%.*s", (int)id->anchor.len, id->anchor.ptr ?: ""),
		.build_id = build_id,
		.inode = id->inode,
		.generation = id->generation,
		.address = id->address,
		.mapped_ns = id->mapped_ns,
	};
	pthread_mutex_init(&binary->lock, NULL);
	vec_push(&set->all, binary);
	return binary;
}

uint32_t binary_number(const struct binary *binary)
{
	return binary->number;
}

bool binary_blame(struct binary *binary, const char *problem, ...)
{
	char text[1024];
	va_list args;

	if (binary->problem)
		return false;
	va_start(args, problem);
	vsnprintf(text, sizeof(text), problem, args);
	va_end(args);
	binary->problem = xstrdup(text);
	return false;
}

/* Each process has a map of its own, so the same words would be said of many. */
static void report_jit(const struct binary *binary, struct intern *said, struct sink *sink)
{
	const char *advice = binary->jit_advice;
	uint32_t next = intern_count(said);

	if (binary->has_unnamed_frames && binary->problem &&
	    intern_add(said, slice_of(advice ?: "")) == next)
		sink_note(sink, "frames in %s have no names: %s; %s", binary->path, binary->problem,
			  advice
				  ?: "they are in code that was generated at run time, as oneDNN "
				     "and Numba do");
	next = intern_count(said);
	/* With times, only the moments around a reuse are ambiguous, and nothing can be done. */
	if (binary->has_ambiguous_frames && !binary->perf_map.times_path &&
	    intern_add(said, SLICE(JIT_AMBIGUOUS)) == next)
		sink_note(sink,
			  "%s gives some addresses to several functions and has no times, so those "
			  "are " JIT_AMBIGUOUS "; `perfpipe run` records the times",
			  binary->path);
}

void binaries_report(struct binaries *set, struct sink *sink)
{
	SCOPED(intern) said = { 0 };

	vec_for_each(&set->all, item) {
		struct binary *binary = *item;
		uint32_t next = intern_count(&said);

		if (binary->kind == BINARY_JIT)
			report_jit(binary, &said, sink);
		else if (binary->has_unnamed_frames && binary->problem &&
			 intern_add(&said, slice_of(binary->path)) == next)
			sink_note(sink, "frames in %s have no names: %s", binary->path,
				  binary->problem);
	}
}

static void release_pages(const struct binary *binary)
{
	elf_file_release_pages(binary->image);
	elf_file_release_pages(binary->debug);
	elf_file_release_pages(binary->shared);
}

/* Programs come and go in a recording, and the pages of their files should not pile up. */
static void count_lookup(struct binary *current)
{
	struct binaries *set = current->set;

	current->last_lookup = ++set->lookups;
	if (set->lookups % IDLE_LOOKUPS)
		return;
	vec_for_each(&set->all, item) {
		struct binary *binary = *item;

		if (binary->last_lookup && set->lookups - binary->last_lookup >= IDLE_LOOKUPS) {
			release_pages(binary);
			binary->last_lookup = 0;
		}
	}
}

void binary_lock(struct binary *binary)
{
	static void (*const loaders[])(struct binary * binary) = {
		[BINARY_ELF] = load_elf,       [BINARY_VDSO] = load_vdso,
		[BINARY_KERNEL] = load_kernel, [BINARY_MODULE] = load_module,
		[BINARY_JIT] = load_perf_map,
	};

	pthread_mutex_lock(&binary->lock);
	if (binary->is_loaded)
		return;
	loaders[binary->kind](binary);
	binary->is_loaded = true;
	release_pages(binary);
}

void binary_unlock(struct binary *binary)
{
	pthread_mutex_unlock(&binary->lock);
}

static bool is_in_kernel(const struct binary *binary)
{
	return binary->kind == BINARY_KERNEL || binary->kind == BINARY_MODULE;
}

bool binary_vaddr(const struct binary *binary, uint64_t address, uint64_t *vaddr)
{
	if (!is_in_kernel(binary))
		return binary->image && elf_file_vaddr(binary->image, address, vaddr);
	*vaddr = address - binary->bias;
	return true;
}

static struct symbol *find_symbol(struct binary *binary, uint64_t vaddr, uint64_t *start)
{
	return symtab_find(&binary->stubs, vaddr, start)
		       ?: symtab_find(&binary->symbols, vaddr, start);
}

/*
 * A return address that is the first byte of a symbol follows a call that ends the one before, if
 * that one's size says so. Otherwise no call put it there: a signal did, or in the kernel, where
 * padding follows each function, an interrupt.
 */
static struct symbol *find_caller(struct binary *binary, uint64_t vaddr, uint64_t *start)
{
	struct symbol *here = find_symbol(binary, vaddr, start);

	if (here && (*start != vaddr || is_in_kernel(binary)))
		return here;

	uint64_t before_start;
	struct symbol *before = find_symbol(binary, vaddr - 1, &before_start);

	if (!before || (here && before->is_unsized))
		return here;
	*start = before_start;
	return before;
}

/* Names @frame, and moves *@vaddr from a return address back into its call. */
static bool name_native_frame(struct binary *binary, bool is_return, uint64_t *vaddr,
			      struct catalog *cat, struct frame *frame)
{
	uint64_t start;
	struct symbol *symbol = is_return ? find_caller(binary, *vaddr, &start)
					  : find_symbol(binary, *vaddr, &start);

	if (!symbol)
		return false;
	if (symbol->catalog_generation != cat->generation)
		symbol->name_id = catalog_add_string(cat, symbol->name);
	symbol->catalog_generation = cat->generation;
	frame->symbol = symbol->name_id;
	frame->offset = *vaddr - start;
	*vaddr -= is_return && frame->offset;
	return true;
}

static size_t add_source_frames(const struct binary *binary, uint64_t vaddr, struct frame frame,
				struct catalog *cat, frame_id *frames)
{
	struct source_frame sources[BINARY_MAX_FRAMES];
	size_t count = debug_info_find(binary->debug_info, vaddr, sources, ARRAY_LEN(sources));
	bool renames = binary->set->search.source_names && !is_in_kernel(binary) && sources[0].name;
	SCOPED(buf) name = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (i || renames) {
			name.len = 0;
			demangle(sources[i].name ?: "", DEMANGLE_FULL, &name);
			frame.symbol = catalog_add_name(cat, buf_slice(&name));
		}
		frame.flags |= i ? FRAME_INLINED : 0;
		frame.file = catalog_add_string(cat, sources[i].file ?: "");
		frame.line = sources[i].line;
		frames[i] = catalog_add_frame(cat, &frame);
	}
	return count;
}

/* A function without a symbol is named by where it starts, as "[libz.so.1+0x3a10]". */
static void name_by_start(struct binary *binary, uint64_t vaddr, bool is_return,
			  struct catalog *cat, struct frame *frame)
{
	if (binary->kind != BINARY_ELF || !binary->image)
		return;
	if (!binary->has_functions) {
		cfi_find_functions(binary->image, &binary->functions);
		ranges_finish(&binary->functions);
		binary->has_functions = true;
	}

	const struct address_range *function = ranges_find(&binary->functions, vaddr - is_return);

	if (!function)
		return;

	AUTO_FREE char *name =
		xasprintf(STRIPPED_NAME_FORMAT, SLICE_ARGS(slice_basename(slice_of(binary->path))),
			  function->start);

	frame->symbol = catalog_add_string(cat, name);
	frame->offset = vaddr - function->start;
}

/* Returns 0 if there is no symbol, and may then have given @frame a name of another kind. */
static size_t native_frames(struct binary *binary, struct place place, struct frame *frame,
			    struct catalog *cat, frame_id *frames)
{
	uint64_t vaddr = place.address;

	if (!place.is_vaddr && !binary_vaddr(binary, place.address, &vaddr))
		return 0;
	if (!name_native_frame(binary, place.is_return, &vaddr, cat, frame)) {
		name_by_start(binary, vaddr, place.is_return, cat, frame);
		return 0;
	}
	if (binary->debug_info)
		return add_source_frames(binary, vaddr, *frame, cat, frames);
	frames[0] = catalog_add_frame(cat, frame);
	return 1;
}

size_t binary_frames(struct binary *binary, struct place place, struct catalog *cat,
		     frame_id frames[BINARY_MAX_FRAMES])
{
	struct frame frame = {
		.address = place.address,
		.dso = catalog_add_dso(cat, slice_of(binary->path), slice_of(binary->build_id.hex)),
		.flags = binary->kind == BINARY_JIT ? FRAME_JIT
			 : is_in_kernel(binary)	    ? FRAME_KERNEL
						    : 0,
	};

	binary_lock(binary);

	size_t count = binary->kind == BINARY_JIT
			       ? jit_frames(binary, place, frame, cat, frames)
			       : native_frames(binary, place, &frame, cat, frames);

	if (!count)
		frames[0] = catalog_add_frame(cat, &frame);
	binary->is_used = true;
	binary->has_unnamed_frames |= !count;
	binary_unlock(binary);
	count_lookup(binary);
	return MAX(count, 1);
}

/* Some builds of perf leave out the return type and the parameters. */
static bool is_called(const char *full_name, struct slice name)
{
	const char *at = slice_search(slice_of(full_name), name);

	return at && (at == full_name || at[-1] == ' ') && (!at[name.len] || at[name.len] == '(');
}

bool binary_find_function(struct binary *binary, struct slice name, uint64_t page_offset,
			  uint64_t *vaddr)
{
	size_t found = 0;
	uint64_t start;

	binary_lock(binary);
	vec_for_each(&binary->symbols.ranges.list, range) {
		if ((range->start & 0xfff) != page_offset || !range->size ||
		    (found && *vaddr == range->start))
			continue;
		if (is_called(symtab_find(&binary->symbols, range->start, &start)->name, name)) {
			*vaddr = start;
			found++;
		}
	}
	binary_unlock(binary);
	return found == 1;
}
