# The experiment of docs/results.md: the quickstart with more tasks, a family that must be searched for, and three seeds.
model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct
output: runs/reproduce
seeds: [0, 1, 2]

# Options of `vsrl generate`.
generate:
  families: [read, corner, flash, steady, search]
  train: 400
  validation: 50
  test: 150
  durations: [20, 24]
  size: 512

# Options of `vsrl learn`.
learn:
  env:
    tools:
      seek: {size: 256}
      scan: {size: 256, frames: 4}
      zoom: {size: 256}
    system_prompt: Use tools to answer about the video.
    overview: {frames: 1, size: 256}
    max_steps: 3
    max_frames: 10  # `search` may need two scans and a seek
    max_turn_tokens: 16
  minutes: null
  grpo: {max_steps: 60, validation_steps: 30, per_device_train_batch_size: 8, gradient_accumulation_steps: 2}

# With --controls. Options of `vsrl rft`, for each of the rounds that fit in GRPO's time.
rft:
  samples: 6
  tasks_per_round: 32
  skip_solved: true
  sampling_batch_size: 48

# With --controls. Changes to the options of GRPO.
ablations:
  no_process: {likelihood: 0, rewards: {accuracy: 1}}
  no_exploration: {detours: 0, analogies: 0}
  no_curriculum: {focus: 0}
