# VideoSeeker's SFT, for 8 GPUs. Never run with real weights or with its own traces; see docs/published.md.
# Source: gaotiexinqu/VideoSeeker, LLaMA-Factory/recipe/qwen3vl_full_sft_non_streaming.yaml.
# Differs: it trains every text weight and the projector, and this a LoRA adapter at the same rate.
#   accelerate launch --config_file recipes/accelerate/zero2.yaml recipes/sft.py --config recipes/published/videoseeker/sft.yaml
model: Qwen/Qwen3-VL-8B-Instruct
demonstrations: data/videoseeker/sft.json
videos: data/videoseeker/videos
env: recipes/published/videoseeker/env.yaml
output: runs/videoseeker/sft
lora_r: 32
lora_alpha: 64

learning_rate: 1.0e-5
lr_scheduler_type: cosine
warmup_steps: 0.1  # a share of the steps
num_train_epochs: 1
per_device_train_batch_size: 1
gradient_accumulation_steps: 2
