# Rejection sampling from the adapter of recipes/smolvlm2_sft.yaml, in the environment that the adapter carries.
model: runs/sft
tasks: runs/data/train.jsonl
output: runs/rft
samples: 4            # episodes for each task
keep: 1               # the best of them by reward, if it is right and valid
rounds: 2
tasks_per_round: 400  # null is all of them

# The rest are options of TRL's SFTConfig, for each round.
learning_rate: 2.0e-4
per_device_train_batch_size: 4
save_steps: 50
