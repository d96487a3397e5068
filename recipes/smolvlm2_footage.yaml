# SFT of SmolVLM2-256M on the few hundred demonstrations that data_gen/footage.yaml makes of a few videos.
model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct
demonstrations: runs/own/data/demonstrations.jsonl
output: runs/own/sft

# The rest are options of TRL's SFTConfig.
learning_rate: 5.0e-4
num_train_epochs: 2
per_device_train_batch_size: 4
warmup_steps: 5
save_steps: 25
