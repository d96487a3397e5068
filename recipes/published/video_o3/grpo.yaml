# Video-o3's GRPO, for 8 GPUs. Never run with real weights; see docs/published.md.
# Source: MCG-NJU/Video-o3, RL/scripts/train/train_RL_video_single.sh and RL/verl/utils/reward_score/.
# Differs: it trains every text weight, and this a LoRA adapter at the same rate.
#   accelerate launch --config_file recipes/accelerate/zero2.yaml recipes/grpo.py --config recipes/published/video_o3/grpo.yaml
model: runs/video_o3/sft
tasks: data/video_o3/rl.jsonl  # a table of tasks, with its clues as `evidence`
videos: data/video_o3/videos
output: runs/video_o3/grpo
vllm: vllm-env  # its environment, as docs/scaling.md makes it. With null, the trainer samples
rewards: {accuracy: 1, strict_format: 1, bonus.py:tool_bonus: 1}
explore: 0
resample: 2  # it too draws a group with no signal again. This limit is not its own

# A step has 32 groups of 8.
num_generations: 8
per_device_train_batch_size: 2
gradient_accumulation_steps: 16
learning_rate: 1.0e-6
lr_scheduler_type: constant
loss_type: dapo  # verl's mean over a step's tokens
scale_rewards: group
beta: 0
epsilon: 0.2
epsilon_high: 0.3
mask_truncated_completions: true
