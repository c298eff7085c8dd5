/*
 * A recording has thousands of distinct addresses, and tens of millions of visits to them. Each is
 * named once for each binary. In front of that is a direct-mapped cache, by the address and by a
 * number that changes with the process's mappings, so that most visits are one comparison.
 */
#include "import/perfdata/stacks.h"

#include "stream/stack_root.h"
#include "unwind/unwind.h"

#define PLACES_CACHE_BITS 14

/* The frames at one address. Most have one, which is then held here and needs no second load. */
struct frame_run {
	uint32_t is_single : 1;
	uint32_t value : 31; /* the frame, or the place in places.lists of a count and the frames */
};

/* An address as a sample has it, and the number of the mappings that it is to be read against. */
struct visit {
	uint64_t ip;
	uint32_t layout;
	bool is_return;
};

/* Set the first two, which are borrowed, and zero the rest. */
struct places {
	struct images *images;
	struct catalog *cat;
	VEC(struct map) by_image; /* two each, for return addresses and others */
	VEC(uint32_t) lists;
	/* The last visit with each hash, which spares the search of the mappings. */
	struct cached_visit {
		uint64_t ip;
		uint32_t context;
		struct frame_run run;
	} cache[1 << PLACES_CACHE_BITS];
	/* The slots of JIT code whose address is used again, and the time of the first such reuse.
	 */
	VEC(struct cached_visit *) expiring;
	int64_t expiry_ns;
};

static inline uint32_t visit_context(struct visit visit)
{
	return visit.layout << 1 | visit.is_return;
}

static inline struct cached_visit *places_slot(struct places *places, struct visit visit)
{
	return &places->cache[visit.ip * UINT64_C(0x9e3779b97f4a7c15) >> (64 - PLACES_CACHE_BITS)];
}

/* What places_name() last gave for @visit, or NULL. */
static inline const struct frame_run *places_recall(struct places *places, struct visit visit)
{
	const struct cached_visit *slot = places_slot(places, visit);

	return slot->ip == visit.ip && slot->context == visit_context(visit) ? &slot->run : NULL;
}

/* The frames of a run that is not single. Borrowed until the next places_name(). */
static inline struct stack places_list(const struct places *places, struct frame_run run)
{
	const uint32_t *list = places->lists.items + run.value;

	return (struct stack){ list + 1, list[0] };
}

/* The value in an image's map. Zero is none, as no run is zero. */
union known_place {
	uint64_t bits;
	struct {
		struct frame_run run;
		uint32_t version;
	};
};

static void places_fini(struct places *places)
{
	vec_for_each(&places->by_image, map)
		map_fini(map);
	vec_fini(&places->by_image);
	vec_fini(&places->lists);
	vec_fini(&places->expiring);
}

/* Forgets every frame, as is needed after catalog_clear(). */
static void places_clear(struct places *places)
{
	places_fini(places);
	memset(places->cache, 0, sizeof(places->cache));
}

static struct frame_run single(frame_id frame)
{
	return (struct frame_run){ true, frame & INT32_MAX };
}

static struct frame_run add_plain_frame(struct catalog *cat, const struct image *function,
					uint64_t ip, bool is_kernel)
{
	struct frame frame = { .address = ip, .flags = is_kernel ? FRAME_KERNEL : 0 };

	if (function) {
		frame.symbol = catalog_add_name(cat, function->id.path);
		frame.offset = ip - function->id.address;
		frame.dso = catalog_add_dso(cat, function->id.path, SLICE(""));
	}
	return single(catalog_add_frame(cat, &frame));
}

static struct frame_run add_frames(struct places *places, struct binary *binary, struct place place)
{
	size_t at = MAX(places->lists.len, 1);

	vec_reserve(&places->lists, at + 1 + BINARY_MAX_FRAMES);

	uint32_t *list = places->lists.items + at;

	list[0] = (uint32_t)binary_frames(binary, place, places->cat, list + 1);
	if (list[0] == 1)
		return single(list[1]);
	places->lists.len = at + 1 + list[0];
	return (struct frame_run){ false, at & INT32_MAX };
}

static struct frame_run name_in_binary(struct places *places, const struct image *image,
				       struct place place)
{
	struct map *map = vec_at(&places->by_image, 2 * image->number + place.is_return);
	uint64_t *bits = map_put(map, place.address);
	union known_place known = { *bits };

	if (!known.bits || known.version != place.version) {
		known.run = add_frames(places, image->binary, place);
		known.version = place.version;
		*bits = known.bits;
	}
	return known.run;
}

static void places_expire(struct places *places)
{
	vec_for_each(&places->expiring, slot)
		**slot = (struct cached_visit){ 0 };
	places->expiring.len = 0;
}

