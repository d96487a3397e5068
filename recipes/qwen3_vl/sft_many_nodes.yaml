# SFT on 4 nodes of 8 GPUs, of 40 GB or more. Never run with real weights; see docs/scaling.md.
#   sbatch --nodes 4 slurm/sft.sbatch --config recipes/qwen3_vl/sft_many_nodes.yaml
model: Qwen/Qwen3-VL-8B-Instruct
demonstrations: runs/data/demonstrations.jsonl  # generated with --env envs/pixels_json.yaml
output: runs/sft
lora_r: 32
lora_alpha: 64
lora_target_modules: null  # all projections of the text layers; or such as [q_proj, v_proj]
train_projector: false
attn_implementation: sdpa  # of the vision tower
load_in_4bit: false

# The rest are options of TRL's SFTConfig.
activation_checkpointing: true  # also known as gradient checkpointing
per_device_train_batch_size: 1
gradient_accumulation_steps: 2
learning_rate: 1.0e-4
num_train_epochs: 2
warmup_steps: 10
save_steps: 50
