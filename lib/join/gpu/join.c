/*
 * Nearly all work follows its launch closely, and is settled at once from a cache of the recent
 * launches. The rest waits in a spool, for a sort-merge join at the end. A launch that leaves the
 * cache goes to that join too, unless it has had all the work that it can have. So nothing grows
 * with a run that is in order, and the launches that are left over are those that had no work.
 */
#include "join/gpu/join.h"

#include "base/map.h"
#include "base/number.h"
#include "base/spool.h"

/* Powers of two. The cache starts small, since a small input is not worth 6 MiB. */
#define FEW_SLOTS (UINT32_C(1) << 8)
#define MANY_SLOTS (UINT32_C(1) << 18)

/* The GPU's clock is mapped to the CPU's, so work can seem to start just before its launch. */
#define CLOCK_SKEW_NS NS_PER_MS

/* No id is used twice this soon, so a launch that is no older needs no rival looked for. */
#define CERTAIN_NS NS_PER_SECOND

#define MAX_DELAY_US ((1 << 30) - 1)

struct entry {
	int64_t time_ns;
	uint32_t correlation;
	uint32_t previous;	    /* the id of the process's launch before it */
	uint32_t site;		    /* its number plus 1 */
	uint32_t next_work_us : 30; /* how long after it the next launch's work began, or 0 */
	bool has_work : 1;
	bool is_replay : 1;
};

struct candidate {
	uint64_t key;
	struct entry entry;
};

struct join {
	struct join_output output;
	struct intern sites;
	VEC(uint32_t) last_sites;	 /* by stack, as in struct entry */
	VEC(uint32_t) last_correlations; /* by process */
	uint64_t launch_count;
	uint32_t slots;
	struct entry *recent;	  /* by slot_of() */
	bool *is_awaited;	  /* by the slot that waiting work has in the largest cache */
	struct spool *candidates; /* of struct candidate */
	struct spool *waiting;	  /* of struct work */
};

/* A process's ids count up, and so do their slots, which keeps the cache's use sequential. */
static uint32_t slot_of(uint32_t slots, uint32_t process, uint32_t correlation)
{
	return (correlation + process * UINT32_C(2654435761)) & (slots - 1);
}

static uint64_t work_key(const struct work *work)
{
	return map_key(work->process, work->correlation);
}

static int work_order(const void *left, const void *right)
{
	const struct work *a = left, *b = right;

	return COMPARE(work_key(a), work_key(b)) ?: COMPARE(a->start_ns, b->start_ns);
}

static int candidate_order(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(a->key, b->key) ?: COMPARE(a->entry.time_ns, b->entry.time_ns);
}

struct join *join_new(struct join_output output)
{
	struct join *join = xmalloc(sizeof(*join));

	*join = (struct join){
		.output = output,
		.slots = FEW_SLOTS,
		.recent = xcalloc(FEW_SLOTS, sizeof(*join->recent)),
		.candidates = spool_new(sizeof(struct candidate), candidate_order),
		.waiting = spool_new(sizeof(struct work), work_order),
	};
	return join;
}

void join_free(struct join *join)
{
	if (!join)
		return;
	intern_fini(&join->sites);
	vec_fini(&join->last_sites);
	vec_fini(&join->last_correlations);
	free(join->recent);
	free(join->is_awaited);
	spool_free(join->candidates);
	spool_free(join->waiting);
	free(join);
}

static const struct launch_site *site_at(const struct join *join, uint32_t site)
{
	return (const void *)intern_key(&join->sites, site - 1).ptr;
}

static const struct launch_site *site_of(const struct join *join, const struct entry *entry)
{
	return site_at(join, entry->site);
}

static bool is_same_site(const struct launch_site *a, const struct launch_site *b)
{
	return a->process == b->process && a->tid == b->tid && a->stack == b->stack &&
	       a->comm == b->comm && a->origin == b->origin;
}

static bool comes_before(const struct entry *entry, const struct work *work)
{
	return entry->time_ns <= work->start_ns || entry->time_ns - work->start_ns <= CLOCK_SKEW_NS;
}

static void evict(struct join *join, const struct entry *entry, bool may_be_wanted)
{
	uint32_t process;

	may_be_wanted |= !entry->has_work || entry->is_replay;
	if (!entry->site || (!may_be_wanted && !join->is_awaited))
		return;
	process = site_of(join, entry)->process;
	if (may_be_wanted || join->is_awaited[slot_of(MANY_SLOTS, process, entry->correlation)])
		spool_add(join->candidates,
			  &(struct candidate){ map_key(process, entry->correlation), *entry });
}

static void grow_cache(struct join *join)
{
	AUTO_FREE struct entry *old = join->recent;

	join->recent = xcalloc(MANY_SLOTS, sizeof(*old));
	join->slots = MANY_SLOTS;
	for (const struct entry *entry = old; entry < old + FEW_SLOTS; entry++)
		if (entry->site)
			join->recent[slot_of(MANY_SLOTS, site_of(join, entry)->process,
					     entry->correlation)] = *entry;
}

