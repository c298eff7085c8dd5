#include "join/refine/choose_call_graph.h"

#include <math.h>

#include "base/spool.h"
#include "stream/reader.h"
#include "stream/stack_root.h"

/* DWARF samples are the first to be lost. With less of a process's weight than this, they lose. */
#define MIN_COVERAGE (2.0 / 3)

/* Shares of time that reach a root are level if they are closer than this. */
#define LEVEL_SHARES 0.02

enum side { SIDE_FP, SIDE_DWARF, SIDE_COUNT };

struct score {
	double weight, rooted_weight, weighted_depth;
};

struct process_scores {
	struct score of[SIDE_COUNT];
};

struct stack_quality {
	bool is_known, is_rooted;
	uint32_t depth;
};

struct chooser {
	struct sink sink;
	enum side side;
	struct spool *records[SIDE_COUNT];
	struct intern pids;
	VEC(struct process_scores) processes; /* by number in @pids */
	VEC(struct stack_quality) qualities;  /* by stack id */
};

static void chooser_fini(struct chooser *chooser)
{
	for (enum side side = 0; side < SIDE_COUNT; side++)
		spool_free(chooser->records[side]);
	intern_fini(&chooser->pids);
	vec_fini(&chooser->processes);
	vec_fini(&chooser->qualities);
}

/* A walk that has gone astray can be long, but it does not land in functions. */
static uint32_t named_user_depth(const struct catalog *cat, stack_id id)
{
	struct stack stack = catalog_stack(cat, id);
	uint32_t depth = 0;

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = catalog_frame(cat, stack.frames[i]);

		depth += frame->symbol &&
			 !(frame->flags & (FRAME_KERNEL | FRAME_INLINED | FRAME_MARKER));
	}
	return depth;
}

static struct process_scores *scores_of(struct chooser *chooser, int64_t pid)
{
	return vec_at(&chooser->processes, intern_add(&chooser->pids, KEY_OF(pid)));
}

static void take_record(struct sink *sink, const struct record *rec)
{
	struct chooser *chooser = CONTAINER_OF(sink, struct chooser, sink);
	const struct sample *sample = &rec->sample;

	spool_add(chooser->records[chooser->side], rec);
	if (rec->kind != RECORD_SAMPLE)
		return;

	struct stack_quality *quality = vec_at(&chooser->qualities, sample->stack);
	struct score *score = &scores_of(chooser, sample->pid)->of[chooser->side];
	double weight = (double)sample->weight;

	if (!quality->is_known)
		*quality =
			(struct stack_quality){ true, stack_reaches_root(sink->cat, sample->stack),
						named_user_depth(sink->cat, sample->stack) };
	score->weight += weight;
	score->rooted_weight += quality->is_rooted ? weight : 0;
	score->weighted_depth += weight * quality->depth;
}

static enum side better_side(const struct process_scores *scores)
{
	const struct score *fp = &scores->of[SIDE_FP], *dwarf = &scores->of[SIDE_DWARF];

	if (fp->weight == 0)
		return SIDE_DWARF;
	if (dwarf->weight < MIN_COVERAGE * fp->weight)
		return SIDE_FP;

	double lead = dwarf->rooted_weight / dwarf->weight - fp->rooted_weight / fp->weight;

	if (fabs(lead) < LEVEL_SHARES)
		lead = dwarf->weighted_depth / dwarf->weight - fp->weighted_depth / fp->weight;
	return lead > 0 ? SIDE_DWARF : SIDE_FP;
}

static bool put_side(struct chooser *chooser, enum side side, struct sink *out, struct error *err)
{
	struct spool *records = chooser->records[side];

	spool_rewind(records);
	for (const struct record *rec; (rec = spool_next(records));)
		if (rec->kind != RECORD_SAMPLE ||
		    better_side(scores_of(chooser, rec->sample.pid)) == side)
			sink_put(out, rec);
	return spool_ok(records, err);
}

bool call_graph_choose(struct cli_operands fp_files, const char *dwarf_file, struct sink *out,
		       struct error *err)
{
	SCOPED(chooser) chooser = { .sink = { .cat = out->cat, .put = take_record } };
	AUTO(input) *dwarf = input_open(dwarf_file, err);

	for (enum side side = 0; side < SIDE_COUNT; side++)
		chooser.records[side] = spool_new(sizeof(struct record), NULL);
	if (!dwarf || !reader_read_files(fp_files, &chooser.sink, 0, err))
		return false;
	chooser.side = SIDE_DWARF;
	if (!reader_read(dwarf, &chooser.sink, 0, err) || !put_side(&chooser, SIDE_FP, out, err))
		return false;
	/* If no process takes its samples from there, those losses are none of the profile's. */
	vec_for_each(&chooser.processes, scores)
		if (better_side(scores) == SIDE_DWARF)
			return put_side(&chooser, SIDE_DWARF, out, err);
	return true;
}
