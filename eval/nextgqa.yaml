# NExT-GQA: Acc@GQA, IoP and IoU. An answer that states no span is given the times of its last look.
#   vsrl import nextgqa val.csv --videos DIR --output runs/nextgqa/tasks.jsonl
#   vsrl eval --config eval/nextgqa.yaml --model MODEL
# The model plays in its own environment. Add --uniform 32 for the usual setting of evenly spaced frames.
tasks: runs/nextgqa/tasks.jsonl
output: runs/nextgqa/eval
temperature: 0
instruction: Answer with the letter of one choice, and then the seconds that show it, as [start, end].
