/* What each kind of record in a perf.data does to the samples. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "import/perfdata/header.h"
#include "import/perfdata/order.h"
#include "import/perfdata/tasks.h"
#include "tests/support/forge.h"
#include "tests/support/random.h"
#include "tests/support/transcript.h"

#define USER(...) WORDS(PERF_CONTEXT_USER, __VA_ARGS__)
#define KERNEL(...) WORDS(PERF_CONTEXT_KERNEL, __VA_ARGS__)

/* Process 10, "app", has /app at 0x1000. */
static struct forge start(void)
{
	struct forge forge = { .pid = 10, .tid = 10 };

	forge_event(&forge, "e");
	forge_comm(&forge, "app", 0);
	forge_mmap(&forge, 0x1000, 0x3000, 0, "/app");
	return forge;
}

static struct forge *at(struct forge *forge, uint64_t time, uint32_t pid, uint32_t tid)
{
	forge->time = time;
	forge->pid = pid;
	forge->tid = tid;
	return forge;
}

static void expect(struct forge *forge, const char *samples, const char *losses)
{
	SCOPED(transcript) got = { 0 };

	for (int is_pipe = 0; is_pipe <= 1; is_pipe++) {
		struct slice bytes = forge_finish(forge, is_pipe ? FORGE_PIPE : FORGE_FILE, NULL);

		assert_string_equal(transcript_read(&got, bytes), samples);
		assert_string_equal(buf_string(&got.losses), losses);
	}
}

static void a_mapping_from_a_later_round_is_applied_by_its_time(void **state)
{
	SCOPED(forge) forge = start();

	forge_sample(at(&forge, 1, 10, 10), USER(0x1010));
	forge_sample(at(&forge, 5, 10, 10), USER(0x1010));
	forge_round(&forge);
	forge_mmap(at(&forge, 3, 10, 10), 0x1000, 0x1000, 0, "/new");
	forge_sample(at(&forge, 4, 10, 10), USER(0x1010));
	forge_round(&forge);
	expect(&forge, "1 app e 1 /app@10\n4 app e 1 /new@10\n5 app e 1 /new@10\n", "");
}

static void shuffled_records_come_out_sorted(void **state)
{
	enum { ROUNDS = 40, EACH = 500 };
	SCOPED(forge) forge = start();
	SCOPED(buf) sorted = { 0 };

	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0, first = random_below(EACH); i < EACH; i++) {
			forge_sample(at(&forge, 1 + round * EACH + (first + i * 7) % EACH, 10, 10),
				     USER(0x1010));
			buf_printf(&sorted, "%d app e 1 /app@10\n", 1 + round * EACH + i);
		}
		forge_round(&forge);
	}
	expect(&forge, buf_string(&sorted), "");
}

/* One CPU's samples, more than are held of a file with no rounds, and then another's mapping. */
static void add_large_round(struct forge *forge)
{
	static const char stack[32 << 10];
	SCOPED(buf) body = { 0 };

	forge_event(forge, "large")->sample_type |= PERF_SAMPLE_STACK_USER;
	buf_add(&body, WORDS(2, 0x1010, PAIR(10, 10), 2, 1, 0, sizeof(stack)));
	buf_add(&body, (struct slice){ stack, sizeof(stack) });
	buf_add(&body, WORDS(0));
	while (forge->records.len < ORDER_MAX_BYTES_WITHOUT_ROUNDS + (1 << 20))
		forge_record(forge, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, buf_slice(&body));
	forge_mmap(at(forge, 1, 10, 10), 0x1000, 0x1000, 0, "/new");
}

static void a_large_first_round_is_sorted_whole(void **state)
{
	SCOPED(forge) forge = start();
	SCOPED(transcript) got = { 0 };

	forge_record(&forge, TYPE_EVENT_UPDATE, 0, WORDS(0, 0));
	add_large_round(&forge);
	assert_null(strstr(transcript_read(&got, forge_finish(&forge, FORGE_FILE, NULL)), "/app"));
	assert_non_null(strstr(buf_string(&got.samples), "/new@10"));
	assert_string_equal(buf_string(&got.losses), "");
}

