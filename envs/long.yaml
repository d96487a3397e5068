# For videos of up to a few hours. Build the indexes first: vsrl index VIDEOS --env envs/long.yaml
tools:
  search:
    results: 5
    moments: true  # list the time of each frame that matched, which `seek` can be given
    closer: true   # rank the results again, with two captions each. That takes up to a minute on a CPU
  seek: {size: 256}
  scan: {size: 256, frames: 6}
  zoom: {size: 256}
  captions: {}     # these two are made for a stretch when it is first asked about
  objects_between: {max_seconds: 20}

memory:
  parts: [embeddings]  # all that a search needs. Add `speech` if the videos have subtitles, or you can wait for Whisper
  segment_seconds: 4

overview: {frames: 8, size: 128}  # only to show what kind of video it is
max_steps: 12
max_frames: 40