void join_add_launch(struct join *join, const struct launch_site *site, uint32_t correlation,
		     int64_t time_ns)
{
	uint32_t *last = vec_at(&join->last_sites, site->stack);
	uint32_t *previous = vec_at(&join->last_correlations, site->process);
	struct entry *slot;

	/* A stack mostly comes from one thread, and seeing that is much cheaper than hashing. */
	if (!*last || !is_same_site(site_at(join, *last), site))
		*last = intern_add(&join->sites, KEY_OF(*site)) + 1;
	if (join->launch_count++ == FEW_SLOTS)
		grow_cache(join);
	slot = &join->recent[slot_of(join->slots, site->process, correlation)];
	evict(join, slot, slot->correlation == correlation || join->slots == FEW_SLOTS);
	*slot = (struct entry){ time_ns, correlation, *previous, .site = *last };
	*previous = correlation;
}

static struct entry *find_recent(struct join *join, uint32_t process, uint32_t correlation)
{
	struct entry *entry = &join->recent[slot_of(join->slots, process, correlation)];

	return entry->site && entry->correlation == correlation &&
			       site_of(join, entry)->process == process
		       ? entry
		       : NULL;
}

/* If the launch before @entry's has no work, that may have run at any time until this did. */
static void bound_previous(struct join *join, const struct entry *entry, const struct work *work)
{
	struct entry *previous =
		&join->recent[slot_of(join->slots, work->process, entry->previous)];
	int64_t delay_ns;
	uint32_t delay_us;

	if (likely(previous->has_work) || previous->next_work_us ||
	    !find_recent(join, work->process, entry->previous) ||
	    __builtin_sub_overflow(work->start_ns, previous->time_ns, &delay_ns) || delay_ns < 0)
		return;
	delay_us = (uint32_t)MIN(delay_ns / NS_PER_US, MAX_DELAY_US);
	previous->next_work_us = delay_us & MAX_DELAY_US;
}

void join_add_work(struct join *join, const struct work *work)
{
	struct entry *entry = find_recent(join, work->process, work->correlation);

	if (entry && comes_before(entry, work)) {
		bound_previous(join, entry, work);
		if (entry->time_ns >= work->start_ns - CERTAIN_NS) {
			entry->has_work = true;
			entry->is_replay |= work->is_in_graph;
			join->output.found(join->output.context, work, site_of(join, entry),
					   entry->time_ns);
			return;
		}
	}
	if (!join->is_awaited)
		join->is_awaited = xcalloc(MANY_SLOTS, sizeof(*join->is_awaited));
	join->is_awaited[slot_of(MANY_SLOTS, work->process, work->correlation)] = true;
	spool_add(join->waiting, work);
}

/* Launches that had no work, as the merge meets them: by process and id. */
struct misses {
	struct join *join;
	struct workless run;
	uint32_t last_correlation;
};

static void misses_fini(struct misses *misses)
{
	if (misses->run.count)
		misses->join->output.missed(misses->join->output.context, &misses->run);
	misses->run.count = 0;
}

static void settle_launch(struct misses *misses, const struct entry *entry)
{
	const struct launch_site *site = entry->site ? site_of(misses->join, entry) : NULL;
	struct workless *run = &misses->run;
	int64_t end_ns;

	if (!site || entry->has_work)
		return;
	if (__builtin_add_overflow(entry->time_ns, entry->next_work_us * NS_PER_US, &end_ns))
		end_ns = INT64_MAX;
	if (run->count &&
	    (run->site->process != site->process || entry->previous != misses->last_correlation))
		misses_fini(misses);
	if (!run->count)
		*run = (struct workless){ site, 0, entry->time_ns, end_ns };
	run->count++;
	run->start_ns = MIN(run->start_ns, entry->time_ns);
	run->end_ns = MAX(run->end_ns, end_ns);
	misses->last_correlation = entry->correlation;
}

/* A replay whose work is in two files is in both of them, and is one launch. */
static void move_on(struct misses *misses, struct candidate *best, const struct candidate *next)
{
	if (best->entry.site && best->key == next->key &&
	    best->entry.time_ns == next->entry.time_ns) {
		best->entry.has_work |= next->entry.has_work;
		return;
	}
	settle_launch(misses, &best->entry);
	*best = *next;
}

/* Work belongs to the last launch before it with its id, or if all came later, to the first. */
static void merge(struct join *join)
{
	SCOPED(misses) misses = { .join = join };
	struct candidate best = { 0 };

	spool_rewind(join->candidates);
	spool_rewind(join->waiting);

	const struct candidate *next = spool_next(join->candidates);

	for (const struct work *work; (work = spool_next(join->waiting));) {
		uint64_t key = work_key(work);

		for (; next && next->key <= key; next = spool_next(join->candidates)) {
			if (best.entry.site && best.key == key && !comes_before(&next->entry, work))
				break;
			move_on(&misses, &best, next);
		}

		bool is_found = best.entry.site && best.key == key;

		best.entry.has_work |= is_found;
		join->output.found(join->output.context, work,
				   is_found ? site_of(join, &best.entry) : NULL,
				   best.entry.time_ns);
	}
	for (; next; next = spool_next(join->candidates))
		move_on(&misses, &best, next);
	settle_launch(&misses, &best.entry);
}

bool join_finish(struct join *join, struct error *err)
{
	for (uint32_t slot = 0; slot < join->slots; slot++)
		evict(join, &join->recent[slot], false);
	merge(join);
	return spool_ok(join->waiting, err) && spool_ok(join->candidates, err);
}
