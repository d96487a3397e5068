# GRPO on one node of 8 GPUs, of 40 GB or more. Never run with real weights; see docs/scaling.md.
#   accelerate launch --config_file recipes/accelerate/zero2.yaml recipes/grpo.py --config recipes/qwen3_vl/grpo_one_node.yaml
model: runs/sft  # the Qwen3-VL-8B adapter of sft_one_node.yaml, or of another SFT or rejection sampling
tasks: runs/data/train.jsonl
validation: runs/data/validation.jsonl
output: runs/grpo
vllm: vllm-env  # its environment, as docs/scaling.md makes it. With null, the trainer samples
micro_batch_tokens: 12288

# The rest are options of TRL's GRPOConfig. A step has 16 groups.
activation_checkpointing: true  # also known as gradient checkpointing
num_generations: 8
per_device_train_batch_size: 2
gradient_accumulation_steps: 8
learning_rate: 1.0e-5
max_steps: 300
mask_truncated_completions: true
save_steps: 10
