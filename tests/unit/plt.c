/* PLT stubs as each linker lays them out, named beside objdump's names for them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/file.h"
#include "symbols/binary.h"
#include "tests/support/scratch.h"

/* Taking the address of abs() moves its stub to .plt.got. */
#define SOURCE                                                                            \
	"int puts(const char *), abs(int), rand(void); void *taken(void) { return abs; }" \
	"int main(void) { return abs(rand()) + puts(0); }"

static void check_stubs(const char *options)
{
	AUTO_FREE char *build =
		xasprintf("echo '" SOURCE "' | cc -w -fno-builtin -x c - -o app %s", options);

	if (system(build) || system("objdump -d app >listing"))
		skip();

	AUTO(binaries) *set = binaries_new(&(struct binary_search){ .symfs = "." });
	struct binary *binary = binaries_add(set, &(struct binary_id){ .path = SLICE("/app") });
	AUTO(catalog) *cat = catalog_new();
	SCOPED(buf) listing = { 0 };
	frame_id frames[BINARY_MAX_FRAMES];
	struct slice rest, line;
	size_t stubs = 0;

	assert_true(file_read("listing", &listing));
	for (rest = slice_of(buf_string(&listing)); slice_split(&rest, '\n', &line);) {
		/* "0000000000001030 <puts@plt>:" */
		if (!slice_ends_with(line, SLICE("@plt>:")))
			continue;

		struct slice name = slice_between(slice_find(line, '<') + 1, slice_end(line) - 2);
		struct place place = { .address = strtoull(line.ptr, NULL, 16) + 1,
				       .is_vaddr = true };

		binary_frames(binary, place, cat, frames);
		assert_int_equal(catalog_frame(cat, *frames)->symbol, catalog_add_name(cat, name));
		stubs++;
	}
	assert_true(stubs >= 3);
}

static void lazy_stubs(void **state)
{
	check_stubs("-pie -fPIE -z lazy");
}

static void stubs_with_branch_protection(void **state)
{
	check_stubs("-pie -fPIE -fcf-protection -Wl,-z,ibtplt,-z,now");
}

static void stubs_at_a_fixed_address(void **state)
{
	check_stubs("-no-pie -s");
}

static void stubs_from_lld(void **state)
{
	check_stubs("-fuse-ld=lld");
}

static void stubs_from_gold(void **state)
{
	check_stubs("-fuse-ld=gold");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lazy_stubs),
		cmocka_unit_test(stubs_with_branch_protection),
		cmocka_unit_test(stubs_at_a_fixed_address),
		cmocka_unit_test(stubs_from_lld),
		cmocka_unit_test(stubs_from_gold),
	};

	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
