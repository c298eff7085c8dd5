/* private.h - what the files behind binary.h share. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/input.h"
#include "symbols/binary.h"
#include "symbols/debug_info.h"
#include "symbols/jit.h"
#include "symbols/symtab.h"

#define PREFETCH_MAX_THREADS 4

struct prefetcher {
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	VEC(struct binary *) queue;
	size_t taken;
	bool is_stopping;
	pthread_t threads[PREFETCH_MAX_THREADS];
	size_t thread_count;
};

struct binaries {
	struct binary_search search;
	struct intern ids;
	VEC(struct binary *) all;
	uint64_t lookups;
	struct prefetcher prefetcher;
	pthread_mutex_t kallsyms_lock;
	bool has_module_lines;
	struct buf module_lines; /* of /proc/kallsyms */
};

struct jit_log {
	char *path, *times_path; /* where they were found */
	struct jit_code code;
};

struct binary {
	/* These are the binary_id's, and never change. */
	struct binaries *set;
	uint32_t number;
	enum binary_kind kind;
	char *path, *anchor;
	struct build_id build_id;
	uint64_t inode, generation, address;
	int64_t mapped_ns;

	bool is_replaced; /* see binary_check_replaced() */
	atomic_bool is_queued, has_jitdump;
	uint64_t last_lookup; /* the set's count at the time, or 0 once its pages are released */

	pthread_mutex_t lock; /* guards the rest, as libelf and libdw are not thread-safe */
	bool is_loaded, is_used, has_unnamed_frames, has_ambiguous_frames;
	bool is_cfi_loaded, has_functions;
	char *problem; /* why frames may have no names */

	struct elf_file *image;	 /* the binary itself; failing that, its debug file */
	struct elf_file *debug;	 /* its separate symbols and DWARF */
	struct elf_file *mini;	 /* its MiniDebugInfo */
	struct elf_file *shared; /* the DWARF that it has in common with others */
	uint64_t bias;		 /* kernel and module: a sampled address less the one in @image */
	struct symtab symbols;	 /* at the sampled addresses if there is no @image */
	struct symtab stubs;
	struct debug_info *debug_info;

	Dwarf_CFI *eh_frame;
	Dwarf *debug_frame;

	struct ranges functions; /* from the unwind tables, for addresses that have no symbol */

	struct jit_log perf_map, jitdump;
	const char *jit_advice; /* how its runtime is told to write a map */
};

/* binary.c */

/* Takes the lock, and finds and reads the files if nobody has. */
void binary_lock(struct binary *binary);
void binary_unlock(struct binary *binary);

/* Where @address is in the image's own addresses. */
bool binary_vaddr(const struct binary *binary, uint64_t address, uint64_t *vaddr);

/* The first problem is kept. Returns false. */
PRINTF_LIKE(2, 3) bool binary_blame(struct binary *binary, const char *problem, ...);

/* cfi.c */

/* Adds the extent of each function that has unwind rules. */
void cfi_find_functions(const struct elf_file *file, struct ranges *functions);

/* freshness.c */

/* Whether the inode and the time of @fd allow it to be the file that was mapped. */
bool is_mapped_file(const struct binary *binary, int fd);

/* prefetch.c */

void prefetcher_init(struct prefetcher *prefetcher);
void prefetcher_fini(struct prefetcher *prefetcher);

/* save.c */

#define REPLACED_SUFFIX "replaced"

/* Where binaries_save() puts a file of @binary's in @dir. The caller frees it. */
char *saved_path(const char *dir, const struct binary *binary, const char *suffix);

/* search.c */

/* Each is -1 or NULL for all but a regular file: a recording may name a FIFO or a device. */
int search_open(const char *path);
struct input *search_open_input(const char *path);

/* The ELF file at the printed path, if it has the build id @id or that is NULL. */
PRINTF_LIKE(2, 3) struct elf_file *search_try(const struct build_id *id, const char *path, ...);

/* What binaries_save() wrote, or NULL. It must have @id, if that is known. */
struct elf_file *search_saved(const struct binary *binary, const char *suffix,
			      const struct build_id *id);

/* The files called @name for @id in perf's build-id caches, best first. */
struct cache_paths {
	char *paths[3];
	size_t len;
};

void cache_paths_init(struct cache_paths *list, const struct binary_search *search,
		      const struct build_id *id, const char *name);
void cache_paths_fini(struct cache_paths *list);
struct elf_file *search_caches(const struct binary_search *search, const struct build_id *id,
			       const char *name);

/* In the .build-id directory of /usr/lib/debug. */
struct elf_file *search_debug_dir(const struct binary_search *search, const struct build_id *id);

/* The file at the recorded path, if it is the one that was recorded. */
struct elf_file *search_recorded_path(struct binary *binary);

/* load_elf.c, load_kernel.c and load_jit.c */

void load_elf(struct binary *binary);
void load_vdso(struct binary *binary);
void load_kernel(struct binary *binary);
void load_module(struct binary *binary);
void load_perf_map(struct binary *binary);

/* Adds the frames at @place, starting from the unnamed @frame. Returns 0 if there is no name. */
size_t jit_frames(struct binary *binary, struct place place, struct frame frame,
		  struct catalog *cat, frame_id frames[BINARY_MAX_FRAMES]);

/* Finds what else belongs to binary->image, and reads the symbols. */
void load_image(struct binary *binary, bool is_saved);

/* "ext4", for "/lib/modules/6.1.0/ext4.ko.xz" or "[ext4]". Empty for the kernel itself. */
struct slice module_name(const struct binary *binary);
