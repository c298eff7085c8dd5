/* The in-process unwinder, against glibc's backtrace() at the same place. */
#include <alloca.h>
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "guest/trace.h"

#include <cmocka.h>

#define FRAME static __attribute__((noinline))
#define NOT_A_TAIL_CALL() __asm__ volatile("" : : : "memory")
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static struct trace *trace;
static void *plain[2 * MAX_NATIVE_DEPTH];
static size_t plain_depth, walks, disagreements;
static volatile bool is_stepping;

/* Where a signal stopped a frame, our address is one more, as a return address would be. */
static bool agree(uintptr_t ours, const void *theirs)
{
	return ours - (uintptr_t)theirs <= 1;
}

/* The last walk from each of some frames, and the words of its footprint. */
static struct earlier_walk {
	const uintptr_t *frame;
	struct trace trace;
	uintptr_t values[MAX_FOOTPRINT_WORDS];
} earlier_walks[509];
static size_t repeats, changes;

UNSANITIZED static bool has_same_words(const struct earlier_walk *earlier)
{
	const struct footprint *footprint = &earlier->trace.footprint;

	for (size_t i = 0; i < footprint->word_count; i++)
		if (earlier->values[i] != earlier->frame[footprint->words[i]])
			return false;
	return true;
}

/* A footprint that fits must be that of the same stack. */
UNSANITIZED FRAME void take_trace(void)
{
	const uintptr_t *frame = __builtin_frame_address(0);
	struct earlier_walk *earlier = &earlier_walks[(uintptr_t)frame % COUNT_OF(earlier_walks)];
	bool may_repeat = earlier->frame == frame &&
			  trace_may_repeat(trace, frame, &earlier->trace.footprint);
	bool fits = may_repeat && has_same_words(earlier);

	trace_take_above(trace, frame);
	repeats += fits;
	changes += may_repeat && !fits;
	disagreements += fits && (earlier->trace.depth != trace->depth ||
				  memcmp(earlier->trace.ips, trace->ips,
					 trace->depth * sizeof(trace->ips[0])) != 0);
	earlier->frame = frame;
	earlier->trace = *trace;
	for (size_t i = 0; i < trace->footprint.word_count; i++)
		earlier->values[i] = frame[trace->footprint.words[i]];
}

FRAME void compare(void)
{
	size_t first = 0;
	bool same;

	plain_depth = backtrace(plain, COUNT_OF(plain));
	take_trace();
	/* The two differ up to this function's frame; a sanitizer adds one of its own. */
	while (first < plain_depth && plain[first] != __builtin_return_address(0))
		first++;
	same = trace->depth == MAX_NATIVE_DEPTH || trace->depth - 1 == plain_depth - first;
	for (size_t i = 1; same && i < trace->depth; i++)
		same = agree(trace->ips[i], plain[first + i - 1]);
	walks++;
	disagreements += !same;
}

/* A path is a number whose digits choose the kind of each frame. */
static void follow(uint64_t path);

FRAME void small_frame(uint64_t path)
{
	follow(path);
	NOT_A_TAIL_CALL();
}

FRAME void large_frame(uint64_t path)
{
	char frame[70000];

	KEEP(frame);
	follow(path);
	KEEP(frame);
}

FRAME void variable_frame(uint64_t path)
{
	char *frame = alloca(path % 1000 + 1);

	KEEP(frame);
	follow(path);
	KEEP(frame);
}

FRAME void aligned_frame(uint64_t path)
{
	_Alignas(256) char frame[256];

	KEEP(frame);
	follow(path);
	KEEP(frame);
}

/* GCC describes this one with DWARF expressions. */
FRAME void aligned_variable_frame(uint64_t path)
{
	_Alignas(256) char frame[256];
	char *more = alloca(path % 1000 + 1);

	KEEP(frame);
	KEEP(more);
	follow(path);
	KEEP(frame);
}

/* Keeps enough values alive to use rbp as an ordinary register. */
FRAME void busy_frame(uint64_t path)
{
	uint64_t a = path, b = path, c = path, d = path, e = path, f = path;

	__asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f));
	follow(path);
	__asm__ volatile("" : : "r"(a), "r"(b), "r"(c), "r"(d), "r"(e), "r"(f));
}

static int follow_from_libc(const void *path, const void *other)
{
	follow(*(const uint64_t *)path);
	return 0;
}

FRAME void libc_frames(uint64_t path)
{
	uint64_t paths[] = { path, path };

	qsort(paths, COUNT_OF(paths), sizeof(paths[0]), follow_from_libc);
}

static void follow(uint64_t path)
{
	static void (*const kinds[])(
		uint64_t) = { small_frame, large_frame, variable_frame,	       aligned_frame,
			      busy_frame,  libc_frames, aligned_variable_frame };

	if (path)
		kinds[path % COUNT_OF(kinds)](path / COUNT_OF(kinds));
	else if (!is_stepping)
		compare();
}

