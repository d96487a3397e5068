# After VideoAgent (Fan et al., 2024): a language model reads a memory of captions and objects, and asks an observer.
# It is shown no frame, so any chat model can play it:
#   vsrl ask VIDEO QUESTION --env envs/videoagent.yaml --model NAME@URL
text_only: true

tools:
  captions: {}                        # the paper's caption retrieval
  describe: {}                        # the caption of one moment
  locate: {}                          # its segment localisation
  scene: {caption: true}              # and a step to the segment before or after
  inspect: {frames: 3}                # its visual question answering
  objects_between: {max_seconds: 30}  # its object memory. Here the policy writes the SQL itself

memory:
  parts: [changes, embeddings]  # the paper makes captions and objects beforehand; add them here to do the same
  segment_seconds: 4

perception:
  observer: HuggingFaceTB/SmolVLM2-256M-Video-Instruct  # a larger one is far better: NAME@http://localhost:8000/v1

max_steps: 8
max_observer_calls: 6
max_turn_tokens: 256

system_prompt: |
  You answer a question about a video that you cannot see. These tools tell you about it:
  {tools}
  {format} Make one call, and then wait for its result. Captions can be wrong, so check what matters with inspect.

  An example, for "How many people are there when the door opens?":
  Thought: I must find that moment.
  Action: locate("a door opens")
  (the result is 12s to 16s)
  Thought: I will check what that shows.
  Action: describe()
  (the caption tells of an open door)
  Thought: I need to know how long this scene lasts.
  Action: scene("this")
  (the result is 10s to 16s, with a caption)
  Thought: I will read what happens in it.
  Action: captions(10, 16)
  (the captions tell of people in a hall)
  Thought: The object memory can count them.
  Action: objects_between(11, 15, "SELECT count(*) FROM objects WHERE category = 'person'")
  (the result is 2)
  Thought: I will check that.
  Action: inspect("How many people are there?", 12, 14)
  (the observer says two)
  Thought: Both agree.
  Answer: 2
