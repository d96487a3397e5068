# A policy that knows only the format learns to use its tools by GRPO: `make rl`. docs/rl.md says what to expect.
model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct
output: runs/rl

env:  # at 128 pixels, the cold start cannot even name a colour
  tools:
    seek: {size: 256}
    scan: {size: 256, frames: 4}
    zoom: {size: 256}
  system_prompt: Use tools to answer about the video.
  overview: {frames: 1, size: 256}
  max_steps: 2
  max_frames: 5
  max_turn_tokens: 24

# Options of `vsrl generate`, which are the quickstart's.
generate:
  families: [read, corner, flash, steady]  # which need seek; seek and zoom; scan; and no call
  train: 240
  validation: 48
  test: 120
  durations: [16, 20]
  size: 512
  vary_wording: true

# Options of `vsrl sft`, which imitates random calls.
sft: {lora_layers: 15, learning_rate: 1.0e-3, warmup_steps: 3, per_device_train_batch_size: 4, max_steps: 40}

# Options of `vsrl grpo`.
grpo:
  rewards: {accuracy: 1, evidence_seen: 1, evidence: 0.5, economy: 0.05, valid_format: 0.1}
  explore: 0.5
  num_generations: 8
  per_device_train_batch_size: 8
  gradient_accumulation_steps: 4  # questions of a step. With two, it swung to whichever tool had last paid
  max_steps: 125
  learning_rate: 2.0e-4
  lr_scheduler_type: warmup_stable_decay
  lr_scheduler_kwargs: {num_decay_steps: 30}
  warmup_steps: 3
  temperature: 1.0
  save_steps: 25

# Options of `vsrl rft`, which `--trainer rft` runs in its place, with as many episodes.
rft:
  rewards: {accuracy: 1, evidence_seen: 1, evidence: 0.5, economy: 0.05, valid_format: 0.1}
  samples: 8
  rounds: 5
  tasks_per_round: 100
  learning_rate: 5.0e-4
  per_device_train_batch_size: 4
  num_train_epochs: 1
