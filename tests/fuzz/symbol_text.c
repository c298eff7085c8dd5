/* The files of names that we parse ourselves: kallsyms, perf maps and jitdumps. */
#include "symbols/jit.h"
#include "symbols/kallsyms.h"
#include "tests/support/fuzz.h"

static void fuzz_kallsyms(struct slice bytes, struct slice module)
{
	AUTO(input) *in = input_from_memory(bytes, "kallsyms");
	SCOPED(symtab) tab = { 0 };
	uint64_t start;

	kallsyms_read(in, module, &tab);
	symtab_finish(&tab);
	vec_for_each(&tab.ranges.list, range)
		if (range->size &&
		    (!symtab_find(&tab, range->start, &start) || start != range->start))
			abort();
}

/* A form feed parts the map from its times. */
static void read_dated_map(struct jit_code *code, struct input *in)
{
	struct slice rest = input_peek(in, INPUT_MAX_LINE), lines = { 0 };

	slice_split(&rest, '\f', &lines);

	AUTO(input) *map = input_from_memory(lines, "map");
	AUTO(input) *times = rest.ptr ? input_from_memory(rest, "times") : NULL;

	jit_code_read_map(code, map, times);
}

static void fuzz_jit(struct slice bytes, void (*read_log)(struct jit_code *code, struct input *in))
{
	AUTO(input) *in = input_from_memory(bytes, "log");
	SCOPED(jit_code) code = { 0 };

	read_log(&code, in);
	vec_for_each(&code.ranges.list, range)
		if (range->size && !jit_code_find(&code, range->start, 0))
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct slice bytes = { (const char *)data, size };

	fuzz_kallsyms(bytes, SLICE(""));
	fuzz_kallsyms(bytes, SLICE("ext4"));
	fuzz_jit(bytes, read_dated_map);
	fuzz_jit(bytes, jit_code_read_dump);
	return 0;
}
