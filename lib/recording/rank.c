#include "recording/rank.h"

#include "base/mem.h"
#include "base/number.h"

/* Innermost launcher first: srun may start mpirun or torchrun, whose workers share its rank. */
static const char *const variables[] = {
	"RANK",	     "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK",
	"PMIX_RANK", "SLURM_PROCID",
};

/* Slurm numbers its batch, extern and interactive pseudo-steps from here up. */
#define SLURM_FIRST_SPECIAL_STEP 0xfffffff0

static bool get_number(const char *name, uint64_t *value)
{
	const char *text = getenv(name);

	return text && number_parse(slice_of(text), value);
}

/* A batch script and salloc's shell have SLURM_PROCID=0 too, though srun did not start them. */
static bool is_slurm_shell(void)
{
	const char *environment = getenv("ENVIRONMENT");
	uint64_t step;

	if (get_number("SLURM_STEP_ID", &step))
		return step >= SLURM_FIRST_SPECIAL_STEP;
	return environment && !strcmp(environment, "BATCH");
}

const char *rank_from_environment(void)
{
	uint64_t rank;

	for (size_t i = 0; i < ARRAY_LEN(variables); i++) {
		if (!get_number(variables[i], &rank))
			continue;
		if (!strcmp(variables[i], "SLURM_PROCID") && !rank && is_slurm_shell())
			continue;
		return getenv(variables[i]);
	}
	return NULL;
}
