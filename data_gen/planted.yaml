# Ten families of planted questions, over drawn scenes. Add `--videos DIR` to plant them over your footage.
output: runs/data
env: envs/pixels.yaml

# Weights. `glance` needs no tool.
families:
  {read: 1, read_small: 1, colour: 1, appear: 1, still_there: 1, count: 1, first: 1, where: 1, search: 1, glance: 1}
train: 1400
validation: 140
test: 280

durations: [16, 20, 24]  # seconds
size: 512                # pixels along the longer side
recovery_share: 0.1      # of demonstrations that make a bad call and mend it
budget_end_share: 0.15   # of demonstrations that answer because the budget ends
guess_share: 0.05        # of demonstrations that guess, because the budget allows no call at all
seed: 0
