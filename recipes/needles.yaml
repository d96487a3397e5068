# Finding a moment in an hour of video: `make needles`. docs/long-videos.md describes it.
model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct
output: runs/needles
videos: ../shared/footage/videos  # footage to plant the needles over. Every third video is kept for the test

env:
  tools:
    search: {results: 5, moments: true}
    seek: {size: 512}
  memory: {parts: [embeddings], segment_seconds: 8}
  system_prompt: Use tools to answer about the video.
  overview: {frames: 0}
  max_steps: 6
  max_frames: 5
  max_turn_tokens: 40

# Options of `vsrl generate`. Training gets only each question's video and answer.
needles: {families: [needle], size: 384, vary_wording: true}
short_videos: {train: 416, validation: 78, test: 0, durations: [44, 88, 300, 300, 300, 300, 1100]}
long_videos: {train: 0, validation: 0, test: 104, durations: [3600]}

# Options of `vsrl learn`.
learn:
  search:
    thoughts: true
  sft: {lora_layers: 20, learning_rate: 7.0e-4, num_train_epochs: 3}
  grpo:
    num_generations: 8  # episodes that agree cost no more than one
    per_device_train_batch_size: 8
    gradient_accumulation_steps: 4
    resample: 2
    temperature: 1.0
  controls: false  # even frames would meet one needle in a hundred

# Options of `vsrl sft`, as `learn` has them.
fixed: {lora_layers: 20, learning_rate: 7.0e-4, warmup_steps: 3, save_steps: 25}