static void places_expire_at(struct places *places, struct cached_visit *slot, int64_t time_ns)
{
	if (time_ns == INT64_MAX)
		return;
	if (places->expiring.len == ARRAY_LEN(places->cache))
		places_expire(places);
	places->expiry_ns = places->expiring.len ? MIN(places->expiry_ns, time_ns) : time_ns;
	vec_push(&places->expiring, slot);
}

/* Names @visit, which is in @mapping or, if that is NULL, in no code that is known. */
static struct frame_run places_name(struct places *places, struct visit visit,
				    const struct mapping *mapping, bool is_kernel, int64_t time_ns)
{
	struct image *image = mapping ? mapping->image : NULL;
	struct cached_visit *slot = places_slot(places, visit);
	struct frame_run run;

	if (image && images_binary(places->images, image)) {
		struct place place = { .address = visit.ip + mapping->bias,
				       .is_return = visit.is_return };

		place.version =
			binary_version(image->binary, place.address - place.is_return, time_ns);
		if (place.version)
			places_expire_at(places, slot,
					 binary_version_end(image->binary,
							    place.address - place.is_return,
							    time_ns));
		run = name_in_binary(places, image, place);
	} else {
		run = add_plain_frame(places->cat, image, visit.ip, is_kernel);
	}
	*slot = (struct cached_visit){ visit.ip, visit_context(visit), run };
	return run;
}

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
	if (side == SIDE_USER && !mapping && visit.is_return &&
	    stacks->process->space.mappings.len) {
		visit.ip = 0;

		const struct frame_run *known = places_recall(&stacks->places, visit);

		if (known)
			return *known;
	}
	return places_name(&stacks->places, visit, mapping, side == SIDE_KERNEL, stacks->time_ns);
}

static uint32_t layout_of(const struct stacks *stacks, enum side side)
{
	if (side == SIDE_OTHER)
		return FIRST_KERNEL_LAYOUT - 1;
	return side == SIDE_USER ? stacks->process->layout : stacks->kernel_layout;
}

static inline void push(struct stacks *stacks, enum side side, uint64_t ip, bool is_return)
{
	struct visit visit = { ip, layout_of(stacks, side), is_return };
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

/* Pushes return addresses from word @at on, while the cache has one frame for each. Returns the
 * next. */
static size_t push_cached(struct stacks *stacks, enum side side, struct slice chain, size_t at)
{
	struct visit visit = { .layout = layout_of(stacks, side), .is_return = true };
	frame_id *top = stacks->top;
	size_t end = MIN(word_count(chain), at + (size_t)(top - stacks->frames));

	/* A mark is never in the cache. */
	for (; at < end; at++) {
		visit.ip = word_at(chain, at);

		const struct frame_run *run = places_recall(&stacks->places, visit);

		if (!run || !run->is_single)
			break;
		*--top = run->value;
	}
	stacks->top = top;
	return at;
}

/*
 * Each part of a chain starts where its side was interrupted, and goes on with return addresses.
 * Returns whether there was a user's part.
 */
static bool push_chain(struct stacks *stacks, enum side side, struct slice chain)
{
	bool is_return = false, has_user_part = false;

	for (size_t i = 0; i < word_count(chain);) {
		uint64_t word = word_at(chain, i++);

		if (likely(!is_mark(word))) {
			push(stacks, side, word, is_return);
			i = push_cached(stacks, side, chain, i);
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

struct stack stacks_take(struct stacks *stacks, const struct perf_record *rec,
			 const struct process *process, struct slice late_chain, bool *is_cut)
{
	const struct perf_event_attr *attr = &rec->event->attr;
	const struct perf_sample *sample = &rec->sample;
	enum side side = side_of_mode(perf_record_mode(rec));
	frame_id *bottom = stacks->frames + ARRAY_LEN(stacks->frames);

	stacks->process = process;
	stacks->time_ns = (int64_t)rec->time_ns;
	stacks->top = bottom;
	if (stacks->time_ns >= stacks->places.expiry_ns)
		places_expire(&stacks->places);
	stacks->is_cut = fills_chain(attr, sample->callchain) || fills_chain(attr, late_chain);
	if (sample->branches.len && (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
		push_branches(stacks, side, sample);
	else if (!push_chain(stacks, side, sample->callchain) && sample->user_registers.len &&
		 (attr->sample_type & PERF_SAMPLE_STACK_USER))
		push_unwound(stacks, rec);
	push_chain(stacks, SIDE_USER, late_chain);
	if (stacks->top == bottom && (attr->sample_type & PERF_SAMPLE_IP))
		push(stacks, side, sample->ip, false);
	*is_cut = stacks->is_cut;
	return (struct stack){ stacks->top, (size_t)(bottom - stacks->top) };
}
