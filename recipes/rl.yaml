# A policy that knows only the format learns to use its tools by GRPO: `make rl`. docs/rl.md says what to expect.
model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct
output: runs/rl

env:
  tools:
    seek: {size: 128}
    scan: {size: 128, frames: 4}
    zoom: {size: 128}
  system_prompt: Use tools to answer about the video.
  overview: {frames: 1, size: 128}
  max_steps: 2
  max_frames: 5
  max_turn_tokens: 24

# Options of `vsrl generate`. The cold start gets half of the training questions, and GRPO the other half.
generate:
  families: [read, corner, flash, steady]  # which need seek; seek and zoom; scan; and no call
  train: 400
  validation: 48
  test: 120
  durations: [16, 20]
  size: 256
  vary_wording: true

# Options of `vsrl sft`, which imitates random calls.
sft: {lora_layers: 15, learning_rate: 1.0e-3, warmup_steps: 3, per_device_train_batch_size: 4, num_train_epochs: 1}

# Options of `vsrl grpo`.
grpo:
  rewards: {accuracy: 1, evidence_seen: 1, economy: 0.05, valid_format: 0.1}
  explore: 0.5
  num_generations: 8
  per_device_train_batch_size: 8
  gradient_accumulation_steps: 2
  max_steps: 150
  learning_rate: 4.0e-4
  warmup_steps: 3
  temperature: 1.0
  save_steps: 10
