#include "join/refine/choose_call_graph.h"

#include "stream/reader.h"

/* DWARF samples are the first to be lost. With less of a process's weight than this, they lose. */
#define MIN_COVERAGE (2.0 / 3)

enum side { SIDE_FP, SIDE_DWARF, SIDE_COUNT };

struct score {
	double weight, weighted_depth;
};

struct entrant {
	int64_t pid;
	struct score scores[SIDE_COUNT];
};

struct scoreboard {
	struct sink sink;
	enum side side;
	struct intern pids;
	VEC(struct entrant) entrants; /* by number in @pids */
	VEC(uint32_t) depths;	      /* by stack id, plus one */
};

static void scoreboard_fini(struct scoreboard *scoreboard)
{
	catalog_free(scoreboard->sink.cat);
	intern_fini(&scoreboard->pids);
	vec_fini(&scoreboard->entrants);
	vec_fini(&scoreboard->depths);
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

static void score_sample(struct sink *sink, const struct record *rec)
{
	struct scoreboard *scoreboard = CONTAINER_OF(sink, struct scoreboard, sink);
	const struct sample *sample = &rec->sample;

	if (rec->kind != RECORD_SAMPLE)
		return;

	uint32_t *depth = vec_at(&scoreboard->depths, sample->stack);
	struct entrant *entrant =
		vec_at(&scoreboard->entrants, intern_add(&scoreboard->pids, KEY_OF(sample->pid)));

	if (!*depth)
		*depth = named_user_depth(sink->cat, sample->stack) + 1;
	entrant->pid = sample->pid;
	entrant->scores[scoreboard->side].weight += (double)sample->weight;
	entrant->scores[scoreboard->side].weighted_depth += (double)sample->weight * (*depth - 1);
}

static bool dwarf_wins(const struct entrant *entrant)
{
	const struct score *fp = &entrant->scores[SIDE_FP], *dwarf = &entrant->scores[SIDE_DWARF];

	return fp->weight == 0 ||
	       (dwarf->weight >= MIN_COVERAGE * fp->weight &&
		dwarf->weighted_depth / dwarf->weight > fp->weighted_depth / fp->weight);
}

bool call_graph_choose(struct cli_operands fp_files, const char *dwarf_file, struct map *winners,
		       struct error *err)
{
	SCOPED(scoreboard) scoreboard = { .sink = { .cat = catalog_new(), .put = score_sample } };

	if (!reader_read_files(fp_files, &scoreboard.sink, 0, err))
		return false;
	scoreboard.side = SIDE_DWARF;

	AUTO(input) *in = input_open(dwarf_file, err);

	if (!in || !reader_read(in, &scoreboard.sink, 0, err))
		return false;
	vec_for_each(&scoreboard.entrants, entrant)
		if (dwarf_wins(entrant))
			map_put(winners, (uint64_t)entrant->pid);
	return true;
}
