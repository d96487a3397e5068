# LongVT's GRPO, for 8 GPUs. Never run with real weights; see docs/published.md.
# Source: EvolvingLMMs-Lab/LongVT, examples/video_tools/ and custom_rewards/.
# Differs: it trains every text weight, and this a LoRA adapter at the same rate. Its judge may give a half.
#   vsrl import longvt data/longvt/rl.parquet --env recipes/published/longvt/env.yaml --output runs/longvt/tasks.jsonl
#   accelerate launch --config_file recipes/accelerate/zero2.yaml recipes/grpo.py --config recipes/published/longvt/grpo.yaml
model: runs/longvt/sft
tasks: runs/longvt/tasks.jsonl
output: runs/longvt/grpo
vllm: vllm-env  # its environment, as docs/scaling.md makes it. With null, the trainer samples
rewards: {judged_answer: 1, strict_format: 1, look_overlap: 1}
explore: 0

# It samples 16 groups of 16, and learns from them in two steps.
num_generations: 16
per_device_train_batch_size: 2
steps_per_generation: 16
gradient_accumulation_steps: 8
learning_rate: 1.0e-6
lr_scheduler_type: constant
loss_type: dapo  # verl's mean over a step's tokens
scale_rewards: group
beta: 0.001
epsilon: 0.2
