# Tools that find, count and follow things. Each model is loaded when it is first needed.
tools:
  seek: {size: 256}
  detect: {size: 256}  # size: of the frame that comes back, with numbered boxes
  count: {}
  track: {size: 256, fps: 4, max_seconds: 10}
  inspect: {frames: 3, looks: 1}  # looks: 3 asks again on two neighbouring frames, and reports the agreement

perception:
  detector: facebook/detr-resnet-50  # or one that takes any words, such as IDEA-Research/grounding-dino-tiny
  detector_size: 800                 # pixels along the longer side
  threshold: null                    # null is the usual one for that kind of detector
  embedder: google/siglip-base-patch16-224
  observer: HuggingFaceTB/SmolVLM2-256M-Video-Instruct  # or NAME@http://localhost:8000/v1

overview: {frames: 4, size: 128}
max_steps: 6
max_observer_calls: 8
