# Questions about what is really in your videos. Add `--videos DIR`, and `--tracks FILE` if you have labels.
instances: tracked
output: runs/own/data
env: envs/tracks.yaml

kinds: []  # such as [person, car]; empty is all that the detector knows

# Weights. `kind` needs no tool.
families:
  {how_many: 2, enters: 1, leaves: 1, stays: 1, left_or_right: 1, up_or_down: 1, came_first: 1, beside: 1, hops: 1,
   kind: 0.3}
train: 600  # at most; short or empty footage yields fewer
validation: 100
test: 150
durations: [16, 20, 24]  # seconds of a video that one task shows

# Each is a local model or NAME@URL.
checker: HuggingFaceTB/SmolVLM2-256M-Video-Instruct  # drops what it can answer without tools; null is quicker
teacher: null  # null is the script
writer: null   # with one, raise proposals or reword_share
proposals: 0
reword_share: 0

recovery_share: 0.05
budget_end_share: 0.1
guess_share: 0.02
seed: 0
