# Finding a moment in a long video: `make needles`. docs/results.md has the results.
model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct
output: runs/needles
videos: null  # footage to plant the needles over. Without it, scenes are drawn
test: true
even_frames: 32  # that the control sees
windows: [120, 600]  # seconds of the test's videos that the same questions are also asked about

# As envs/long.yaml, less what this task does not use, since each token costs time.
env:
  tools:
    search: {results: 3, moments: true}
    seek: {size: 256}
  memory: {parts: [embeddings], segment_seconds: 4}
  system_prompt: Use tools to answer about the video.
  overview: {frames: 1, size: 128}
  max_steps: 4
  max_turn_tokens: 32

# Options of `vsrl generate`. No video that is trained on is longer than four minutes.
short_videos: {train: 200, validation: 30, test: 0, durations: [32, 32, 96, 240], guess_share: 0, recovery_share: 0}
long_videos: {train: 0, validation: 0, test: 120, durations: [1800], seed: 1}

# Options of the trainers.
sft: {learning_rate: 5.0e-4, warmup_steps: 3, save_steps: 25}
grpo:
  curriculum: {seconds: [32, 96], steps: 4}
  max_steps: 12
  validation_steps: 6
  learning_rate: 1.0e-4
  per_device_train_batch_size: 8
  gradient_accumulation_steps: 2
  num_generations: 4
  temperature: 0.7
  keep_best: true
uniform: {learning_rate: 5.0e-4, warmup_steps: 3, save_steps: 25}
