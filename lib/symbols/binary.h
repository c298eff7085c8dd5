/*
 * binary.h - the code that a recording touched, and the frames at its addresses.
 *
 * A binary is what the recording says was mapped. Its files are looked for, checked and read only
 * when first needed. One that is missing, damaged or not the recorded one gives frames without a
 * symbol, and binaries_report() says which and why. docs/symbols.md has the search order.
 *
 * binaries_add(), binary_check_replaced(), binary_frames() and binaries_save() are for one thread
 * at a time. The rest may be called from any thread.
 */
#pragma once

#include <time.h>

#include "base/error.h"
#include "stream/sink.h"
#include "symbols/build_id.h"

#define BINARY_MAX_FRAMES 128 /* at one address, inlined ones included */

/* Zeroed means this machine's own files, without inline frames. The strings are borrowed. */
struct binary_search {
	/* Looked in first: what binaries_save() wrote, or copies of JIT logs. */
	const char *saved_dir;
	/* The recording was made elsewhere, so a file here counts only if its build id matches. */
	bool is_foreign;
	const char *symfs;	    /* stands for the root directory */
	const char *kallsyms;	    /* the user's copy of the recorded /proc/kallsyms */
	const char *cache_dir;	    /* a build-id cache of perf's, tried before ~/.debug */
	const char *kernel_release; /* as recorded; checked if the kernel has no build id */
	int64_t recording_start_ns; /* Unix time or 0 */
	int64_t recording_end_ns;   /* Unix time or 0: files changed later need a build id */
	bool has_clock_id;	    /* the recording's clock is @clock_id, and not perf's own */
	clockid_t clock_id;
	bool inlines;	   /* give inline frames, files and lines */
	bool source_names; /* with those, call functions what DWARF does, not what the symbols do */
};

enum binary_kind {
	BINARY_ELF,    /* addresses are file offsets */
	BINARY_VDSO,   /* likewise */
	BINARY_KERNEL, /* addresses are as sampled, here and below */
	BINARY_MODULE, /* the path is that of its .ko file, or "[NAME]" */
	BINARY_JIT,    /* a process's anonymous code; the path is "/tmp/perf-PID.map" */
};

/* What the recording knows. All but the kind and the path may be 0. */
struct binary_id {
	enum binary_kind kind;
	struct slice path;
	struct slice build_id;	    /* raw bytes; padding with zeros to 20 is allowed */
	uint64_t inode, generation; /* ELF: checked when there is no build id */
	int64_t mapped_ns;	    /* ELF: likewise; by the recording's clock */
	struct slice anchor;	    /* kernel: the "_text" of "[kernel.kallsyms]_text" */
	uint64_t address;	    /* kernel: the anchor's (its mmap's pgoff); module: its start */
};

struct binaries;
struct binary;

struct binaries *binaries_new(const struct binary_search *search);
void binaries_free(struct binaries *set);
DEFINE_AUTO(binaries)

/* Copies @id and reads no file. Equal ids give the same binary, which lives as long as @set. */
struct binary *binaries_add(struct binaries *set, const struct binary_id *id);

/*
 * Without --buildid-mmap, perf takes its build ids from the files that are there when it stops.
 * This tells whether @listed_id is thus that of a later file than @binary, which was added without
 * one. If so, @binary names nothing.
 */
bool binary_check_replaced(struct binary *binary, struct slice listed_id);

/* A note for each binary that left frames without names because it is missing or wrong. */
void binaries_report(struct binaries *set, struct sink *sink);

/*
 * Writes plain files into the existing @dir, from which a search with that saved_dir names and
 * unwinds as this one does. They cover each binary that was looked up or unwound through, and
 * found. Fails only if @dir cannot be written.
 */
bool binaries_save(struct binaries *set, const char *dir, struct error *err);

/* 0, 1, 2 ... in the order added: for side tables. */
uint32_t binary_number(const struct binary *binary);

/* Starts reading the symbols on another thread. Call it once a binary is known to be needed. */
void binary_prefetch(struct binary *binary);

/* The process of this BINARY_JIT mapped the jitdump file @path. Call it before any lookup. */
void binary_add_jitdump(struct binary *binary, struct slice path);

/*
 * What to tell the user if a process that has mapped the file @path turns out to have no perf map,
 * or NULL if that is no runtime's file. It is for binary_advise_jit().
 */
const char *jit_advice_for_file(struct slice path);
void binary_advise_jit(struct binary *binary, const char *advice);

/*
 * A JIT reuses addresses, so cache frames by address and this number. It is 0 if @address has the
 * same name at all times. For a return address, pass one less.
 */
uint32_t binary_version(struct binary *binary, uint64_t address, int64_t time_ns);

/* When the version that was just given for @time_ns may stop being right, or INT64_MAX. */
int64_t binary_version_end(const struct binary *binary, uint64_t address, int64_t time_ns);

struct place {
	uint64_t address;
	uint32_t version;
	bool is_return; /* it follows a call, and the call is what gets named */
	bool is_vaddr;	/* ELF and vdso: it is as in the symbol table, and not a file offset */
};

/*
 * Adds the frames at @place to @cat, the function first and then what was inlined into it. There
 * is at least one, and each has its address, binary and flags. Cache the result.
 */
size_t binary_frames(struct binary *binary, struct place place, struct catalog *cat,
		     frame_id frames[BINARY_MAX_FRAMES]);

/*
 * Where the function that perf calls @name starts, given the low 12 bits of that address, which
 * loading does not change. Fails unless exactly one fits. It scans every symbol.
 */
bool binary_find_function(struct binary *binary, struct slice name, uint64_t page_offset,
			  uint64_t *vaddr);
