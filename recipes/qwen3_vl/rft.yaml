# Rejection sampling on any number of GPUs. Never run with real weights; see docs/scaling.md.
#   accelerate launch --config_file recipes/accelerate/zero2.yaml recipes/rft.py --config recipes/qwen3_vl/rft.yaml
model: runs/sft
tasks: runs/data/train.jsonl
output: runs/rft
vllm: vllm-env  # its environment, as docs/scaling.md makes it. With null, the trainer samples
samples: 8

# The rest are options of TRL's SFTConfig.
activation_checkpointing: true
per_device_train_batch_size: 1
gradient_accumulation_steps: 4
learning_rate: 5.0e-5
save_steps: 50
