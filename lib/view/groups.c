#include "view/groups.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "base/number.h"
#include "recording/labels.h"
#include "view/noise.h"

/* How far above the median a straggler is, at least. */
#define STRAGGLER_EXCESS 0.1

#define LONGEST_WHOLE_CMDLINE 60

unsigned groups_keep(enum group_by by)
{
	static const unsigned keeps[] = {
		[GROUP_COMMS] = KEEP_HOST | KEEP_PID | KEEP_COMM,
		[GROUP_THREADS] = KEEP_HOST | KEEP_PID | KEEP_TID | KEEP_COMM,
		[GROUP_PROCESSES] = KEEP_HOST | KEEP_PID | KEEP_TID | KEEP_COMM,
		[GROUP_CONTAINERS] = KEEP_HOST | KEEP_PID,
		[GROUP_DEVICES] = KEEP_HOST | KEEP_RANK | KEEP_PID | KEEP_DEVICE,
		[GROUP_HOSTS] = KEEP_HOST,
		[GROUP_RANKS] = KEEP_HOST | KEEP_RANK,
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
		     enum group_by by)
{
	const struct catalog *cat = profile->sink.cat;

	if (by == GROUP_COMMS) {
		add_name(to, cat, key->comm, "[no comm]");
		return;
	}
	if (by == GROUP_HOSTS) {
		add_name(to, cat, key->host, "[no host]");
		return;
	}
	if (by == GROUP_CONTAINERS) {
		add_name(to, cat, profile_container(profile, key), "[no container]");
		return;
	}
	if (by == GROUP_THREADS)
		add_numbered(to, "thread", key->tid, catalog_name(cat, key->comm));
	else if (by == GROUP_PROCESSES)
		add_numbered(to, "process", key->pid, catalog_name(cat, key->comm));
	else if (by == GROUP_DEVICES)
		add_numbered(to, "device", key->device, SLICE(""));
	if (key->rank)
		buf_printf(to, "%srank %s", to->len ? " of " : "",
			   catalog_name(cat, key->rank).ptr);
	if (!to->len)
		buf_add(to, SLICE("[no rank]"));
	if (key->host)
		buf_printf(to, " on %s", catalog_name(cat, key->host).ptr);
}

/* Each process numbers the GPUs that it may see from 0, so only the UUID tells them apart. */
static name_id uuid_of(const struct profile *profile, const struct tally_key *key)
{
	AUTO_FREE char *label = xasprintf("gpu%" PRId64 ".uuid", key->device);

	return profile_label(profile, key, label);
}

/* @weights has each process's weight under each comm. */
static void add_to_comm(struct group *group, const struct profile *profile,
			const struct tally *tally, struct intern *processes, struct map *weights)
{
	const struct tally_key *key = tally->key;
	const uint32_t process[] = { key->host, (uint32_t)key->pid, key->comm };
	uint32_t known = intern_count(processes), number = intern_add(processes, KEY_OF(process));
	uint64_t *weight = map_put(weights, number);

	group->processes += number == known;
	*weight = number_add(*weight, tally->weight);
	if (*weight > group->heaviest_process) {
		group->heaviest_process = *weight;
		group->cmdline = profile_label(profile, key, LABEL_CMDLINE);
	}
}

/* A process goes by the last name of its main thread: the one after exec(). */
static void add_to_task(struct group *group, const struct profile *profile,
			const struct tally *tally, enum group_by by)
{
	const struct tally_key *key = tally->key;
	int64_t id = by == GROUP_THREADS ? key->tid : key->pid;

	if (id != UNKNOWN && key->comm && !group->comm)
		group->comm = key->comm;
	if (id != UNKNOWN && key->comm && key->tid == id &&
	    tally->times.last_ns >= group->named_ns) {
		group->comm = key->comm;
		group->named_ns = tally->times.last_ns;
	}
	if (by == GROUP_PROCESSES)
		group->cmdline = profile_label(profile, key, LABEL_CMDLINE);
}

static int compare_groups(const void *left, const void *right, void *cat)
{
	const struct group *a = left, *b = right;

	return COMPARE(b->weight, a->weight)
		       ?: strverscmp(catalog_name(cat, a->name).ptr,
				     catalog_name(cat, b->name).ptr);
}

static void sort_groups(struct groups *groups, struct catalog *cat)
{
	qsort_r(groups->list.items, groups->list.len, sizeof(struct group), compare_groups, cat);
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
		  enum group_by by)
{
	struct catalog *cat = profile->sink.cat;
	SCOPED(intern) names = { 0 };
	SCOPED(intern) processes = { 0 };
	SCOPED(map) weights = { 0 };
	SCOPED(buf) text = { 0 };

	groups->list.len = 0;
	vec_for_each(&profile->tallies, tally) {
		if (tally->key->event != event)
			continue;
		text.len = 0;
		describe(&text, profile, tally->key, by);

		name_id uuid = by == GROUP_DEVICES ? uuid_of(profile, tally->key) : 0;
		struct slice identity = uuid ? catalog_name(cat, uuid) : buf_slice(&text);
		struct group *group = vec_at(&groups->list, intern_add(&names, identity));

		if (!group->name)
			*group = (struct group){ .name = catalog_add_name(cat, buf_slice(&text)),
						 .times = INTERVAL_NONE,
						 .named_ns = UNKNOWN,
						 .uuid = uuid };
		group->count = number_add(group->count, tally->count);
		group->weight = number_add(group->weight, tally->weight);
		interval_widen(&group->times, tally->times);
		if (by == GROUP_COMMS)
			add_to_comm(group, profile, tally, &processes, &weights);
		else if (by == GROUP_THREADS || by == GROUP_PROCESSES)
			add_to_task(group, profile, tally, by);
	}
	if (!groups->list.len)
		return;
	sort_groups(groups, cat);
	if (groups_are_peers(by))
		find_stragglers(groups, noise_grain(profile, event));
}

void groups_join_repeats(struct groups *processes, struct catalog *cat)
{
	SCOPED(map) rows = { 0 }; /* one more than the index */
	size_t kept = 0;

	vec_for_each(&processes->list, process) {
		uint64_t *row = map_put(&rows, process->cmdline ?: process->comm ?: process->name);

		if (*row) {
			struct group *first = &processes->list.items[*row - 1];

			first->weight = number_add(first->weight, process->weight);
			first->processes++;
			continue;
		}
		process->processes = 1;
		processes->list.items[kept] = *process;
		*row = ++kept;
	}
	processes->list.len = kept;
	sort_groups(processes, cat);
}

void groups_fini(struct groups *groups)
{
	vec_fini(&groups->list);
}

/* GCC's temporary files have random names. */
static bool looks_like_file(struct slice word)
{
	struct slice name = slice_basename(word);
	const char *dot = slice_find_last(name, '.');

	return dot && dot > name.ptr && dot + 1 < slice_end(name) &&
	       isalpha((unsigned char)dot[1]) && word.ptr[0] != '-' &&
	       !slice_starts_with(word, SLICE("/tmp/cc"));
}

void cmdline_abridge(struct slice cmdline, struct buf *to)
{
	SCOPED(intern) files = { 0 };
	struct slice rest = cmdline, word = cmdline;
	bool is_cut = false;

	slice_split(&rest, ' ', &word);
	buf_add(to, slice_basename(word));

	bool is_long = rest.len > LONGEST_WHOLE_CMDLINE;

	while (slice_split(&rest, ' ', &word)) {
		uint32_t known = intern_count(&files);

		if (is_long &&
		    (!looks_like_file(word) || intern_add(&files, slice_basename(word)) < known)) {
			buf_add(to, is_cut ? SLICE("") : SLICE(" ..."));
			is_cut = true;
			continue;
		}
		buf_add_byte(to, ' ');
		buf_add(to, word);
		is_cut = false;
	}
}
