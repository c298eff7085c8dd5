/* Which kernel and module symbols are believed, with made-up kernels in a scratch directory. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "base/output.h"
#include "symbols/binary.h"
#include "tests/support/scratch.h"

#define TEXT UINT64_C(0xffffffff81000000)
#define MODULE UINT64_C(0xffffffffc0001000)
#define SLIDE 0x1e00000

static const char kallsyms[] = "ffffffff81000000 T _text\n"
			       "ffffffff81000100 T schedule\n"
			       "ffffffff81000200 T vfs_read\n"
			       "ffffffffc0001000 t made_up_probe\t[made_up]\n";

static void write_file(const char *path, const char *text)
{
	struct error err;
	AUTO(output) *out = output_open(path, &err);

	output_add(out, slice_of(text));
	assert_true(output_finish(out, &err));
}

static int make_kernels(void **state)
{
	if (scratch_enter(state) || mkdir("saved", 0700) || mkdir(".build-id", 0700) ||
	    mkdir(".build-id/6b", 0700) || mkdir(".build-id/6b/65726e656c2d31", 0700))
		return -1;
	write_file("kallsyms", kallsyms);
	write_file("hidden", "0000000000000000 T _text\n0000000000000000 T schedule\n");
	write_file(".build-id/6b/65726e656c2d31/kallsyms", kallsyms);
	return 0;
}

static struct binary_id kernel_at(uint64_t text)
{
	return (struct binary_id){ .kind = BINARY_KERNEL,
				   .path = SLICE("[kernel.kallsyms]"),
				   .build_id = SLICE("kernel-1"),
				   .anchor = SLICE("_text"),
				   .address = text };
}

static struct binary_id module_at(uint64_t start)
{
	return (struct binary_id){ .kind = BINARY_MODULE,
				   .path = SLICE("/lib/modules/0.1/made-up.ko.xz"),
				   .build_id = SLICE("module"),
				   .address = start };
}

struct notes {
	struct sink sink;
	name_id last;
};

static void keep_note(struct sink *sink, const struct record *rec)
{
	CONTAINER_OF(sink, struct notes, sink)->last = rec->note.text;
}

/* With @symbol empty, a note must give @reason. What was found is saved in "saved". */
static void assert_named(struct binary_search search, struct binary_id id, uint64_t offset,
			 const char *symbol, const char *reason)
{
	AUTO(binaries) *set = binaries_new(&search);
	AUTO(catalog) *cat = catalog_new();
	struct notes notes = { .sink = { .cat = cat, .put = keep_note } };
	struct place place = { .address = id.address + offset, .is_return = true };
	frame_id frames[BINARY_MAX_FRAMES];
	struct error err;

	assert_int_equal(binary_frames(binaries_add(set, &id), place, cat, frames), 1);
	assert_string_equal(catalog_name(cat, catalog_frame(cat, *frames)->symbol).ptr, symbol);
	assert_int_equal(catalog_frame(cat, *frames)->flags, FRAME_KERNEL);
	binaries_report(set, &notes.sink);
	if (reason)
		assert_non_null(strstr(catalog_name(cat, notes.last).ptr, reason));
	else
		assert_int_equal(notes.last, 0);
	assert_true(binaries_save(set, "saved", &err));
}

static void another_kernel_gives_no_names(void **state)
{
	struct binary_id without_id = kernel_at(TEXT);

	without_id.build_id = SLICE("");
	assert_named((struct binary_search){ .kernel_release = "0.1" }, kernel_at(TEXT), 0x110, "",
		     "running one");
	assert_named((struct binary_search){ .kernel_release = "0.1" }, without_id, 0x110, "",
		     "another kernel");
	assert_named((struct binary_search){ .recording_end_ns = 1 }, without_id, 0x110, "",
		     "another kernel");
}

static void a_given_table_must_be_of_the_recorded_boot(void **state)
{
	struct binary_search search = { .kallsyms = "kallsyms", .is_foreign = true };

	assert_named(search, kernel_at(TEXT), 0x110, "schedule", NULL);
	assert_named(search, kernel_at(TEXT + SLIDE), 0x110, "", "another boot");
	assert_named(search, module_at(MODULE), 0x10, "made_up_probe", NULL);
	assert_named(search, module_at(MODULE + 0x1000), 0x10, "", "another boot");
}

static void an_interrupt_returns_to_a_first_byte(void **state)
{
	assert_named((struct binary_search){ .kallsyms = "kallsyms" }, kernel_at(TEXT), 0x200,
		     "vfs_read", NULL);
}

static void hidden_addresses_are_explained(void **state)
{
	assert_named((struct binary_search){ .kallsyms = "hidden", .is_foreign = true },
		     kernel_at(TEXT), 0x110, "", "kptr_restrict");
}

static void a_table_of_the_same_build_is_moved_and_saved(void **state)
{
	struct binary_search saved = { .saved_dir = "saved", .is_foreign = true };

	assert_named((struct binary_search){ .cache_dir = "." }, kernel_at(TEXT + SLIDE), 0x110,
		     "schedule", NULL);
	assert_named((struct binary_search){ .kallsyms = "kallsyms" }, module_at(MODULE), 0x10,
		     "made_up_probe", NULL);
	assert_named(saved, kernel_at(TEXT + SLIDE), 0x210, "vfs_read", NULL);
	assert_named(saved, module_at(MODULE), 0x10, "made_up_probe", NULL);
}

static void a_compressed_module_file_is_read(void **state)
{
	struct binary_id id = module_at(MODULE);

	if (system("mkdir -p lib/modules/0.1 && echo 'void from_the_file(void) {}' | "
		   "cc -c -x c - -o module.ko && xz <module.ko >lib/modules/0.1/made-up.ko.xz"))
		skip();
	assert_named((struct binary_search){ .symfs = ".", .kernel_release = "0.1" }, id, 2, "",
		     "another kernel");
	id.build_id = SLICE("");
	assert_named((struct binary_search){ .symfs = ".", .kernel_release = "0.1" }, id, 2,
		     "from_the_file", NULL);
}

static void a_vmlinux_is_found_by_its_build_id(void **state)
{
	struct binary_search search = { .symfs = ".", .kernel_release = "0.1" };

	write_file("vmlinux.c", "void _text(void) {}\n"
				"__attribute__((aligned(256))) void in_vmlinux(void) {}\n");
	if (system("mkdir boot && cc vmlinux.c -o boot/vmlinux-0.1 -nostdlib -static "
		   "-Wl,-e,_text,--build-id=0x6b65726e656c2d31"))
		skip();
	assert_named(search, kernel_at(TEXT + SLIDE), 0x102, "in_vmlinux", NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(another_kernel_gives_no_names),
		cmocka_unit_test(a_given_table_must_be_of_the_recorded_boot),
		cmocka_unit_test(an_interrupt_returns_to_a_first_byte),
		cmocka_unit_test(hidden_addresses_are_explained),
		cmocka_unit_test(a_table_of_the_same_build_is_moved_and_saved),
		cmocka_unit_test(a_compressed_module_file_is_read),
		cmocka_unit_test(a_vmlinux_is_found_by_its_build_id),
	};

	return cmocka_run_group_tests(tests, make_kernels, scratch_leave);
}
