/* rank.h - this process's place in a parallel job. */
#pragma once

/* The digits of the rank that torchrun, MPI or Slurm gave, or NULL. Borrowed from environ. */
const char *rank_from_environment(void);
