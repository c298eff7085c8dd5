#include "import/perfdata/stacks.h"

#include "import/perfdata/places.h"
#include "stream/stack_root.h"
#include "unwind/unwind.h"

/* Processes number their layouts from 1 up, and the kernel from here up. */
#define FIRST_KERNEL_LAYOUT (UINT32_C(3) << 29)
#define BRANCH_WORDS 3

/* Whose addresses a part of a call chain has. */
enum side { SIDE_USER, SIDE_KERNEL, SIDE_OTHER };

struct stacks {
	struct places places;
	struct space kernel;
	uint32_t kernel_layout;
	struct unwinder *unwinder;
	struct unwind_space unwind_space;
	int64_t not_unwound;
	bool has_kernel_frames;

	/* The sample at hand. Its frames come leaf first, so they fill @frames from the end. */
	const struct process *process;
	int64_t time_ns;
	bool is_cut; /* unless it ends in a root by chance */
	frame_id *top;
	frame_id frames[STACK_MAX_DEPTH];
	struct unwind_frame unwound[UNWIND_MAX_DEPTH];
};

static struct binary *locate(struct unwind_space *space, uint64_t ip, uint64_t *address)
{
	struct stacks *stacks = CONTAINER_OF(space, struct stacks, unwind_space);
	const struct mapping *mapping = process_find(stacks->process, ip);

	if (!mapping)
		return NULL;
	*address = ip + mapping->bias;
	return images_binary(stacks->places.images, mapping->image);
}

struct stacks *stacks_new(struct images *images, struct catalog *cat)
{
	struct stacks *stacks = xcalloc(1, sizeof(*stacks));

	stacks->places.images = images;
	stacks->places.cat = cat;
	stacks->kernel_layout = FIRST_KERNEL_LAYOUT;
	stacks->unwinder = unwinder_new();
	stacks->unwind_space.locate = locate;
	return stacks;
}

void stacks_free(struct stacks *stacks)
{
	if (!stacks)
		return;
	places_fini(&stacks->places);
	space_fini(&stacks->kernel);
	unwinder_free(stacks->unwinder);
	free(stacks);
}

void stacks_forget_frames(struct stacks *stacks)
{
	places_clear(&stacks->places);
}

void stacks_map_kernel(struct stacks *stacks, struct mapping mapping)
{
	stacks->kernel_layout += space_map(&stacks->kernel, mapping);
}

void stacks_report(const struct stacks *stacks, const char *file_name, struct sink *sink)
{
	if (stacks->not_unwound)
		sink_lose(sink, stacks->not_unwound, "user stacks",
			  "%s has DWARF stacks that are not x86-64's; use `perfpipe parse --data`",
			  file_name);
	if (stacks->has_kernel_frames && !stacks->kernel.mappings.len)
		sink_note(sink,
			  "the kernel's frames have no names: %s does not say where it was loaded; "
			  "see kernel.kptr_restrict",
			  file_name);
}

static struct frame_run name_visit(struct stacks *stacks, enum side side, struct visit visit)
{
	const struct mapping *mapping = NULL;

	if (side == SIDE_USER)
		mapping = process_find(stacks->process, visit.ip);
	else if (side == SIDE_KERNEL)
		mapping = space_find(&stacks->kernel, visit.ip);
	stacks->has_kernel_frames |= side == SIDE_KERNEL;
	/*
	 * Code without frame pointers leaves data in a chain. Kept apart by value, it made over 40%
	 * of the benchmark's distinct frames.
	 */
	if (side == SIDE_USER && !mapping && visit.is_return && stacks->process->space.mappings.len)
		visit.ip = 0;
	return places_name(&stacks->places, visit, mapping, side == SIDE_KERNEL, stacks->time_ns);
}

static inline void push(struct stacks *stacks, enum side side, uint64_t ip, bool is_return)
{
	struct visit visit = { .ip = ip,
			       .layout = FIRST_KERNEL_LAYOUT - 1,
			       .is_return = is_return };

	if (side != SIDE_OTHER)
		visit.layout = side == SIDE_USER ? stacks->process->layout : stacks->kernel_layout;

	const struct frame_run *known = places_recall(&stacks->places, visit);
	struct frame_run run = likely(known) ? *known : name_visit(stacks, side, visit);
	size_t room = (size_t)(stacks->top - stacks->frames);

	if (likely(run.is_single && room)) {
		*--stacks->top = run.value;
	} else if (!run.is_single) {
		struct stack list = places_list(&stacks->places, run);

		for (size_t i = 1; i <= MIN(list.depth, room); i++)
			*--stacks->top = list.frames[list.depth - i];
	}
}

static enum side side_of_mode(unsigned mode)
{
	if (mode == PERF_RECORD_MISC_KERNEL)
		return SIDE_KERNEL;
	return mode == PERF_RECORD_MISC_USER || !mode ? SIDE_USER : SIDE_OTHER;
}

