#!/usr/bin/env bash
# Re-processes an archive as a job array. Submitted again without --array, it does whatever the
# array left undone, prints the table and merges:
#
#   job=$(sbatch --parsable --array 0-63 reprocess-array.sbatch TREE DIR)
#   sbatch --dependency "afterany:$job" reprocess-array.sbatch TREE DIR
#
#SBATCH --job-name=perfpipe-reprocess
set -eu
tree=${1:?usage: reprocess-array.sbatch TREE DIR} out=${2:?usage: reprocess-array.sbatch TREE DIR}

options=(--jobs "${SLURM_CPUS_PER_TASK:-1}")
if [ -n "${SLURM_ARRAY_TASK_ID:-}" ]; then
	part=$(((SLURM_ARRAY_TASK_ID - ${SLURM_ARRAY_TASK_MIN:-0}) / ${SLURM_ARRAY_TASK_STEP:-1}))
	options+=(--shard "$part/$SLURM_ARRAY_TASK_COUNT")
fi
exec perfpipe reprocess "${options[@]}" -o "$out" "$tree"
