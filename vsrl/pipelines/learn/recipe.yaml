# What `vsrl learn` does unless it is told otherwise. Each section holds options of that trainer.
sft:
  learning_rate: 5.0e-4
  warmup_steps: 3
  save_steps: 25

grpo:
  likelihood: 1
  max_steps: 20
  num_generations: 4
  per_device_train_batch_size: 4
  gradient_accumulation_steps: 4
  scale_rewards: none  # the outcome and the reader's gain are then on one scale
  learning_rate: 5.0e-5
  temperature: 0.7  # a small model writes nonsense at 1
  max_grad_norm: 0.3
  warmup_steps: 3
  validation_steps: 20
  save_steps: 10

uniform:
  learning_rate: 5.0e-4
  warmup_steps: 3
  save_steps: 25
