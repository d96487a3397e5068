# The experiment of docs/results.md. Each section holds options of that command.
model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct
output: runs/reproduce

env:
  tools:
    seek: {size: 256}
    scan: {size: 128, frames: 4}
  system_prompt: Use tools to answer about the video.  # the demonstrations teach the rest, and each token costs time
  overview: {frames: 2, size: 128}
  max_steps: 3
  max_turn_tokens: 56

generate:
  families: [search, read, count, colour, still_there]
  train: 300  # for rejection sampling and GRPO, which get the answers, but neither demonstrations nor evidence
  validation: 120
  test: 320
  durations: [16, 24, 32]
  size: 448
  recovery_share: 0.03
  budget_end_share: 0.1
  guess_share: 0

# Changes to `generate` for the only tasks with demonstrations. `colour` gets none.
demonstrated:
  families: [search, read, count, still_there]
  train: 200

# Cycles on the same demonstrations, each of which takes the learning rate down to 0. Every second epoch is
# validated, and the best is the start. The last cycle is the first that brings no gain.
sft:
  - &cycle
    learning_rate: 5.0e-4
    warmup_steps: 5
    num_train_epochs: 4
    save_steps: 50
    validation_steps: 100
    save_total_limit: null
  - &short_cycle {<<: *cycle, learning_rate: 3.0e-4, num_train_epochs: 2}
  - *short_cycle

rft:
  samples: 6
  temperature: 1.2  # at 1, the start seldom tries another answer
  skip_solved: true
  sampling_batch_size: 96
  learning_rate: 2.0e-4
  num_train_epochs: 2
  warmup_steps: 3
  save_steps: 25
  validation_steps: 1000  # so only at the end

grpo:
  max_steps: 10
  learning_rate: 5.0e-5  # 20 smaller steps at 1e-4 lose 3 points on the validation split
  warmup_steps: 1
  num_generations: 8
  per_device_train_batch_size: 8
  gradient_accumulation_steps: 6
  curriculum: {seconds: [16, 24], steps: 3, earlier_share: 0.5}
  save_steps: 2
  validation_steps: 1000

uniform:
  num_train_epochs: 1
  warmup_steps: 5

# With --controls. The steps, of 4 demonstrations each, are what fits in the time of rejection sampling and GRPO.
fresh:
  count: 1100
  max_steps: 200
  learning_rate: 4.0e-4
  lr_scheduler_type: polynomial
  lr_scheduler_kwargs: {lr_end: 1.1111e-4}
  warmup_steps: 5

# With --controls. Changes to the section `grpo`.
ablations:
  no_process: {rewards: {accuracy: 1}}
  no_curriculum: {curriculum: null}
