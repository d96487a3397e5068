# SFT of SmolVLM2-256M on the data of data_gen/planted.yaml, on a CPU or a GPU.
model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct
demonstrations: runs/data/demonstrations.jsonl
output: runs/sft
lora_r: 16
lora_alpha: 32

# The rest are options of TRL's SFTConfig.
learning_rate: 5.0e-4
num_train_epochs: 1
per_device_train_batch_size: 4
warmup_steps: 5
save_steps: 50
