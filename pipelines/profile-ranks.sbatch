#!/usr/bin/env bash
# Profiles every rank of a job, then merges them. DIR must be on a file system that all nodes share.
#
#   sbatch --nodes 4 --ntasks-per-node 8 profile-ranks.sbatch DIR python3 train.py
#
#SBATCH --job-name=perfpipe
set -u
out=${1:?usage: profile-ranks.sbatch DIR COMMAND...}
shift

# Each rank records and reports in $out/HOST-rankN, on its own node, where its binaries are.
srun perfpipe run -o "$out" -- "$@"
status=$?

# One profile of all the ranks, and a table that shows the stragglers. A failed job gets them too.
perfpipe report "$out" || exit
exit $status
