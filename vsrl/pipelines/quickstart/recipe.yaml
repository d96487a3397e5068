# The quickstart, sized for about 20 minutes on two CPU cores: options of `vsrl generate`, and then of `vsrl learn`.
generate:
  families: [read, corner, flash, steady]  # which need seek; seek and zoom; scan; and no call
  train: 240
  validation: 48
  test: 120
  durations: [16, 20]
  size: 512

learn:
  env:
    tools:
      seek: {size: 256}
      scan: {size: 256, frames: 4}
      zoom: {size: 256}
    system_prompt: Use tools to answer about the video.  # the cold start teaches the rest, and each token costs time
    overview: {frames: 1, size: 256}
    max_steps: 2
    max_frames: 5
    max_turn_tokens: 16
  minutes: null  # steps, and not the clock, so that a slower machine learns the same
  grpo:
    max_steps: 40
    validation_steps: 32
    num_generations: 2  # the detours explore, and cost less than more episodes would
    gradient_accumulation_steps: 2
    likelihood: 0  # it lengthens the backward pass, and is not shown to help
  uniform: {max_steps: 32}

# What --smoke changes.
smoke:
  generate: {train: 24, validation: 6, test: 6, size: 128}
  learn:
    sft: {learning_rate: 1.0e-2}
    grpo: {max_steps: 2, gradient_accumulation_steps: 1}
    uniform: {max_steps: 2}
