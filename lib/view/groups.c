#include "view/groups.h"

#include <inttypes.h>
#include <math.h>

#include "base/number.h"
#include "view/noise.h"

/* How far above the median a straggler is, at least. */
#define STRAGGLER_EXCESS 0.1

unsigned groups_keep(enum top_by by)
{
	static const unsigned keeps[] = {
		[BY_THREAD] = KEEP_HOST | KEEP_PID | KEEP_TID | KEEP_COMM,
		[BY_PROCESS] = KEEP_HOST | KEEP_PID | KEEP_TID | KEEP_COMM,
		[BY_CONTAINER] = KEEP_HOST | KEEP_PID,
		[BY_DEVICE] = KEEP_HOST | KEEP_RANK | KEEP_DEVICE,
		[BY_HOST] = KEEP_HOST,
		[BY_RANK] = KEEP_HOST | KEEP_RANK,
	};

	return keeps[by];
}

static void add_name(struct buf *to, const struct catalog *cat, name_id name, const char *otherwise)
{
	buf_add(to, name ? catalog_name(cat, name) : slice_of(otherwise));
}

/* Where there is no @number, as in some of perf's text, the thread's name has to do. */
static void add_numbered(struct buf *to, const char *noun, int64_t number, struct slice comm)
{
	if (number != UNKNOWN)
		buf_printf(to, "%s %" PRId64, noun, number);
	else if (comm.len)
		buf_add(to, comm);
	else
		buf_printf(to, "[no %s]", noun);
}

/* The text that tells the group of @key from the others. */
static void describe(struct buf *to, const struct profile *profile, const struct tally_key *key,
		     enum top_by by)
{
	const struct catalog *cat = profile->sink.cat;

	if (by == BY_HOST) {
		add_name(to, cat, key->host, "[no host]");
		return;
	}
	if (by == BY_CONTAINER) {
		add_name(to, cat, profile_container(profile, key), "[no container]");
		return;
	}
	if (by == BY_THREAD)
		add_numbered(to, "thread", key->tid, catalog_name(cat, key->comm));
	else if (by == BY_PROCESS)
		add_numbered(to, "process", key->pid, catalog_name(cat, key->comm));
	else if (by == BY_DEVICE)
		add_numbered(to, "device", key->device, SLICE(""));
	if (key->rank)
		buf_printf(to, "%srank %s", to->len ? " of " : "",
			   catalog_name(cat, key->rank).ptr);
	if (!to->len)
		buf_add(to, SLICE("[no rank]"));
	if (key->host)
		buf_printf(to, " on %s", catalog_name(cat, key->host).ptr);
}

static void add_tally(struct group *group, const struct tally *tally, enum top_by by)
{
	const struct tally_key *key = tally->key;
	int64_t id = by == BY_THREAD ? key->tid : key->pid;

	group->count = number_add(group->count, tally->count);
	group->weight = number_add(group->weight, tally->weight);
	interval_widen(&group->times, tally->times);
	/* A process goes by the last name of its main thread: the one after exec(). */
	if (id != UNKNOWN && key->comm && (!group->comm || key->tid == id))
		group->comm = key->comm;
}

static int compare_groups(const void *left, const void *right, void *cat)
{
	const struct group *a = left, *b = right;

	return COMPARE(b->weight, a->weight)
		       ?: strverscmp(catalog_name(cat, a->name).ptr,
				     catalog_name(cat, b->name).ptr);
}

static void find_stragglers(struct groups *groups, double grain)
{
	double sigmas = noise_sigmas(groups->list.len);

	/* The lower of the middle two, so that the slower of two ranks can stand out. */
	groups->median = groups->list.items[groups->list.len / 2].weight;
	vec_for_each(&groups->list, group) {
		double weight = (double)group->weight, median = (double)groups->median;

		group->straggles = weight - median > STRAGGLER_EXCESS * median &&
				   weight - median > sigmas * sqrt((weight + median) * grain);
	}
}

void groups_build(struct groups *groups, const struct profile *profile, event_id event,
		  enum top_by by)
{
	struct catalog *cat = profile->sink.cat;
	SCOPED(intern) names = { 0 };
	SCOPED(buf) text = { 0 };

	groups->list.len = 0;
	vec_for_each(&profile->tallies, tally) {
		if (tally->key->event != event)
			continue;
		text.len = 0;
		describe(&text, profile, tally->key, by);

		struct group *group = vec_at(&groups->list, intern_add(&names, buf_slice(&text)));

		if (!group->name)
			*group = (struct group){ .name = catalog_add_name(cat, buf_slice(&text)),
						 .times = INTERVAL_NONE };
		add_tally(group, tally, by);
	}
	if (!groups->list.len)
		return;
	qsort_r(groups->list.items, groups->list.len, sizeof(struct group), compare_groups, cat);
	if (groups_are_peers(by))
		find_stragglers(groups, noise_grain(profile, event));
}

void groups_fini(struct groups *groups)
{
	vec_fini(&groups->list);
}
