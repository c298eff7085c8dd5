/*
 * jit.h - the names that a JIT compiler logs for the code that it makes. Zeroed is empty.
 *
 * A JIT frees code and puts other functions at its addresses, so a name needs a time. A jitdump has
 * one for each function. A perf map has none, but perfrec notes how long the file was at each
 * moment, which dates a line to within some milliseconds. An address has a name if every function
 * that may have been there at the sample's time is the same one. Otherwise it is ambiguous.
 */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/input.h"
#include "symbols/ranges.h"

/* perf-PID.map's name with this added is the log of its sizes. docs/symbols.md specifies it. */
#define JIT_TIMES_SUFFIX ".times"

/* A line of that log. */
struct jit_size {
	int64_t time_ns;
	uint64_t bytes;
	bool has_ended;	 /* the process had */
	bool is_trimmed; /* the map has nothing on earlier times, and begins at @start */
	uint64_t start;
};

/* Replaces @size with the next line. Fails if that is not one that can follow it. */
bool jit_size_read(struct input *times, struct jit_size *size);
void jit_size_write(const struct jit_size *size, struct buf *to);

/* Takes the address and the size off a line of a perf map, which leaves the name. */
bool jit_map_parse_line(struct slice *line, uint64_t *address, uint64_t *size);

struct jit_function {
	struct slice name;
	uint64_t start;
	int64_t after_ns, by_ns; /* when it was logged */
};

struct jit_code {
	VEC(struct jit_function) functions; /* in the order of the file */
	struct ranges ranges;		    /* of indexes into @functions */
	struct arena names;
	int64_t trimmed_ns; /* before this, no function is known. It may be 0 */
};

void jit_code_fini(struct jit_code *code);

/* Each fills an empty @code with what is whole in @in. @times may be NULL. */
void jit_code_read_map(struct jit_code *code, struct input *in, struct input *times);
void jit_code_read_dump(struct jit_code *code, struct input *in);

/* Whether @address may have been part of more than one piece of code. */
bool jit_code_is_reused(const struct jit_code *code, uint64_t address);

/* What jit_code_find() returns if it cannot tell. */
extern const struct jit_function jit_ambiguous;

/*
 * The function at @address at @time_ns, which may be UNKNOWN, or NULL if none ever was. If all were
 * logged later, as code may run just before it is logged, it is the first.
 */
const struct jit_function *jit_code_find(const struct jit_code *code, uint64_t address,
					 int64_t time_ns);

/* The first time after @time_ns at which jit_code_find() may answer otherwise, or INT64_MAX. */
int64_t jit_code_next_change(const struct jit_code *code, uint64_t address, int64_t time_ns);
