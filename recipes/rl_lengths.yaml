# A task on which the curriculum over length can matter: `make rl ARGS='--config recipes/rl_lengths.yaml'`.
# No question gives a time. Its evidence fills half of a video of 16 s, and a 36th of one of 286 s.
model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct
output: runs/rl_lengths

env:
  tools:
    search: {results: 1, moments: true}
    seek: {size: 256}
  memory: {parts: [embeddings], segment_seconds: 8}
  system_prompt: Use tools to answer about the video.
  overview: {frames: 0}
  max_steps: 2
  max_frames: 2
  max_turn_tokens: 32

generate:
  families: [needle]
  train: 160
  validation: 0
  test: 120
  durations: [286, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16]  # a long video has 26 questions, and a short one has one
  size: 256

sft: {lora_layers: 15, learning_rate: 1.0e-3, warmup_steps: 3, per_device_train_batch_size: 4, max_steps: 40}

grpo:
  curriculum: {seconds: [30], steps: 12}
  rewards: {accuracy: 1, evidence_seen: 1, evidence: 0.5, economy: 0.05, valid_format: 0.1}
  explore: 0.5
  num_generations: 8
  per_device_train_batch_size: 8
  gradient_accumulation_steps: 4
  max_steps: 40
  learning_rate: 2.0e-4
  lr_scheduler_type: warmup_stable_decay
  lr_scheduler_kwargs: {num_decay_steps: 10}
  warmup_steps: 3
  temperature: 1.0
  save_steps: 25
