#!/usr/bin/env bash
# Tasks and demonstrations, as an array numbered from 0. The last job to finish writes the task files.
#   sbatch slurm/generate.sbatch [FLAGS of vsrl generate]
#SBATCH --account=FILL_IN
#SBATCH --partition=FILL_IN
#SBATCH --job-name=vsrl-generate
#SBATCH --array=0-7
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --time=02:00:00
#SBATCH --signal=B:USR1@600
#SBATCH --requeue
#SBATCH --open-mode=append

# shellcheck source=slurm/common.sh
source "$SLURM_SUBMIT_DIR/slurm/common.sh"
run vsrl generate --config data_gen/planted.yaml --env envs/pixels_json.yaml \
    --shards "$SLURM_ARRAY_TASK_COUNT" --shard "$SLURM_ARRAY_TASK_ID" "$@"