static void records_too_late_to_be_sorted_are_reported(void **state)
{
	SCOPED(forge) forge = start();
	SCOPED(transcript) got = { 0 };

	add_large_round(&forge);
	transcript_read(&got, forge_finish(&forge, FORGE_FILE, NULL));
	assert_non_null(strstr(buf_string(&got.losses), "too far out of order"));
}

static void a_mapping_inside_another_leaves_both_its_ends(void **state)
{
	SCOPED(forge) forge = start();

	forge_mmap(at(&forge, 1, 10, 10), 0x2000, 0x1000, 0x500, "/lib");
	forge_sample(&forge, USER(0x1fff, 0x2001, 0x3001));
	forge_side_record(&forge, PERF_RECORD_MMAP,
			  PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA,
			  WORDS(PAIR(10, 10), 0x1800, 0x1000, 0), "/data");
	forge_sample(&forge, USER(0x1fff, 0x2801));
	expect(&forge, "1 app e 1 /app@2001;/lib@501;/app@fff\n1 app e 1 /lib@d01;@1fff\n", "");
}

static void a_child_copies_the_mappings_and_a_thread_shares_them(void **state)
{
	SCOPED(forge) forge = start();

	forge_fork(at(&forge, 1, 20, 20), 10);
	forge_fork(at(&forge, 1, 10, 11), 10);
	forge_comm(&forge, "worker", 0);
	forge_sample(at(&forge, 2, 20, 20), USER(0x1010));
	forge_mmap(at(&forge, 3, 10, 11), 0x1000, 0x1000, 0, "/new");
	forge_sample(&forge, USER(0x1010));
	forge_sample(at(&forge, 4, 10, 10), USER(0x1010));
	forge_sample(at(&forge, 5, 20, 20), USER(0x1010));
	forge_sample(at(&forge, 6, 30, 30), USER(0x1010));
	expect(&forge,
	       "2 app e 1 /app@10\n3 worker e 1 /new@10\n4 app e 1 /new@10\n5 app e 1 /app@10\n"
	       "6 :30 e 1 @1010\n",
	       "");
}

static void the_old_program_ends_when_execve_returns(void **state)
{
	SCOPED(forge) forge = start();

	forge_comm(at(&forge, 1, 10, 10), "next", PERF_RECORD_MISC_COMM_EXEC);
	forge_mmap(&forge, 0x8000, 0x1000, 0, "/next");
	forge_sample(&forge, KERNEL(0xf0, PERF_CONTEXT_USER, 0x1010));
	forge_sample(&forge, USER(0x8010, 0x1010));
	expect(&forge, "1 next e 1 /app@10;@f0\n1 next e 1 @0;/next@10\n", "");
}

static void a_reused_pid_keeps_nothing_and_a_live_one_everything(void **state)
{
	SCOPED(forge) forge = start();

	forge_exit(at(&forge, 1, 10, 10));
	forge_sample(&forge, USER(0x1010));
	/* Another thread's execve() takes over the leader's tid. */
	forge_comm(&forge, "next", PERF_RECORD_MISC_COMM_EXEC);
	forge_mmap(&forge, 0x1000, 0x1000, 0, "/next");
	for (uint32_t pid = 100; pid < 100 + 2 * TASKS_EXITED_KEPT; pid++) {
		forge_fork(at(&forge, 2, pid, pid), 10);
		forge_exit(&forge);
	}
	forge_sample(at(&forge, 3, 10, 10), USER(0x1010));
	forge_fork(at(&forge, 4, 10, 10), 1);
	forge_sample(&forge, USER(0x1010));
	expect(&forge, "1 app e 1 /app@10\n3 next e 1 /next@10\n4 :10 e 1 @1010\n", "");
}

static void a_bpf_program_has_its_name_while_it_is_loaded(void **state)
{
	SCOPED(forge) forge = start();

	forge_side_record(at(&forge, 1, 10, 10), TYPE_KSYMBOL, 0, WORDS(0xf000, PAIR(0x100, 1)),
			  "bpf_prog");
	forge_sample(&forge, KERNEL(0xf010));
	forge_side_record(&forge, TYPE_KSYMBOL, 0,
			  WORDS(0xf000, PAIR(0x100, 1 | KSYMBOL_UNREGISTER << 16)), "bpf_prog");
	forge_sample(&forge, KERNEL(0xf010));
	expect(&forge, "1 app e 1 bpf_prog\n1 app e 1 @f010\n", "");
}

