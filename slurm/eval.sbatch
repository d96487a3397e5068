#!/usr/bin/env bash
# Evaluation, with the tasks shared among the GPUs.
#   sbatch slurm/eval.sbatch [FLAGS of vsrl eval]
#SBATCH --account=FILL_IN
#SBATCH --partition=FILL_IN
#SBATCH --job-name=vsrl-eval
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
launch recipes/accelerate/ddp.yaml eval/evaluate.py --config eval/planted.yaml "$@"
