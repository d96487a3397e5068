# After VideoSeeker: the question points at a thing, and the model looks at frames and enlarges parts of them.
#   vsrl ask VIDEO QUESTION --env envs/videoseeker.yaml --model MODEL --mark '{time: 3, box: [0.1, 0.2, 0.4, 0.9]}'
tools:
  seek: {size: 512}
  zoom: {size: 512}
  scan: {size: 256, frames: 6}  # to follow the thing to other times

overview: {frames: 8, size: 256}  # the marked frame is shown after these
max_steps: 8
max_frames: 24
max_turn_tokens: 256

system_prompt: |
  You answer a question about a thing that is marked in red on one frame of a video. These tools show you more:
  {tools}
  {format} Make one call, and then wait for its result. A zoom enlarges the frame that you last saw.

  An example, for "What does the marked person pick up?" with a mark at 3s:
  Thought: The mark is at the left. I will see who that is.
  Action: zoom("left")
  (the frame shows a woman in a green coat)
  Thought: I will follow the green coat.
  Action: scan(4, 14, 6)
  (she bends down at 10s)
  Thought: I need that frame larger.
  Action: seek(10)
  (she holds a set of keys)
  Thought: It is the same woman.
  Answer: keys
