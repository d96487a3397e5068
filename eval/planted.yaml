# The test split of data_gen/planted.yaml, decoded greedily. `--no-tools` and `--blank-frames` are the controls.
model: runs/grpo
tasks: runs/data/test.jsonl
output: runs/eval
temperature: 0