static void every_field_of_a_sample_is_stepped_over(void **state)
{
	SCOPED(forge) forge = start();
	struct perf_event_attr *attr = forge_event(&forge, "all");

	attr->sample_type = SAMPLE_KNOWN_BITS & ~SAMPLE_WEIGHT_STRUCT;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | READ_LOST;
	attr->branch_sample_type = BRANCH_HW_INDEX | BRANCH_COUNTERS;
	attr->sample_regs_user = attr->sample_regs_intr = 3;
	forge_record(&forge, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
		     WORDS(2, 0x1010, PAIR(10, 10), 7, 0xadd, 2, 2, 0, 99, /* up to the period */
			   5, 6, 0,					   /* read */
			   3, PERF_CONTEXT_USER, 0x1010, 0x1020,	   /* call chain */
			   PAIR(4, 0),					   /* raw */
			   1, 0, 0xa, 0xb, 0, 0,			   /* branches */
			   2, 1, 1,					   /* registers */
			   8, 0x55, 8,					   /* stack */
			   1, 2, 3,					   /* to the transaction */
			   2, 1, 1,					   /* registers again */
			   1, 2, 3, 4,					   /* to the page sizes */
			   8, 0x66));					   /* aux */
	expect(&forge, "7 app all 99 /app@20;/app@10\n", "");
}

static void a_sample_of_only_an_address_weighs_its_events_period(void **state)
{
	SCOPED(forge) forge = { 0 };
	SCOPED(transcript) got = { 0 };
	struct perf_event_attr *attr = forge_event(&forge, "e");

	attr->sample_type = PERF_SAMPLE_IP;
	attr->sample_period = 1000;
	forge_record(&forge, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, WORDS(0x1010));
	assert_string_equal(
		strchr(transcript_read(&got, forge_finish(&forge, FORGE_FILE, NULL)), ' '),
		" :-1 e 1000 @1010\n");
}

static void each_member_of_a_sampled_group_weighs_what_it_counted(void **state)
{
	SCOPED(forge) forge = start();
	struct perf_event_attr *leader = forge_event(&forge, "leader");

	leader->sample_type = (FORGE_LAYOUT & ~PERF_SAMPLE_CALLCHAIN) | PERF_SAMPLE_READ;
	leader->read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
	forge_event(&forge, "member");
	forge_record(&forge, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
		     WORDS(2, 0x1010, PAIR(10, 10), 1, 1, 2, 100, 2, 7, 3));
	forge_record(&forge, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
		     WORDS(2, 0x1020, PAIR(10, 10), 2, 1, 2, 250, 2, 7, 3));
	expect(&forge,
	       "1 app leader 100 /app@10\n1 app member 7 /app@10\n2 app leader 150 /app@20\n", "");
}

static void branch_records_give_the_callers(void **state)
{
	SCOPED(forge) forge = start();
	struct perf_event_attr *attr = forge_event(&forge, "lbr");

	attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
	attr->branch_sample_type = PERF_SAMPLE_BRANCH_CALL_STACK;
	forge_record(&forge, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
		     WORDS(2, 0x1010, PAIR(10, 10), 1, 1, 3, PERF_CONTEXT_USER, 0x1010, 0xbad, 2,
			   0x1120, 0x1000, 0, 0x1230, 0x1100, 0));
	expect(&forge, "1 app lbr 1 /app@230;/app@120;/app@10\n", "");
}