static int begin(void **state)
{
	trace = calloc(1, sizeof(*trace));
	walks = disagreements = repeats = changes = 0;
	return 0;
}

static int end(void **state)
{
	free(trace);
	return 0;
}

static void assert_agreed(size_t least_walks)
{
	assert_true(walks >= least_walks);
	assert_int_equal(disagreements, 0);
}

static void *follow_many(void *unused)
{
	for (uint64_t path = 0; path < 5000; path++)
		follow(path * 2654435761u % 1000000);
	return NULL;
}

static void mixed_frames_agree(void **state)
{
	follow_many(NULL);
	assert_agreed(5000);
	assert_false(trace->truncated);
}

static void a_thread_is_walked_to_its_start(void **state)
{
	pthread_t thread;

	pthread_create(&thread, NULL, follow_many, NULL);
	pthread_join(thread, NULL);
	assert_agreed(5000);
	assert_false(trace->truncated);
}

#ifdef __x86_64__
static void a_stack_that_comes_again_fits_its_footprint(void **state)
{
	for (volatile uint64_t turn = 0; turn < 2000; turn++)
		follow(turn / 2 * 2654435761u % 1000000);
	assert_agreed(2000);
	/* ASan's qsort() compares twice, which adds walks but no new stacks. */
	assert_in_range(repeats, 1000, walks - 900);
	assert_true(changes > 10);
}

FRAME void inner_with_room(size_t bytes)
{
	char *room = alloca(bytes);

	KEEP(room);
	compare();
	KEEP(room);
}

#define OUTER_WITH_ROOM(name, number)                     \
	FRAME void name(size_t bytes, size_t inner_bytes) \
	{                                                 \
		char *room = alloca(bytes);               \
                                                          \
		KEEP(room + (number));                    \
		inner_with_room(inner_bytes);             \
		KEEP(room);                               \
	}

OUTER_WITH_ROOM(first_with_room, 1)
OUTER_WITH_ROOM(second_with_room, 2)

FRAME void pick_with_room(size_t turn)
{
	static void (*const outers[])(size_t, size_t) = { first_with_room, second_with_room };

	outers[turn](turn ? 1024 : 4096, turn ? 4096 : 1024);
	NOT_A_TAIL_CALL();
}

/* The first stack's return address is still there, in memory that the second does not use. */
static void stale_return_addresses_do_not_fit(void **state)
{
	for (volatile size_t turn = 0; turn < 2; turn++)
		pick_with_room(turn);
	assert_agreed(2);
	assert_int_equal(changes, 1);
}

#define TRAP_FLAG 0x100

static void *root;

FRAME void set_flags(uint64_t flags)
{
	__asm__ volatile("push %0; .cfi_adjust_cfa_offset 8; popf; .cfi_adjust_cfa_offset -8"
			 :
			 : "r"(flags)
			 : "cc", "memory");
}

static void on_step(int signal, siginfo_t *info, void *context)
{
	static struct unwinder *unwinder;
	static struct guard guard;
	size_t first;

	unwinder = unwinder ?: calloc(1, unwinder_size());
	guard_reset(&guard);
	trace_take_at_signal(trace, context, unwinder, &guard);
	plain_depth = backtrace(plain, COUNT_OF(plain));
	first = plain_depth - trace->depth;
	walks++;
	disagreements += trace->truncated || trace->ips[trace->depth - 1] != (uintptr_t)root;
	/* backtrace() itself stops in the PLT of some linkers. */
	for (size_t i = 0; plain[plain_depth - 1] == root && !disagreements && i < trace->depth;
	     i++)
		disagreements += !agree(trace->ips[i], plain[first + i]);
}

/* The trap flag stops the thread in every prologue, epilogue and PLT stub on the way. */
static void a_signal_at_any_instruction_gives_the_whole_stack(void **state)
{
	struct sigaction action = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO };

	follow(5);
	root = plain[plain_depth - 1];
	sigaction(SIGTRAP, &action, NULL);
	is_stepping = true;
	set_flags(TRAP_FLAG);
	for (uint64_t path = 1; path < 50; path++)
		follow(path);
	set_flags(0);
	is_stepping = false;
	assert_agreed(2000);
}

/* As in libraries' assembly: with no tables, or with tables that describe only the entry. */
#define UNDESCRIBED(name, start, end)                                                \
	void name(void (*callee)(uint64_t));                                         \
	__asm__(".text; " #name ": " start "; push %rbp; push %rbx; mov %rsp, %rbx;" \
		"sub $4096, %rsp; and $-64, %rsp; mov %rdi, %rax; mov $3, %ebp;"     \
		"1: dec %ebp; jz 2f; jmp 1b; 2: xor %edi, %edi; call *%rax;"         \
		"mov %rbx, %rsp; pop %rbx; pop %rbp; ret; " end)

