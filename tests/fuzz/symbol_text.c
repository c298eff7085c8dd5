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
	vec_for_each(&tab.spans.list, span)
		if (span->size && (!symtab_find(&tab, span->start, &start) || start != span->start))
			abort();
}

static void fuzz_jit(struct slice bytes, void (*read_log)(struct jit_code *code, struct input *in))
{
	AUTO(input) *in = input_from_memory(bytes, "log");
	SCOPED(jit_code) code = { 0 };

	read_log(&code, in);
	vec_for_each(&code.spans.list, span)
		if (span->size && !jit_code_find(&code, span->start, 0))
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct slice bytes = { (const char *)data, size };

	fuzz_kallsyms(bytes, SLICE(""));
	fuzz_kallsyms(bytes, SLICE("ext4"));
	fuzz_jit(bytes, jit_code_read_map);
	fuzz_jit(bytes, jit_code_read_dump);
	return 0;
}
