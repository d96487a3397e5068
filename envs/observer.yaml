# A planner that is shown no frame. It sees through an observer and the index, so it can be a text-only model.
# Build the indexes first: vsrl index VIDEOS --env envs/observer.yaml
text_only: true

tools:
  inspect: {frames: 3, looks: 1}
  search: {results: 3}
  captions: {}

memory:
  parts: [changes, embeddings, captions]

perception:
  observer: HuggingFaceTB/SmolVLM2-256M-Video-Instruct  # or NAME@http://localhost:8000/v1
  observer_size: 512
  observer_tokens: 32
  concurrency: 8  # requests at once, to a server

overview: {map: true}
max_steps: 6
max_observer_calls: 6
min_confidence: 0.5  # at inference, an answer that states less is sent back for another look
