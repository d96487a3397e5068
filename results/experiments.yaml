# The experiments of `make results`. docs/results.md says where their data comes from.
# `summary` names the reports whose scores are kept, or only their `rows`. `report` is that of one policy, after SFT.
# `files` are kept whole. Scores are broken down by family, or else `by` another column.

quickstart:
  commands: [vsrl quickstart]
  summary: runs/quickstart/summary.json

rl:
  commands: [python recipes/rl.py]
  summary: runs/rl/summary.json
  rows: [sft, grpo]

rl-seed2:
  commands: ["python recipes/rl.py --name seed2 --grpo '{seed: 2}'"]
  summary: runs/rl/summary.json
  rows: [seed2]

rl-no-explore:
  commands: ["python recipes/rl.py --name no_explore --grpo '{explore: 0}'"]
  summary: runs/rl/summary.json
  rows: [no_explore]

rl-no-process:
  commands: ["python recipes/rl.py --name no_process --grpo '{rewards: {accuracy: 1, economy: 0.05, valid_format: 0.1}}'"]
  summary: runs/rl/summary.json
  rows: [no_process]

rl-rft:
  commands: [python recipes/rl.py --trainer rft]
  summary: runs/rl/summary.json
  rows: [rft]

rl-lengths:
  commands:
    - python recipes/rl.py --config recipes/rl_lengths.yaml --name curriculum
    - "python recipes/rl.py --config recipes/rl_lengths.yaml --name no_curriculum --grpo '{curriculum: null}'"
  summary: runs/rl_lengths/summary.json
  by: video_length

reels:
  commands:
    - vsrl learn --tasks ../shared/real/reels/train.csv --validation ../shared/real/reels/validation.csv
      --test ../shared/real/reels/test.csv --output runs/reels
  summary: runs/reels/summary.json

choices:
  commands:
    - vsrl learn --tasks ../shared/real/reels/train-choices.csv --validation ../shared/real/reels/validation-choices.csv
      --test ../shared/real/reels/test-choices.csv --output runs/choices --no-controls
  summary: runs/choices/summary.json

rooms:
  commands:
    - vsrl learn --tasks ../shared/real/rooms/train.csv --validation ../shared/real/rooms/validation.csv
      --test ../shared/real/rooms/test.csv --output runs/rooms --no-controls
  summary: runs/rooms/summary.json

receipts:
  commands:
    - vsrl learn --tasks ../shared/real/receipts/train.csv --validation ../shared/real/receipts/validation.csv
      --test ../shared/real/receipts/test.csv --output runs/receipts --no-controls
  summary: runs/receipts/summary.json

needles:
  commands: [python recipes/needles.py --config recipes/needles.yaml]
  summary: runs/needles/summary.json

pets:
  commands: [python recipes/pets.py]
  summary: runs/pets/learn/summary.json

pets-scripted:
  commands:
    - python recipes/pets.py
    - vsrl sft --config recipes/smolvlm2_footage.yaml --demonstrations runs/pets/train/demonstrations.jsonl
      --output runs/pets/scripted
    - vsrl eval --model runs/pets/scripted --tasks runs/pets/test/test.jsonl --output runs/pets/scripted-eval
  report: runs/pets/scripted-eval/report.json

videoagent:
  commands: [python recipes/agents.py videoagent]
  summary: runs/videoagent/summary.json

lenswalk:
  commands: [python recipes/agents.py lenswalk]
  summary: runs/lenswalk/summary.json

videoseeker:
  commands: [python recipes/agents.py videoseeker]
  summary: runs/videoseeker/summary.json

commands:
  commands: [python benchmarks/commands.py --json runs/commands.json]
  files: {timed: runs/commands.json}

throughput:
  commands:
    - python benchmarks/throughput.py --json runs/throughput.json
  files: {overlapped: runs/throughput.json}

overlap:
  commands:
    - python benchmarks/overlap.py runs/rl/sft runs/rl/data/train.jsonl --vllm vllm-env --json runs/overlap.json
  files: {grpo: runs/overlap.json}
