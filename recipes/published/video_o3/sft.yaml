# Video-o3's SFT, for 8 GPUs. Never run with real weights or with its own traces; see docs/published.md.
# Source: MCG-NJU/Video-o3, SFT/examples/video_o3_sft_stage1.yaml. The model is that of its script for RL.
# Differs: it trains every text weight and the projector, and this a LoRA adapter at the same rate. It has a second stage.
#   accelerate launch --config_file recipes/accelerate/zero2.yaml recipes/sft.py --config recipes/published/video_o3/sft.yaml
model: Qwen/Qwen3-VL-4B-Instruct
demonstrations: data/video_o3/sft.json
videos: data/video_o3/videos
env: recipes/published/video_o3/env.yaml
output: runs/video_o3/sft
lora_r: 32
lora_alpha: 64

learning_rate: 1.0e-5
lr_scheduler_type: cosine
warmup_steps: 0.1  # a share of the steps
num_train_epochs: 1
per_device_train_batch_size: 1
gradient_accumulation_steps: 4
