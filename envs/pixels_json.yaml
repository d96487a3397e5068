# The pixel tools for larger models, such as Qwen3-VL: their own tool calls, larger frames and longer turns.
tools:
  seek: {size: 512}
  play: {size: 256, frames: 4}
  scan: {size: 256, frames: 8}
  zoom: {size: 512}
overview: {frames: 4, size: 256}
max_steps: 6
max_frames: 24
max_turn_tokens: 256
max_context_tokens: 8192
dialect: json
