# Tools that read each video's index. Build those first: vsrl index VIDEOS --env envs/memory.yaml
tools:
  seek: {size: 256}
  search: {results: 3}
  find: {size: 256, results: 3}
  captions: {}
  transcript: {}
  objects: {}

memory:
  folder: null  # null is ~/.local/share/vsrl/indexes
  parts: [changes, embeddings, captions, objects, speech]  # a full index. long.yaml builds far less
  segment_seconds: 2
  object_fps: 2
  reidentify: true

perception:
  embedder: google/siglip-base-patch16-224
  text_embedder: sentence-transformers/all-MiniLM-L6-v2
  observer: HuggingFaceTB/SmolVLM2-256M-Video-Instruct  # writes the captions
  transcriber: openai/whisper-base
  detector: facebook/detr-resnet-50

overview: {frames: 2, size: 128, map: true}  # map: cuts, motion and objects, in three lines
max_steps: 6
