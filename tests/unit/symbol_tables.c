/* The tables behind a binary: ranges, symbols, demangling, kallsyms and the JIT logs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/intern.h"
#include "symbols/build_id.h"
#include "symbols/demangle.h"
#include "symbols/jit.h"
#include "symbols/kallsyms.h"

static uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005u + 1442695040888963407u;
	return *state >> 33;
}

static void a_search_finds_every_covering_range_innermost_first(void **state)
{
	const uint64_t base = UINT64_C(0xffffffff80ffff00);
	SCOPED(ranges) ranges = { 0 };
	uint64_t seed = 1;

	for (size_t i = 0; i < 500; i++)
		ranges_add(&ranges, base + next_random(&seed) % 2000,
			   next_random(&seed) % (i % 20 ? 6 : 300), i);
	ranges_finish(&ranges);
	for (size_t i = 1; i < ranges.list.len; i++) {
		const struct address_range *b = &ranges.list.items[i], *a = b - 1;

		assert_true(a->start < b->start || (a->start == b->start && a->item < b->item));
	}
	for (uint64_t address = base - 1; address < base + 2400; address++) {
		const struct address_range *found = ranges_find(&ranges, address);

		for (size_t i = ranges.list.len; i--;) {
			if (address - ranges.list.items[i].start >= ranges.list.items[i].size)
				continue;
			assert_ptr_equal(found, &ranges.list.items[i]);
			found = ranges_find_next(&ranges, found, address);
		}
		assert_null(found);
	}
}

static void assert_symbol(struct symtab *tab, uint64_t address, const char *expected)
{
	uint64_t start;
	const struct symbol *symbol = symtab_find(tab, address, &start);

	assert_string_equal(symbol ? symbol->name : "", expected);
}

static void aliases_are_chosen_as_perf_chooses(void **state)
{
	static const struct symbol pairs[][2] = {
		/* The loser, then the winner. */
		{ { .name = "weak" }, { .name = "__l", .binding = SYMBOL_LOCAL } },
		{ { .name = "local", .binding = SYMBOL_LOCAL },
		  { .name = "__g", .binding = SYMBOL_GLOBAL } },
		{ { .name = "__libc_malloc" }, { .name = "malloc" } },
		{ { .name = "brief" }, { .name = "lengthy" } },
	};

	for (size_t i = 0; i < 2 * ARRAY_LEN(pairs); i++) {
		SCOPED(symtab) tab = { 0 };

		symtab_add(&tab, 0x1000, 16, pairs[i / 2][i % 2]);
		symtab_add(&tab, 0x1000, 16, pairs[i / 2][!(i % 2)]);
		symtab_finish(&tab);
		assert_symbol(&tab, 0x100f, pairs[i / 2][1].name);
	}
}

static void only_an_unsized_symbol_reaches_the_next(void **state)
{
	SCOPED(symtab) tab = { 0 };

	symtab_add(&tab, 0x300, 0x10, (struct symbol){ .name = "last" });
	symtab_add(&tab, 0x100, 0x10, (struct symbol){ .name = "sized" });
	symtab_add(&tab, 0x200, 0x1000, (struct symbol){ .name = "label", .is_unsized = true });
	symtab_add(&tab, 0x108, 0x1000, (struct symbol){ .name = "inner", .is_unsized = true });
	symtab_finish(&tab);
	assert_symbol(&tab, 0xff, "");
	assert_symbol(&tab, 0x10f, "sized");
	assert_symbol(&tab, 0x110, "");
	assert_symbol(&tab, 0x2ff, "label");
	assert_symbol(&tab, 0x310, "");
}

static void assert_demangled(const char *name, enum demangle_style style, const char *expected)
{
	SCOPED(buf) text = { 0 };

	demangle(name, style, &text);
	assert_string_equal(buf_string(&text), expected);
}

