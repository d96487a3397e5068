# shellcheck shell=bash
# What the batch scripts share. Submit them from the folder that holds slurm/, on a disk that every node sees.

set -euo pipefail
cd "$SLURM_SUBMIT_DIR"
export PATH="${VSRL_VENV:-$PWD/.venv}/bin:$PATH"

# Compute nodes may be offline, so download the models first, with `vsrl download MODEL`.
export HF_HUB_OFFLINE=${HF_HUB_OFFLINE:-1} WANDB_MODE=${WANDB_MODE:-offline}

# On each node's own disk, since SQLite and compilers' caches are not safe on a network one.
scratch=${SLURM_TMPDIR:-/tmp}/vsrl-$(id -u)
export VSRL_CACHE=$scratch/cache TRITON_CACHE_DIR=$scratch/triton TORCH_EXTENSIONS_DIR=$scratch/extensions

export VSRL_STOP_FILE=$PWD/.stop-$SLURM_JOB_ID
rm -f "$VSRL_STOP_FILE"
trap 'rm -f "$VSRL_STOP_FILE"' EXIT
trap 'touch "$VSRL_STOP_FILE"' USR1

# Runs a command once on each node. On the time-limit signal, it has SAVE_SECONDS to save, and the job is requeued.
run() {
    srun --ntasks-per-node=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=1 "$@" &
    local job=$! status=0 left=${SAVE_SECONDS:-480}
    while kill -0 "$job" 2>/dev/null && ((left > 0)); do
        sleep 1
        if [[ -e $VSRL_STOP_FILE ]]; then left=$((left - 1)); fi
    done
    if ((left > 0)); then wait "$job" || status=$?; else status=1; fi
    if ((status != 0)) && [[ -e $VSRL_STOP_FILE ]]; then
        echo "Requeueing, to go on from what was saved."
        # One element of an array has the id of the whole array, so an element is named as ARRAY_INDEX.
        scontrol requeue "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"
    fi
    return "$status"
}

# Runs a script with a process for each GPU of each node: launch ACCELERATE_YAML SCRIPT [FLAGS]
launch() {
    local config=${ACCELERATE_CONFIG:-$1} each=${PROCESSES_PER_NODE:-${SLURM_GPUS_ON_NODE:-1}}
    shift
    # shellcheck disable=SC2016  # each node fills in its own rank
    run bash -c 'exec accelerate launch --quiet --machine_rank "$SLURM_NODEID" "$@"' launch \
        --config_file "$config" --num_machines "$SLURM_NNODES" --num_processes $((SLURM_NNODES * each)) \
        --main_process_ip "${MASTER_ADDR:-$(hostname)}" --main_process_port $((20000 + SLURM_JOB_ID % 10000)) "$@"
}