static enum side side_of_mark(uint64_t mark)
{
	if (mark == (uint64_t)PERF_CONTEXT_KERNEL)
		return SIDE_KERNEL;
	return mark == (uint64_t)PERF_CONTEXT_USER ? SIDE_USER : SIDE_OTHER;
}

static bool is_mark(uint64_t word)
{
	/* The marks are multiples of 32. Other such words are rubbish from a broken frame chain. */
	return word >= (uint64_t)PERF_CONTEXT_MAX && word % 32 == 0;
}

/*
 * Each part of a chain starts where its side was interrupted, and goes on with return addresses.
 * Returns whether there was a user's part.
 */
static bool push_chain(struct stacks *stacks, enum side side, struct slice chain)
{
	bool is_return = false, has_user_part = false;

	for (size_t i = 0; i < word_count(chain); i++) {
		uint64_t word = word_at(chain, i);

		if (likely(!is_mark(word))) {
			push(stacks, side, word, is_return);
			is_return = true;
			has_user_part |= side == SIDE_USER;
		} else if (word == CONTEXT_USER_DEFERRED) {
			break;
		} else {
			side = side_of_mark(word);
			is_return = false;
		}
	}
	return has_user_part;
}

/* With --call-graph lbr the CPU's records of calls stand for the callers in the user's part. */
static void push_branches(struct stacks *stacks, enum side side, const struct perf_sample *sample)
{
	struct slice chain = sample->callchain;

	for (size_t i = 0; i < word_count(chain); i++)
		if (word_at(chain, i) == (uint64_t)PERF_CONTEXT_USER)
			chain = slice_head(chain, (i + 2) * sizeof(uint64_t));
	if (!push_chain(stacks, side, chain))
		push(stacks, SIDE_USER,
		     side == SIDE_USER ? sample->ip : word_at(sample->branches, 1), false);
	for (size_t i = 0; i < word_count(sample->branches); i += BRANCH_WORDS)
		push(stacks, SIDE_USER, word_at(sample->branches, i), false);
}

static bool is_x86_64(const struct perf_header *header, const struct perf_record *rec)
{
	if (rec->sample.user_abi != PERF_SAMPLE_REGS_ABI_64)
		return false;
	/* A killed recording names no machine, but only x86-64 has as few as 24 registers. */
	return header->arch ? !strcmp(header->arch, "x86_64")
			    : rec->event->attr.sample_regs_user >> 24 == 0;
}

static void push_unwound(struct stacks *stacks, const struct perf_record *rec)
{
	struct unwind_sample state = { rec->event->attr.sample_regs_user,
				       rec->sample.user_registers, rec->sample.user_stack };

	if (!is_x86_64(stacks->places.images->header, rec)) {
		stacks->not_unwound++;
		return;
	}

	size_t depth =
		unwinder_walk(stacks->unwinder, &state, &stacks->unwind_space, stacks->unwound);

	for (size_t i = 0; i < depth; i++)
		push(stacks, SIDE_USER, stacks->unwound[i].ip, false);
	stacks->is_cut = depth && !unwinder_reached_root(stacks->unwinder);
}

/* The kernel stops walking at a number of frames, and leaves no sign of it. */
static bool fills_chain(const struct perf_event_attr *attr, struct slice chain)
{
	size_t limit = attr->sample_max_stack ?: PERF_DEFAULT_MAX_FRAMES, frames = 0;

	if (likely(word_count(chain) < limit))
		return false;
	for (size_t i = 0; i < word_count(chain); i++)
		frames += !is_mark(word_at(chain, i));
	return frames == limit;
}

stack_id stacks_add(struct stacks *stacks, const struct perf_record *rec,
		    const struct process *process, struct slice late_chain)
{
	const struct perf_event_attr *attr = &rec->event->attr;
	const struct perf_sample *sample = &rec->sample;
	enum side side = side_of_mode(perf_record_mode(rec));
	frame_id *bottom = stacks->frames + ARRAY_LEN(stacks->frames);

	stacks->process = process;
	stacks->time_ns = (int64_t)rec->time_ns;
	stacks->top = bottom;
	stacks->is_cut = fills_chain(attr, sample->callchain) || fills_chain(attr, late_chain);
	if (sample->branches.len && (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
		push_branches(stacks, side, sample);
	else if (!push_chain(stacks, side, sample->callchain) && sample->user_registers.len &&
		 (attr->sample_type & PERF_SAMPLE_STACK_USER))
		push_unwound(stacks, rec);
	push_chain(stacks, SIDE_USER, late_chain);
	if (stacks->top == bottom && (attr->sample_type & PERF_SAMPLE_IP))
		push(stacks, side, sample->ip, false);

	struct catalog *cat = stacks->places.cat;
	stack_id id = catalog_add_stack(cat, stacks->top, (size_t)(bottom - stacks->top));

	return unlikely(stacks->is_cut) ? stack_mark_truncated(cat, id) : id;
}
