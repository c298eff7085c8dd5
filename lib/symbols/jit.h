/* jit.h - the names that a JIT compiler logs for the code that it makes. Zeroed is empty. */
#pragma once

#include "base/arena.h"
#include "base/input.h"
#include "symbols/spans.h"

struct jit_function {
	struct slice name;
	uint64_t start;
	int64_t loaded_ns; /* in a perf map, which has no times, its position in the file */
};

struct jit_code {
	VEC(struct jit_function) functions;
	struct spans spans; /* of indexes into @functions */
	struct arena names;
};

void jit_code_fini(struct jit_code *code);

/* Each fills an empty @code with what is whole in @in: a perf-PID.map, or a jit-PID.dump. */
void jit_code_read_map(struct jit_code *code, struct input *in);
void jit_code_read_dump(struct jit_code *code, struct input *in);

/*
 * The function that was last put at @address by @time_ns, or NULL if none ever was. If all came
 * later, as they do when perf's clock lags the JIT's, it is the first.
 */
const struct jit_function *jit_code_find(const struct jit_code *code, uint64_t address,
					 int64_t time_ns);
