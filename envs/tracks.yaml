# For questions about real footage, on a CPU. `track` looks at the frames that the index did, so each is detected once.
tools:
  seek: {size: 192}
  zoom: {size: 256}
  detect: {size: 192}
  count: {}
  track: {size: 192, fps: 2, max_seconds: 10}

memory: {parts: [objects], object_fps: 2}
perception:
  detector: facebook/detr-resnet-50
  embedder: google/siglip-base-patch16-224

overview: {frames: 2, size: 128}
max_steps: 6
max_turn_tokens: 48