UNDESCRIBED(without_tables, "", "");
UNDESCRIBED(with_wrong_tables, ".cfi_startproc", ".cfi_endproc");

static uintptr_t expected_caller;

static void on_step_without_tables(int signal, siginfo_t *info, void *context)
{
	static struct unwinder *unwinder;
	static struct guard guard;
	size_t found = 0;

	unwinder = unwinder ?: calloc(1, unwinder_size());
	guard_reset(&guard);
	trace_take_at_signal(trace, context, unwinder, &guard);
	for (size_t i = 0; i < trace->depth; i++)
		found += trace->ips[i] == expected_caller;
	walks++;
	disagreements += trace->truncated || found != 1;
}

FRAME void step_through(void (*function)(void (*)(uint64_t)))
{
	expected_caller = (uintptr_t)__builtin_return_address(0);
	set_flags(TRAP_FLAG);
	function(follow);
	set_flags(0);
	NOT_A_TAIL_CALL();
}

static void code_without_true_tables_is_left_by_its_epilogue(void **state)
{
	struct sigaction action = { .sa_sigaction = on_step_without_tables,
				    .sa_flags = SA_SIGINFO };

	sigaction(SIGTRAP, &action, NULL);
	is_stepping = true;
	step_through(without_tables);
	step_through(with_wrong_tables);
	is_stepping = false;
	assert_agreed(40);
}

static void a_wrong_stack_pointer_ends_the_walk(void **state)
{
	struct unwinder *unwinder = calloc(1, unwinder_size());
	static struct guard guard;
	ucontext_t context;

	getcontext(&context);
	context.uc_mcontext.gregs[REG_RSP] = context.uc_mcontext.gregs[REG_RBP] = 1 << 16;
	guard_reset(&guard);
	trace_take_at_signal(trace, &context, unwinder, &guard);
	assert_int_equal(trace->depth, 1);
	assert_true(trace->truncated);
	free(unwinder);
}
#endif

static void on_signal(int signal)
{
	follow(1234);
}

static void a_signal_frame_is_crossed_and_leaves_the_cache_right(void **state)
{
	struct sigaction action = { .sa_handler = on_signal };

	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
	assert_false(trace->truncated);
	follow(1234);
	assert_agreed(2);
	assert_false(trace->truncated);
}

FRAME void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		compare();
	NOT_A_TAIL_CALL();
}

static void too_deep_a_stack_keeps_its_leaves(void **state)
{
	recurse(MAX_NATIVE_DEPTH + 10);
	assert_agreed(1);
	assert_int_equal(trace->depth, MAX_NATIVE_DEPTH);
	assert_true(trace->truncated);
}

static void code_without_tables_ends_the_walk(void **state)
{
#ifdef __x86_64__
	/* push %rax; call *%rdi; pop %rax; ret */
	static const uint8_t code[] = { 0x50, 0xff, 0xd7, 0x58, 0xc3 };
	char *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	memcpy(page, code, sizeof(code));
	if (mprotect(page, sizeof(code), PROT_READ | PROT_EXEC) != 0)
		skip();
	((void (*)(void (*)(void)))page)(compare);
	assert_agreed(1);
	assert_int_equal(trace->ips[trace->depth - 1], (uintptr_t)page + 3);
	assert_true(trace->truncated);
	munmap(page, sizeof(code));
#else
	skip();
#endif
}

static void on_other_stack(void)
{
	follow(4321);
}

static void a_coroutine_stack_is_walked(void **state)
{
	static char stack[1 << 20];
	ucontext_t caller, coroutine;

	compare();
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, on_other_stack, 0);
	swapcontext(&caller, &coroutine);
	assert_agreed(2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(mixed_frames_agree, begin, end),
		cmocka_unit_test_setup_teardown(a_thread_is_walked_to_its_start, begin, end),
#ifdef __x86_64__
		cmocka_unit_test_setup_teardown(a_stack_that_comes_again_fits_its_footprint, begin,
						end),
		cmocka_unit_test_setup_teardown(stale_return_addresses_do_not_fit, begin, end),
		cmocka_unit_test_setup_teardown(a_signal_at_any_instruction_gives_the_whole_stack,
						begin, end),
		cmocka_unit_test_setup_teardown(code_without_true_tables_is_left_by_its_epilogue,
						begin, end),
		cmocka_unit_test_setup_teardown(a_wrong_stack_pointer_ends_the_walk, begin, end),
#endif
		cmocka_unit_test_setup_teardown(
			a_signal_frame_is_crossed_and_leaves_the_cache_right, begin, end),
		cmocka_unit_test_setup_teardown(too_deep_a_stack_keeps_its_leaves, begin, end),
		cmocka_unit_test_setup_teardown(code_without_tables_ends_the_walk, begin, end),
		cmocka_unit_test_setup_teardown(a_coroutine_stack_is_walked, begin, end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