static void a_deferred_chain_joins_the_samples_with_its_cookie(void **state)
{
	SCOPED(forge) forge = start();

	forge_sample(at(&forge, 1, 10, 10), KERNEL(0xf1, CONTEXT_USER_DEFERRED, 77));
	forge_sample(at(&forge, 2, 10, 10), KERNEL(0xf2, CONTEXT_USER_DEFERRED, 77));
	forge_side_record(&forge, TYPE_CALLCHAIN_DEFERRED, 0, WORDS(77, 2, 0x1010, 0x1020), NULL);
	forge_sample(at(&forge, 3, 10, 10), KERNEL(0xf3, CONTEXT_USER_DEFERRED, 78));
	expect(&forge,
	       "1 app e 1 /app@20;/app@10;@f1\n2 app e 1 /app@20;/app@10;@f2\n3 app e 1 @f3\n",
	       "lost 1 user stack: the kernel deferred them, and they are not in forged\n");
}

static void the_launch_probe_gives_launches(void **state)
{
	SCOPED(forge) forge = start();
	struct perf_event_attr *attr = forge_event(&forge, "perfpipe_12:launch");

	attr->type = PERF_TYPE_TRACEPOINT;
	attr->sample_type |= PERF_SAMPLE_RAW;
	forge_record(&forge, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
		     WORDS(2, 0x1010, PAIR(10, 10), 1, 1, 0, PAIR(20, 0), 0, PAIR(0, 4000000000)));
	expect(&forge, "1 app launch 4000000000 /app@10\n", "");
}

static void perfs_own_total_of_lost_samples_is_not_counted_twice(void **state)
{
	SCOPED(forge) forge = start();

	forge_side_record(at(&forge, 1, 10, 10), PERF_RECORD_LOST, 0, WORDS(1, 30), NULL);
	forge_side_record(&forge, PERF_RECORD_LOST, 0, WORDS(1, 12), NULL);
	forge_side_record(at(&forge, 0, 0, 0), PERF_RECORD_LOST_SAMPLES, 0, WORDS(42), NULL);
	forge_side_record(&forge, PERF_RECORD_LOST_SAMPLES, MISC_LOST_BY_FILTER, WORDS(500), NULL);
	expect(&forge, "",
	       "lost 42 samples: perf could not keep up while it recorded forged; lower -F\n");
}

static void a_few_missed_periods_with_no_full_buffer_are_no_loss(void **state)
{
	SCOPED(forge) forge = start();

	forge_side_record(at(&forge, 0, 0, 0), PERF_RECORD_LOST_SAMPLES, 0, WORDS(3), NULL);
	expect(&forge, "", "");
	forge_side_record(&forge, PERF_RECORD_LOST_SAMPLES, 0, WORDS(20), NULL);
	expect(&forge, "",
	       "lost 23 samples: the kernel could not keep up while it recorded forged; lower "
	       "-F\n");
}

static void unknown_records_are_skipped_by_their_size(void **state)
{
	SCOPED(forge) forge = start();

	forge_record(&forge, 40, 0, WORDS(1, 2, 3));
	forge_record(&forge, 999, 0, SLICE("odd"));
	forge_sample(at(&forge, 1, 10, 10), USER(0x1010));
	forge_record(&forge, 200, 0, SLICE(""));
	expect(&forge, "1 app e 1 /app@10\n", "");
}

static void an_event_without_a_recorded_name_is_named_from_its_attributes(void **state)
{
	SCOPED(forge) forge = start();
	SCOPED(transcript) got = { 0 };

	forge.events.items[0].attr.exclude_kernel = 1;
	forge_sample(at(&forge, 1, 10, 10), USER(0x1010));
	assert_string_equal(transcript_read(&got, forge_finish(&forge, FORGE_KILLED_FILE, NULL)),
			    "1 app cpu-clock:u 1 /app@10\n");
	assert_non_null(strstr(buf_string(&got.losses), "perf was killed"));
}

static void a_saved_stack_of_another_machine_is_reported(void **state)
{
	SCOPED(forge) forge = start();
	struct perf_event_attr *attr = forge_event(&forge, "i686");

	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = 1;
	forge_record(&forge, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
		     WORDS(2, 0x1010, PAIR(10, 10), 1, 1, 0, PERF_SAMPLE_REGS_ABI_32, 0, 8, 0, 8));
	expect(&forge, "1 app i686 1 /app@10\n",
	       "lost 1 user stack: forged has DWARF stacks that are not x86-64's; "
	       "use `perfpipe parse --data`\n");
}