static void cxx_and_rust_names_are_demangled(void **state)
{
	static const char *const cases[][2] = {
		{ "_ZNSt6vectorIiSaIiEE9push_backERKi",
		  "std::vector<int, std::allocator<int> >::push_back" },
		{ "_ZN12_GLOBAL__N_14workEv.isra.0", "(anonymous namespace)::work" },
		{ "_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE",
		  "core::ptr::drop_in_place<u8>" },
		{ "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
		{ "_Z9short", "_Z9short" },
		{ "_Znwm@plt", "operator new@plt" },
		{ "i", "i" },
		{ "", "" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_demangled(cases[i][0], DEMANGLE_SHORT, cases[i][1]);
	assert_demangled("_Z3addIfEvPT_i", DEMANGLE_FULL, "void add<float>(float*, int)");
}

static void a_long_name_is_demangled(void **state)
{
	SCOPED(buf) name = { 0 };
	SCOPED(buf) expected = { 0 };

	buf_add(&name, SLICE("_ZN"));
	for (int i = 0; i < 200; i++) {
		buf_add(&name, SLICE("9namespace"));
		buf_add(&expected, SLICE("namespace::"));
	}
	buf_add(&name, SLICE("1fEv"));
	buf_add(&expected, SLICE("f"));
	assert_demangled(buf_string(&name), DEMANGLE_SHORT, buf_string(&expected));
}

static void names_beyond_the_limits_stay_mangled(void **state)
{
	SCOPED(buf) deep = { 0 };
	SCOPED(buf) doubling = { 0 };

	buf_add(&deep, SLICE("_Z1f"));
	while (deep.len < 8190)
		buf_add_byte(&deep, 'P');
	buf_add_byte(&deep, 'i');
	assert_demangled(buf_string(&deep), DEMANGLE_FULL, buf_string(&deep));

	buf_add(&doubling, SLICE("_Z1f1AIiiE"));
	for (const char *id = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *id; id++)
		buf_printf(&doubling, "S_IS%c_S%c_E", *id, *id);
	assert_demangled(buf_string(&doubling), DEMANGLE_FULL, buf_string(&doubling));
}

static void build_ids_match_but_for_padding(void **state)
{
	struct build_id bare = build_id_from_bytes(SLICE("01234567"));
	struct build_id padded = build_id_from_bytes(SLICE("01234567\0\0\0\0\0\0\0\0\0\0\0\0"));
	struct build_id longer = build_id_from_bytes(SLICE("0123456789"));
	struct build_id none = build_id_from_bytes(SLICE("\0\0\0\0"));

	assert_true(build_id_matches(&bare, &padded));
	assert_string_equal(build_id_unpadded(&padded).hex, "3031323334353637");
	assert_false(build_id_matches(&bare, &longer));
	assert_false(build_id_matches(&none, &none));
}

static void read_kallsyms(struct slice text, struct slice module, struct symtab *tab)
{
	AUTO(input) *in = input_from_memory(text, "kallsyms");

	kallsyms_read(in, module, tab);
	symtab_finish(tab);
}

static void kallsyms_gives_the_kernel_or_one_module(void **state)
{
	struct slice text = SLICE("0000000000000000 T hidden\n"
				  "ffffffff81000100 T __memcpy\n"
				  "ffffffff81000100 t last_alias\n"
				  "ffffffff81000200 t next\n"
				  "ffffffffc0001000 t probe\t[snd_hda]\n"
				  "ffffffffc0002000 t other\t[ext4]\n"
				  "ffffffff81000300 t cut_sho");
	SCOPED(symtab) kernel = { 0 };
	SCOPED(symtab) module = { 0 };

	read_kallsyms(text, SLICE(""), &kernel);
	assert_symbol(&kernel, 0x10, "");
	assert_symbol(&kernel, 0xffffffff810001ff, "last_alias");
	assert_symbol(&kernel, 0xffffffffc0001000, "");
	assert_int_equal(kernel.symbols.len, 3);
	read_kallsyms(text, SLICE("snd-hda"), &module);
	assert_symbol(&module, 0xffffffffc0001010, "probe");
	assert_int_equal(module.symbols.len, 1);
}

static const char *jit_name(const struct jit_code *code, uint64_t address, int64_t time_ns)
{
	const struct jit_function *function = jit_code_find(code, address, time_ns);

	return function ? function->name.ptr : "";
}

static void a_perf_map_without_times_picks_no_winner(void **state)
{
	AUTO(input) *in = input_from_memory(SLICE("1010 10 old\n"
						  "rubbish\n"
						  "3000 10 JS:^f a.js:1:2\n"
						  "3000 10 JS:*f a.js:1:2\n"
						  "0x0000000000001000 0x18 int Svc.run(int)\r\n"
						  "2000 10 cut sho"),
					    "map");
	SCOPED(jit_code) code = { 0 };

	jit_code_read_map(&code, in, NULL);
	assert_string_equal(jit_name(&code, 0x100f, 5), "int Svc.run(int)");
	assert_string_equal(jit_name(&code, 0x1017, 5), "[ambiguous JIT code]");
	assert_string_equal(jit_name(&code, 0x1017, INT64_MAX), "[ambiguous JIT code]");
	assert_string_equal(jit_name(&code, 0x3000, 5), "JS:^f a.js:1:2");
	assert_string_equal(jit_name(&code, 0x1018, INT64_MAX), "old");
	assert_string_equal(jit_name(&code, 0x1020, INT64_MAX), "");
	assert_string_equal(jit_name(&code, 0x2000, INT64_MAX), "");
}

static void a_perf_map_is_dated_by_its_sizes(void **state)
{
	AUTO(input) *in = input_from_memory(SLICE("10 8 a\n10 8 b\n10 8 c\n10 8 d\n"), "map");
	AUTO(input) *times = input_from_memory(
		SLICE("0.000000010 14\n0.000000020 14\n0.000000030 21\n0.0000"), "times");
	static const char ambiguous[] = "[ambiguous JIT code]";
	SCOPED(jit_code) code = { 0 };

	jit_code_read_map(&code, in, times);
	assert_string_equal(jit_name(&code, 0x10, 5), ambiguous);
	assert_string_equal(jit_name(&code, 0x10, 10), "b");
	assert_string_equal(jit_name(&code, 0x10, 20), "b");
	assert_string_equal(jit_name(&code, 0x10, 25), ambiguous);
	assert_string_equal(jit_name(&code, 0x10, 30), "c");
	/* The last line came after the last size. */
	assert_string_equal(jit_name(&code, 0x10, 31), ambiguous);
}

static void a_trimmed_perf_map_names_only_later_times(void **state)
{
	AUTO(input) *in = input_from_memory(SLICE("\0\0\0\0\0\0\0"
						  "10 8 b\n20 8 c\n20 8 d\n"),
					    "map");
	AUTO(input) *times = input_from_memory(
		SLICE("0.000000020 21 from 7\n0.000000030 28\n0.000000040 28 ended\n"), "times");
	SCOPED(jit_code) code = { 0 };

	jit_code_read_map(&code, in, times);
	assert_true(jit_code_is_reused(&code, 0x10));
	assert_string_equal(jit_name(&code, 0x10, 19), "[ambiguous JIT code]");
	assert_int_equal(jit_code_next_change(&code, 0x10, 5), 20);
	assert_string_equal(jit_name(&code, 0x10, 20), "b");
	assert_string_equal(jit_name(&code, 0x20, 20), "c");
	assert_string_equal(jit_name(&code, 0x20, 35), "d");
}

static void add_dump_record(struct buf *dump, uint32_t kind, struct slice fields, struct slice name)
{
	uint32_t prefix[] = { kind, 8 + fields.len + name.len };

	buf_add(dump, KEY_OF(prefix));
	buf_add(dump, fields);
	buf_add(dump, name);
}

static void a_jitdump_names_by_time_and_follows_moves(void **state)
{
	uint32_t header[10] = { 0x4a695444, 1, 40 };
	/* The time, pid and tid, vma, address (or the old and the new), size and number. */
	uint64_t first[] = { 100, 0, 0, 0x1000, 16, 7 };
	uint64_t move[] = { 200, 0, 0, 0x1000, 0x2000, 16, 7 };
	uint64_t second[] = { 300, 0, 0, 0x1000, 16, 8 };
	SCOPED(jit_code) code = { 0 };
	SCOPED(buf) dump = { 0 };

	buf_add(&dump, KEY_OF(header));
	add_dump_record(&dump, 0, KEY_OF(first), SLICE("first\0"));
	add_dump_record(&dump, 99, KEY_OF(first), SLICE("of an unknown kind\0"));
	add_dump_record(&dump, 1, KEY_OF(move), SLICE(""));
	add_dump_record(&dump, 0, KEY_OF(second), SLICE("second\0"));

	AUTO(input) *in = input_from_memory(buf_slice(&dump), "dump");

	jit_code_read_dump(&code, in);
	assert_string_equal(jit_name(&code, 0x1008, 299), "first");
	assert_string_equal(jit_name(&code, 0x1008, 300), "second");
	assert_string_equal(jit_name(&code, 0x2008, 300), "first");
	assert_string_equal(jit_name(&code, 0x3000, 300), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_search_finds_every_covering_range_innermost_first),
		cmocka_unit_test(aliases_are_chosen_as_perf_chooses),
		cmocka_unit_test(only_an_unsized_symbol_reaches_the_next),
		cmocka_unit_test(cxx_and_rust_names_are_demangled),
		cmocka_unit_test(a_long_name_is_demangled),
		cmocka_unit_test(names_beyond_the_limits_stay_mangled),
		cmocka_unit_test(build_ids_match_but_for_padding),
		cmocka_unit_test(kallsyms_gives_the_kernel_or_one_module),
		cmocka_unit_test(a_perf_map_without_times_picks_no_winner),
		cmocka_unit_test(a_perf_map_is_dated_by_its_sizes),
		cmocka_unit_test(a_trimmed_perf_map_names_only_later_times),
		cmocka_unit_test(a_jitdump_names_by_time_and_follows_moves),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
