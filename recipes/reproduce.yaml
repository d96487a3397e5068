# `make reproduce`: the quickstart with more tasks, a family that must be searched for, and three seeds.
model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct
output: runs/reproduce
seeds: [0, 1, 2]
controls: false  # whether to run the ablations

# Options of `vsrl generate`.
generate:
  families: [read, corner, flash, steady, search]
  train: 400
  validation: 50
  test: 150
  durations: [20, 24]
  size: 512
  vary_wording: true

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
    max_turn_tokens: 24
  grpo: {max_steps: 40}

# Changes to those options.
ablations:
  three_rounds: {search: {rounds: 3}}
  explore: {grpo: {explore: 0.5}}
