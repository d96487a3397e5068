# V2P-Bench: accuracy, by dimension (family) and duration. The marked frame is shown with the question.
#   vsrl import v2p V2P-Bench.jsonl --videos videos/ --extras frames/ --output runs/v2p/tasks.jsonl
#   vsrl eval --config eval/v2p.yaml --model MODEL
# The model plays in its own environment. Add --uniform 32 for the usual setting of evenly spaced frames.
tasks: runs/v2p/tasks.jsonl
output: runs/v2p/eval
temperature: 0
lettering: "A: "
instruction: Select the best option that accurately addresses the question. Give only your option letter, no other words.
