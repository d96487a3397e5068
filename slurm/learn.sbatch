#!/usr/bin/env bash
# All of `vsrl learn`, on one node or several.
#   sbatch slurm/learn.sbatch --tasks questions.csv --output runs/mine [FLAGS of vsrl learn]
#SBATCH --account=FILL_IN
#SBATCH --partition=FILL_IN
#SBATCH --job-name=vsrl-learn
#SBATCH --nodes=1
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
launch recipes/accelerate/ddp.yaml recipes/learn.py "$@"
