#include "sampler_inject/recorder.h"

#include <sched.h>
#include <stdatomic.h>

#include "guest/system.h"
#include "sampler_inject/process.h"
#include "sampler_inject/signals.h"
#include "sampler_inject/stack_tree.h"
#include "sampler_inject/x86_64.h"

#define MAX_RECORDERS 256
#define STACK_BYTES (64 * 1024)
#define MAX_KERNEL_STACKS 64

/* Mapped, because few of its pages are ever touched. */
struct recorder {
	_Alignas(64) char stack[STACK_BYTES];
	struct guard guard;
	struct sample_file file;
	struct kernel_stack kernel;
	struct trace native;
	struct python_stack python;
	struct stack_tree tree;
	_Alignas(64) char unwinder[];
};

static struct {
	atomic_bool is_claimed;
	struct recorder *recorder;
} pool[MAX_RECORDERS];

static atomic_uint noted_obstacles;
static atomic_bool has_samples;
static __thread struct recorder *claimed __attribute__((tls_model("initial-exec")));

static size_t recorder_size(void)
{
	return sizeof(struct recorder) + unwinder_size();
}

static struct recorder *make_recorder(void)
{
	size_t size = recorder_size();
	struct recorder *recorder = system_allocate(size);

	if (!recorder)
		return NULL;
	system_advise(recorder, size, MADV_DONTFORK);
	system_advise(recorder, size, MADV_NOHUGEPAGE);
	recorder->native.has_frame_pointers = process_is_virtual_machine();
	recorder->tree.file = &recorder->file;
	return recorder;
}

void recorder_run(void (*function)(void *), void *argument)
{
	size_t at = 0;

	while (at < MAX_RECORDERS && atomic_exchange(&pool[at].is_claimed, true))
		at++;
	if (at == MAX_RECORDERS)
		return;
	if (!pool[at].recorder)
		pool[at].recorder = make_recorder();
	claimed = pool[at].recorder;
	if (claimed)
		call_on_stack(argument, function, claimed->stack + STACK_BYTES);
	claimed = NULL;
	atomic_store(&pool[at].is_claimed, false);
}

void recorder_run_from_program(void (*function)(void *), void *argument)
{
	sigset_t before;

	signals_block_all(&before);
	recorder_run(function, argument);
	signals_restore(&before);
}

/* A full file is followed by a new one, which must define everything again. */
static bool prepare_file(struct recorder *recorder)
{
	if (sample_file_is_full(&recorder->file)) {
		sample_file_close(&recorder->file);
		stack_tree_clear(&recorder->tree);
	}
	return recorder->file.header || sample_file_create(&recorder->file);
}

static void add_sample(struct recorder *recorder, const struct sample_request *request,
		       struct sample_taken taken)
{
	taken.head = (struct sample_head){ (uint16_t)request->kind, sizeof(taken) };
	sample_file_add(&recorder->file, &taken.head);
}

/* A long system call spans many ticks, and the log has as many of its stacks to share them. */
static void add_kernel_samples(struct recorder *recorder, const struct sample_request *request,
			       struct sample_taken taken)
{
	uint32_t leaves[MAX_KERNEL_STACKS];
	uint64_t position = 0, wanted = (taken.weight_ns + tick_ns / 2) / tick_ns;
	size_t count = 0;

	while (request->kernel_log && count < wanted && count < MAX_KERNEL_STACKS &&
	       kernel_log_find(request->kernel_log, request->context, &position, &recorder->kernel))
		leaves[count++] =
			stack_tree_add_kernel(&recorder->tree, taken.node, &recorder->kernel);
	if (!count)
		leaves[count++] = stack_tree_add_kernel(&recorder->tree, taken.node, NULL);
	taken.weight_ns /= count;
	for (size_t i = 0; i < count; i++, taken.cpu_ns = 0) {
		taken.node = leaves[i];
		add_sample(recorder, request, taken);
	}
}

static bool take_stack(struct recorder *recorder, const struct sample_request *request)
{
	guard_reset(&recorder->guard);
	recorder->guard.trusted_start = request->stack_start;
	recorder->guard.trusted_size = request->stack_end - request->stack_start;
	cpython_walk_at_signal(&recorder->python, &recorder->guard);
	if (recorder->python.is_changing && request->may_be_put_off)
		return false;
	trace_take_at_signal(&recorder->native, request->context, (void *)recorder->unwinder,
			     &recorder->guard);
	if (recorder->native.has_generated_code && process_leaves_generated_code()) {
		process_stop();
		return false;
	}
	cpython_anchor(&recorder->python, &recorder->native);
	return true;
}

bool recorder_record(const struct sample_request *request)
{
	struct recorder *recorder = claimed;
	struct sample_taken taken = request->taken;

	/* A process that never gave a sample needs no file. */
	if (request->context ? !take_stack(recorder, request) : !atomic_load(&has_samples))
		return false;
	atomic_store(&has_samples, true);
	if (!recorder->file.header && !process_may_record())
		return false;
	if (!prepare_file(recorder)) {
		process_stop();
		return false;
	}
	if (request->context)
		taken.node = stack_tree_add(&recorder->tree, &recorder->native, &recorder->python,
					    &recorder->guard);
	taken.cpu = (uint32_t)sched_getcpu();
	if (request->is_in_kernel)
		add_kernel_samples(recorder, request, taken);
	else
		add_sample(recorder, request, taken);
	if (recorder->file.has_stopped)
		process_stop();
	return !recorder->file.has_stopped;
}

static void add_obstacle(void *bit)
{
	if (prepare_file(claimed))
		claimed->file.header->obstacles |= *(const uint32_t *)bit;
}

void recorder_note(enum sample_obstacle obstacle)
{
	uint32_t bit = 1u << obstacle;

	if (atomic_fetch_or(&noted_obstacles, bit) & bit)
		return;
	if (claimed)
		add_obstacle(&bit);
	else
		recorder_run_from_program(add_obstacle, &bit);
}

static void mark_stopped(void *unused)
{
	(void)unused;
	if (claimed->file.header)
		claimed->file.header->flags |= HEADER_STOPPED;
}

void recorder_stop(void)
{
	if (claimed)
		mark_stopped(NULL);
	else if (atomic_load(&has_samples))
		recorder_run_from_program(mark_stopped, NULL);
}

void recorder_release(void)
{
	for (size_t at = 0; at < MAX_RECORDERS; at++) {
		if (atomic_exchange(&pool[at].is_claimed, true) || !pool[at].recorder)
			continue;
		if (pool[at].recorder->file.header)
			sample_file_close(&pool[at].recorder->file);
		system_unmap(pool[at].recorder, recorder_size());
	}
}

void recorder_forget_parent(void)
{
	memset(pool, 0, sizeof(pool));
	atomic_store(&noted_obstacles, 0);
	atomic_store(&has_samples, false);
}
