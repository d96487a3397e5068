#!/usr/bin/env bash
# SFT on one node.
#   sbatch slurm/sft.sbatch [FLAGS of vsrl sft]
#SBATCH --account=FILL_IN
#SBATCH --partition=FILL_IN
#SBATCH --job-name=vsrl-sft
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=32
#SBATCH --mem=256G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@600
#SBATCH --requeue
#SBATCH --open-mode=append

# shellcheck source=slurm/common.sh
source "$SLURM_SUBMIT_DIR/slurm/common.sh"
launch recipes/accelerate/zero2.yaml recipes/sft.py --config recipes/qwen3_vl/sft_one_node.yaml "$@"
