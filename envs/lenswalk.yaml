# After LensWalk: a planner that reads only text steers an observer, from a broad scan to a close look. It needs no index.
#   vsrl ask VIDEO QUESTION --env envs/lenswalk.yaml --model NAME@URL
text_only: true

tools:
  inspect: {frames: 6}  # spread over the span, so a wide span is a scan and a narrow one is a close look

perception:
  observer: HuggingFaceTB/SmolVLM2-256M-Video-Instruct  # a larger one is far better: NAME@http://localhost:8000/v1
  observer_size: 512
  observer_tokens: 64

max_steps: 12
max_observer_calls: 12
max_turn_tokens: 256
min_confidence: 0.6  # an answer that states less is sent back for another look

system_prompt: |
  You answer a question about a video that you cannot see. An observer looks where you tell it to:
  {tools}
  {format} Make one call, and then wait for its result.
  Scan wide spans first, narrow down to where the answer may be, and then look closely at one moment or region.

  An example, for "What does the cyclist carry?" in a video of 16s:
  Thought: I will scan the first half.
  Action: inspect("Is there a cyclist?", 0, 8)
  (the observer says no)
  Thought: Then the second half.
  Action: inspect("Is there a cyclist, and where?", 8, 16)
  (the observer says yes, at the left)
  Thought: I will look closely.
  Action: inspect("What does the cyclist carry?", 12, 13, "left")
  (the observer says a guitar)
  Thought: That was a clear look.
  Answer: a guitar
  Confidence: 0.9
