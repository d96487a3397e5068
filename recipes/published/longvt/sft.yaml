# SFT on LongVT's traces, for 8 GPUs. Never run with real weights or with its own traces; see docs/published.md.
# Differs: it trains every text weight, and this a LoRA adapter. The rate and the batch are not LongVT's, but those of
# the other two recipes. Its rows about images are left out.
#   accelerate launch --config_file recipes/accelerate/zero2.yaml recipes/sft.py --config recipes/published/longvt/sft.yaml
model: Qwen/Qwen2.5-VL-7B-Instruct
demonstrations: data/longvt/sft.parquet
videos: data/longvt/videos
env: recipes/published/longvt/env.yaml
output: runs/longvt/sft
lora_r: 32
lora_alpha: 64

learning_rate: 1.0e-5
lr_scheduler_type: cosine
warmup_steps: 0.1  # a share of the steps
num_train_epochs: 1
per_device_train_batch_size: 1
gradient_accumulation_steps: 4