static void memory_stays_bounded_when_every_frame_is_new(void **state)
{
	SCOPED(forge) forge = start();
	SCOPED(transcript) got = { 0 };
	SCOPED(buf) wanted = { 0 };

	forge_mmap(&forge, 0, UINT32_MAX, 0, "/a");
	for (unsigned i = 1; i <= 200000; i++) {
		forge_sample(at(&forge, i, 10, 10), USER(i, i + 0x100000, i + 0x200000, 7));
		buf_printf(&wanted, "%u app e 1 /a@7;/a@%x;/a@%x;/a@%x\n", i, i + 0x200000,
			   i + 0x100000, i);
	}
	transcript_read(&got, forge_finish(&forge, FORGE_FILE, NULL));
	assert_true(slice_equal(buf_slice(&got.samples), buf_slice(&wanted)));
	assert_in_range(got.largest_catalog, 16 << 20, 40 << 20);
}

static void a_path_with_two_build_ids_gets_neither(void **state)
{
	SCOPED(perf_header) header = { 0 };
	struct perf_record rec = { .type = TYPE_BUILD_ID, .misc = PERF_RECORD_MISC_USER };

	rec.body = SLICE("pid:first build id      size/app\0");
	perf_header_update(&header, &rec);
	perf_header_update(&header, &rec);
	assert_int_equal(perf_header_build_id(&header, SLICE("/app")).len, PERF_BUILD_ID_SIZE);
	rec.body = SLICE("pid:other build id      size/app\0");
	perf_header_update(&header, &rec);
	assert_int_equal(perf_header_build_id(&header, SLICE("/app")).len, 0);
}

/* Adds the event of `perf record --off-cpu`, as the second. Thread 11 of the process is "io". */
static void add_off_cpu_event(struct forge *forge, uint64_t stack_field)
{
	struct perf_event_attr *attr = forge_event(forge, OFF_CPU_EVENT);

	attr->config = PERF_COUNT_SW_BPF_OUTPUT;
	attr->sample_type = (FORGE_LAYOUT & ~PERF_SAMPLE_CALLCHAIN) | stack_field;
	forge_comm(at(forge, 1, 10, 11), "io", 0);
}

static void expect_also_when_killed(struct forge *forge, const char *samples)
{
	SCOPED(transcript) got = { 0 };

	expect(forge, samples, "");
	assert_string_equal(transcript_read(&got, forge_finish(forge, FORGE_KILLED_FILE, NULL)),
			    samples);
}

#define NO_TIME "-9223372036854775808"

static void off_cpu_totals_are_waits_of_threads_that_ended_long_ago(void **state)
{
	SCOPED(forge) forge = start();

	add_off_cpu_event(&forge, PERF_SAMPLE_CALLCHAIN);
	forge_exit(at(&forge, 2, 10, 11));
	forge_exit(at(&forge, 2, 10, 10));
	for (uint32_t pid = 100; pid < 100 + 2 * TASKS_EXITED_KEPT; pid++)
		forge_exit(at(&forge, pid, pid, pid));
	forge_record(&forge, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
		     WORDS(2, 0x1010, PAIR(10, 11), OFF_CPU_TIMESTAMP, 3000000000, 3,
			   PERF_CONTEXT_USER, 0x1010, 0x1020));
	expect_also_when_killed(&forge, NO_TIME " io offcpu-time 3000000000 /app@20;/app@10\n");
}

static void add_raw_wait(struct forge *forge, uint16_t misc, uint64_t time, uint64_t thread,
			 uint64_t wait_ns)
{
	SCOPED(buf) body = { 0 };
	const uint32_t padding = 0, size = 7 * sizeof(uint64_t) + sizeof(padding);

	buf_add(&body, WORDS(2, 0, 0, time, 0));
	buf_add(&body, KEY_OF(size));
	buf_add(&body, WORDS(thread, wait_ns, 3, PERF_CONTEXT_USER, 0x1010, 0x1020, 0));
	buf_add(&body, KEY_OF(padding));
	forge_record(forge, PERF_RECORD_SAMPLE, misc, buf_slice(&body));
}

