# The quickstart, sized for two CPU cores: options of `vsrl generate`, and then of `vsrl learn`.
generate:
  families: [read, corner, flash, steady]  # which need seek; seek and zoom; scan; and no call
  train: 240
  validation: 48
  test: 120
  durations: [16, 20]
  size: 512
  vary_wording: true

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
    max_turn_tokens: 24
  # Its families differ in their numbers and regions, whatever the words, and its frames are small and cheap.
  search: {questions: 160, looks: 8, wording: 0}
  sft: {learning_rate: 1.0e-3, num_train_epochs: 1.4}
  uniform: {learning_rate: 1.0e-3}
  grpo: {max_steps: 3}

# What --videos changes. Real backgrounds take longer to see past.
footage:
  learn:
    sft: {learning_rate: 1.0e-3, num_train_epochs: 2.8}

# What --smoke changes.
smoke:
  generate: {train: 24, validation: 6, test: 6, size: 128}
  learn:
    search: {rounds: 2, looks: 2}
    sft: {max_steps: 2}
    grpo: {max_steps: 2, gradient_accumulation_steps: 1}
    uniform: {max_steps: 2}
