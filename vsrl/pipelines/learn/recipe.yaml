# What `vsrl learn` does unless it is told otherwise. Each section but the first holds options of that trainer.

# For a model that brings none. SmolVLM2 makes out little in a frame under 256 pixels, and a look that shows the
# policy nothing is never rewarded.
env:
  tools:
    seek: {size: 256}
    scan: {size: 256, frames: 4}
    zoom: {size: 256}
  overview: {frames: 2, size: 256}
  max_steps: 3
  max_frames: 8
  max_turn_tokens: 48

sft:
  learning_rate: 5.0e-4
  warmup_steps: 3
  save_steps: 25

grpo:
  likelihood: 1
  imitation: 3
  detours: 3
  analogies: 2
  replays: 2
  focus: 0.6
  num_generations: 4
  per_device_train_batch_size: 4
  gradient_accumulation_steps: 4
  scale_rewards: none  # rewards and likelihoods are then on one scale
  learning_rate: 3.0e-4
  lr_scheduler_type: warmup_stable_decay
  adam_beta1: 0.6  # what is best to imitate changes within a few steps
  temperature: 0.7  # the detours explore, and a small model writes nonsense at 1
  max_grad_norm: 0.3
  warmup_steps: 3
  validation_steps: 20
  save_steps: 10

uniform:
  learning_rate: 5.0e-4
  warmup_steps: 3
  save_steps: 25
