# GRPO from the adapter of recipes/smolvlm2_rft.yaml, in the environment that the adapter carries.
model: runs/rft
tasks: runs/data/train.jsonl
output: runs/grpo
validation: runs/data/validation.jsonl
validation_steps: 25
pass_rates: null  # runs/rft/pass_rates.jsonl leaves out the tasks that were always or never solved
curriculum: null  # such as {seconds: [16, 20], steps: 15}

# The defaults. Add your own as file.py:function.
rewards: {accuracy: 1.0, overlap: 0.2, evidence: 0.2, valid_format: 0.1, no_repeats: 0.05, economy: 0.05}

# The rest are options of TRL's GRPOConfig. A step has 4 groups of 8 episodes on each device.
num_generations: 8
per_device_train_batch_size: 8  # a multiple of the group, so that its shared prefix is computed once
gradient_accumulation_steps: 4
learning_rate: 5.0e-5
max_steps: 50
temperature: 1.0
beta: 0.0                       # with no KL term, groups whose rewards are all equal are skipped
save_steps: 10
