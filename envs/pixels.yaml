# The default environment: tools that only show frames. Sizes are pixels along a frame's longer side.
tools:
  seek: {size: 256}
  play: {size: 128, frames: 4}
  scan: {size: 128, frames: 4}  # frames: how many, when the policy does not say
  zoom: {size: 256}
  status: {}

# Shown with the question, from the middles of equal parts of the video.
overview: {frames: 4, size: 128}

max_steps: 6              # tool calls, good or bad; then the policy is asked for its answer
max_frames: 24            # from tools, in one episode
max_turn_tokens: 96
max_context_tokens: null  # null is all that the model has

dialect: compact          # `Action: seek(12)`; or json, for the model's own tool calls
system_prompt: null       # your own text, in which {tools} and {format} are filled in
video_backend: pyav       # or decord
