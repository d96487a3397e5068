# GRPO on one GPU of 24 GB. Never run with real weights; see docs/scaling.md.
#   python recipes/grpo.py --config recipes/qwen3_vl/grpo_one_gpu.yaml
model: runs/sft  # the Qwen3-VL-4B adapter of sft_one_gpu.yaml, or of another SFT or rejection sampling
tasks: runs/data/train.jsonl
validation: runs/data/validation.jsonl
output: runs/grpo
vllm: vllm-env  # its environment, as docs/scaling.md makes it. With null, the trainer samples
micro_batch_tokens: 8192

# The rest are options of TRL's GRPOConfig. A step has 4 groups.
activation_checkpointing: true  # also known as gradient checkpointing
num_generations: 8
per_device_train_batch_size: 1
gradient_accumulation_steps: 32
learning_rate: 1.0e-5
max_steps: 300
mask_truncated_completions: true
save_steps: 10
