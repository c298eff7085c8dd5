/* A damaged binary: its symbols, stubs, DWARF and unwind rules. */
#include <sys/mman.h>

#include "base/file.h"
#include "tests/support/fuzz.h"
#include "unwind/rule.h"

/* The seeds keep their code within this many bytes of the start. */
#define CODE_END 0x600

static void visit_code(struct binary *binary)
{
	static const uint64_t stack[16] = { 1, 2, 3, 4 };
	AUTO(catalog) *cat = catalog_new();
	SCOPED(arena) arena = { 0 };
	frame_id frames[BINARY_MAX_FRAMES];

	for (uint64_t address = 0; address < CODE_END; address += 7) {
		struct machine machine = { .known = ~0u, .stack = KEY_OF(stack) };

		if (!binary_frames(binary, (struct place){ .address = address }, cat, frames))
			abort();
		rule_apply(rule_find(binary, address, &arena), &machine);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("binary", MFD_CLOEXEC);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	AUTO(binaries) *set =
		binaries_new(&(struct binary_search){ .inlines = true, .source_names = true });

	unsetenv("DEBUGINFOD_URLS");
	if (!file_write_all(fd, (struct slice){ (const char *)data, size }))
		abort();
	visit_code(binaries_add(set, &(struct binary_id){ .path = slice_of(path) }));
	return 0;
}
