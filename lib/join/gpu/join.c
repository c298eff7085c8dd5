/*
 * Nearly all work follows its launch closely, and is settled at once from a cache of the recent
 * launches. The rest waits in a spool, for a sort-merge join with every launch at the end.
 */
#include "join/gpu/join.h"

#include "base/map.h"
#include "base/number.h"
#include "base/spool.h"

/* Powers of two. The cache starts small, since a small input is not worth 32 MiB. */
#define FEW_SLOTS (UINT32_C(1) << 8)
#define MANY_SLOTS (UINT32_C(1) << 21)

/* The GPU's clock is mapped to the CPU's, so work can seem to start just before its launch. */
#define CLOCK_SKEW_NS NS_PER_MS

/* No id is used twice this soon, so a launch that is no older needs no rival looked for. */
#define CERTAIN_NS NS_PER_SECOND

struct entry {
	int64_t time_ns;
	uint32_t correlation;
	uint32_t site; /* its number plus 1 */
};

struct candidate {
	uint64_t key;
	struct entry entry;
};

struct join {
	join_found *found;
	void *context;
	struct intern sites;
	VEC(uint32_t) last_sites; /* by stack, as in struct entry */
	uint64_t launch_count;
	uint32_t slots;
	struct entry *recent;	/* by slot_of() */
	struct spool *launches; /* of struct entry */
	struct spool *waiting;	/* of struct work */
	bool any_waiting;
};

/* A process's ids count up, and so do their slots, which keeps the cache's use sequential. */
static uint32_t slot_of(const struct join *join, uint32_t process, uint32_t correlation)
{
	return (correlation + process * UINT32_C(2654435761)) & (join->slots - 1);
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

static void reset_cache(struct join *join, uint32_t slots)
{
	free(join->recent);
	join->recent = xcalloc(slots, sizeof(*join->recent));
	join->slots = slots;
}

struct join *join_new(join_found *found, void *context)
{
	struct join *join = xcalloc(1, sizeof(*join));

	join->found = found;
	join->context = context;
	join->launches = spool_new(sizeof(struct entry), NULL);
	join->waiting = spool_new(sizeof(struct work), work_order);
	reset_cache(join, FEW_SLOTS);
	return join;
}

void join_free(struct join *join)
{
	if (!join)
		return;
	intern_fini(&join->sites);
	vec_fini(&join->last_sites);
	free(join->recent);
	spool_free(join->launches);
	spool_free(join->waiting);
	free(join);
}

static const struct launch_site *site_of(const struct join *join, const struct entry *entry)
{
	return (const void *)intern_key(&join->sites, entry->site - 1).ptr;
}

static bool is_same_site(const struct launch_site *a, const struct launch_site *b)
{
	return a->process == b->process && a->tid == b->tid && a->stack == b->stack &&
	       a->comm == b->comm;
}

static bool comes_before(const struct entry *entry, const struct work *work)
{
	return entry->time_ns <= work->start_ns || entry->time_ns - work->start_ns <= CLOCK_SKEW_NS;
}

void join_add_launch(struct join *join, const struct launch_site *site, uint32_t correlation,
		     int64_t time_ns)
{
	uint32_t *last = vec_at(&join->last_sites, site->stack);
	struct entry entry = { time_ns, correlation, *last };

	/* A stack mostly comes from one thread, and seeing that is much cheaper than hashing. */
	if (!entry.site || !is_same_site(site_of(join, &entry), site))
		entry.site = *last = intern_add(&join->sites, KEY_OF(*site)) + 1;
	if (join->launch_count++ == FEW_SLOTS)
		reset_cache(join, MANY_SLOTS);
	join->recent[slot_of(join, site->process, correlation)] = entry;
	spool_add(join->launches, &entry);
}

void join_add_work(struct join *join, const struct work *work)
{
	const struct entry *entry = &join->recent[slot_of(join, work->process, work->correlation)];

	if (entry->site && entry->correlation == work->correlation &&
	    site_of(join, entry)->process == work->process && comes_before(entry, work) &&
	    entry->time_ns >= work->start_ns - CERTAIN_NS) {
		join->found(join->context, work, site_of(join, entry), entry->time_ns);
		return;
	}
	join->any_waiting = true;
	spool_add(join->waiting, work);
}

/* Sorts only the launches that some waiting work might want, which is mostly a handful. */
static void gather_candidates(struct join *join, struct spool *candidates)
{
	AUTO_FREE bool *is_awaited = xcalloc(join->slots, sizeof(*is_awaited));

	spool_rewind(join->waiting);
	for (const struct work *work; (work = spool_next(join->waiting));)
		is_awaited[slot_of(join, work->process, work->correlation)] = true;
	spool_rewind(join->launches);
	for (const struct entry *entry; (entry = spool_next(join->launches));) {
		uint32_t process = site_of(join, entry)->process;
		struct candidate candidate = { map_key(process, entry->correlation), *entry };

		if (is_awaited[slot_of(join, process, entry->correlation)])
			spool_add(candidates, &candidate);
	}
}

/* Work belongs to the last launch before it with its id, or if all came later, to the first. */
static void merge(struct join *join, struct spool *candidates)
{
	struct candidate best = { 0 };

	spool_rewind(candidates);
	spool_rewind(join->waiting);

	const struct candidate *next = spool_next(candidates);

	for (const struct work *work; (work = spool_next(join->waiting));) {
		uint64_t key = work_key(work);

		if (best.key != key)
			best.entry.site = 0;
		for (; next && next->key <= key; next = spool_next(candidates)) {
			if (next->key < key)
				continue;
			if (best.entry.site && !comes_before(&next->entry, work))
				break;
			best = *next;
		}
		join->found(join->context, work,
			    best.entry.site ? site_of(join, &best.entry) : NULL,
			    best.entry.time_ns);
	}
}

bool join_finish(struct join *join, struct error *err)
{
	if (!join->any_waiting)
		return true;

	AUTO(spool) *candidates = spool_new(sizeof(struct candidate), candidate_order);

	gather_candidates(join, candidates);
	if (!spool_ok(join->launches, err) || !spool_ok(candidates, err))
		return false;
	merge(join, candidates);
	return spool_ok(join->waiting, err) && spool_ok(candidates, err);
}