static void off_cpu_waits_in_raw_data_are_read_with_their_ids_in_either_order(void **state)
{
	SCOPED(forge) forge = start();

	add_off_cpu_event(&forge, PERF_SAMPLE_RAW);
	add_raw_wait(&forge, PERF_RECORD_MISC_KERNEL, 5, PAIR(10, 11), 700);
	add_raw_wait(&forge, PERF_RECORD_MISC_KERNEL, 6, PAIR(11, 10), 800);
	add_raw_wait(&forge, PERF_RECORD_MISC_USER, OFF_CPU_TIMESTAMP + 1, PAIR(10, 10), 900);
	expect_also_when_killed(&forge, "5 io offcpu-time 700 /app@20;/app@10\n"
					"6 io offcpu-time 800 /app@20;/app@10\n" NO_TIME
					" app offcpu-time 900 /app@20;/app@10\n");
}

static void a_tracepoint_in_a_pipe_is_named_from_the_tracing_data(void **state)
{
	const struct slice data = SLICE("\027\010Dtracing0.6\0"
					"\0\10"
					"\0\20\0\0"
					"header_page\0"
					"\1\0\0\0\0\0\0\0"
					"p"
					"header_event\0"
					"\1\0\0\0\0\0\0\0"
					"e"
					"\0\0\0\0"
					"\1\0\0\0"
					"sched\0"
					"\1\0\0\0"
					"\34\0\0\0\0\0\0\0"
					"name: sched_switch\nID: 1329\n");
	SCOPED(forge) forge = { .pid = 10, .tid = 10 };
	SCOPED(transcript) got = { 0 };
	struct perf_event_attr *attr = forge_event(&forge, "");

	attr->type = PERF_TYPE_TRACEPOINT;
	attr->config = 1329;
	forge_record(&forge, TYPE_TRACING_DATA, 0, WORDS(data.len));
	buf_add(&forge.records, data);
	forge_sample(at(&forge, 1, 10, 10), USER(0x1010));
	assert_string_equal(transcript_read(&got, forge_finish(&forge, FORGE_PIPE, NULL)),
			    "1 :10 sched:sched_switch 1 @1010\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_mapping_from_a_later_round_is_applied_by_its_time),
		cmocka_unit_test(shuffled_records_come_out_sorted),
		cmocka_unit_test(a_large_first_round_is_sorted_whole),
		cmocka_unit_test(records_too_late_to_be_sorted_are_reported),
		cmocka_unit_test(a_mapping_inside_another_leaves_both_its_ends),
		cmocka_unit_test(a_child_copies_the_mappings_and_a_thread_shares_them),
		cmocka_unit_test(the_old_program_ends_when_execve_returns),
		cmocka_unit_test(a_reused_pid_keeps_nothing_and_a_live_one_everything),
		cmocka_unit_test(a_bpf_program_has_its_name_while_it_is_loaded),
		cmocka_unit_test(every_field_of_a_sample_is_stepped_over),
		cmocka_unit_test(a_sample_of_only_an_address_weighs_its_events_period),
		cmocka_unit_test(each_member_of_a_sampled_group_weighs_what_it_counted),
		cmocka_unit_test(branch_records_give_the_callers),
		cmocka_unit_test(a_deferred_chain_joins_the_samples_with_its_cookie),
		cmocka_unit_test(off_cpu_totals_are_waits_of_threads_that_ended_long_ago),
		cmocka_unit_test(off_cpu_waits_in_raw_data_are_read_with_their_ids_in_either_order),
		cmocka_unit_test(a_tracepoint_in_a_pipe_is_named_from_the_tracing_data),
		cmocka_unit_test(the_launch_probe_gives_launches),
		cmocka_unit_test(perfs_own_total_of_lost_samples_is_not_counted_twice),
		cmocka_unit_test(a_few_missed_periods_with_no_full_buffer_are_no_loss),
		cmocka_unit_test(unknown_records_are_skipped_by_their_size),
		cmocka_unit_test(an_event_without_a_recorded_name_is_named_from_its_attributes),
		cmocka_unit_test(a_saved_stack_of_another_machine_is_reported),
		cmocka_unit_test(memory_stays_bounded_when_every_frame_is_new),
		cmocka_unit_test(a_path_with_two_build_ids_gets_neither),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
