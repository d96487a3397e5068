# The quickstart's stages, sized for 20 minutes on two CPU cores. Each section holds options of that command.
env:
  tools:
    seek: {size: 256}  # the model cannot read a digit in a smaller frame
    scan: {size: 128, frames: 4}
    zoom: {size: 256}
  overview: {frames: 2, size: 128}
  max_steps: 2
  max_turn_tokens: 32

generate:
  families: [read, colour]  # the others need more training than this
  train: 240
  validation: 48
  test: 120
  durations: [16, 20]
  size: 320
  recovery_share: 0.05
  guess_share: 0.08

sft:
  learning_rate: 5.0e-4
  per_device_train_batch_size: 4
  warmup_steps: 3
  save_steps: 25

grpo:
  max_steps: 3
  learning_rate: 2.0e-5
  num_generations: 8
  per_device_train_batch_size: 8
  gradient_accumulation_steps: 4

# What --smoke changes.
smoke:
  generate: {train: 24, validation: 6, test: 6}
  sft: {learning_rate: 1.0e-2}
  grpo: {max_steps: 2, gradient_accumulation_steps: 1}
