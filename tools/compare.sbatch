#!/usr/bin/env bash
# Spreads a comparison's jobs over a Slurm array. The arguments are those of `mansf compare`:
#
#     sbatch --array=1-4 --gpus=1 tools/compare.sbatch stocknet --seeds 10 --out runs/table
#
# The data and --out must lie where every node sees them. MANSF names the binary, if it is not on the PATH.
#SBATCH --job-name=mansf-compare
#SBATCH --array=1-4
#SBATCH --output=mansf-compare-%A-%a.log
set -euo pipefail
# The array is any run of consecutive numbers.
shards=$((SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1))
exec "${MANSF:-mansf}" compare "$@" --shard "$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN + 1))/$shards"
