# VideoSeeker's GRPO, for 8 GPUs. Never run with real weights; see docs/published.md.
# Source: gaotiexinqu/VideoSeeker, verl/recipe/start_train.sh and verl/verl/custom_rewards/.
# Differs: it trains every text weight, and this a LoRA adapter at the same rate. Its judge of open answers may give a half.
#   accelerate launch --config_file recipes/accelerate/zero2.yaml recipes/grpo.py --config recipes/published/videoseeker/grpo.yaml
model: runs/videoseeker/sft
tasks: data/videoseeker/rl.parquet  # each row needs its marked frame as `image`, or a `mark`
videos: data/videoseeker/videos
output: runs/videoseeker/grpo
vllm: vllm-env  # its environment, as docs/scaling.md makes it. With null, the trainer samples
rewards: {judged_answer: 0.8, strict_format: 0.2}  # as in its code. Its paper has 0.15, and 0.05 for few calls
explore: 0

# A step has 32 groups of 8.
num_generations: 8
per_device_train_batch_size: 2
gradient_accumulation_steps: 16
learning_rate: 1.0e-6
lr_scheduler_type: constant
loss_type: dapo  # verl's mean over a step's tokens
scale_rewards: group
beta: 0.001
epsilon: 0.2
num_train_epochs: 1
