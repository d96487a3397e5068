#!/usr/bin/env bash
# GRPO on several nodes.
#   sbatch slurm/grpo.sbatch [FLAGS of vsrl grpo]
#SBATCH --account=FILL_IN
#SBATCH --partition=FILL_IN
#SBATCH --job-name=vsrl-grpo
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=32
#SBATCH --mem=384G
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@600
#SBATCH --requeue
#SBATCH --open-mode=append

# shellcheck source=slurm/common.sh
source "$SLURM_SUBMIT_DIR/slurm/common.sh"
launch recipes/accelerate/zero3.yaml recipes/grpo.py --config recipes/qwen3_vl/grpo_many_nodes.yaml "$@"
