"""Does GRPO learn as much on a real vLLM when it samples one update behind? It trains both ways from one model."""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import fmean

import vsrl
from vsrl.engines.vllm_launch import serving

STEP = {"num_generations": 4, "per_device_train_batch_size": 4, "gradient_accumulation_steps": 4, "explore": 0}
GAP = "sampling/sampling_logp_difference/mean"


def train(options: argparse.Namespace, url: str, overlap: bool) -> dict[str, float]:
    """Both ways get the same questions in the same order."""
    with tempfile.TemporaryDirectory() as folder:
        given = {"model": options.model, "tasks": options.tasks, "output": folder, "max_steps": options.steps}
        learning = {"learning_rate": 3e-4, "lr_scheduler_type": "constant", "temperature": 1.0, "sample_steps": 0}
        rewards = {"accuracy": 1, "evidence": 1}
        run = vsrl.grpo(**given, **learning, **STEP, rewards=rewards, vllm_url=url, overlap=overlap)
    steps, third = [row for row in run.history if "reward" in row], max(options.steps // 3, 1)
    return {
        "reward_in_first_third": fmean(row["reward"] for row in steps[:third]),
        "reward_in_last_third": fmean(row["reward"] for row in steps[-third:]),
        "logprob_gap": fmean(row[GAP] for row in steps),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an adapter with room to learn, such as runs/rl/sft")
    parser.add_argument("tasks", help="with evidence, such as runs/rl/data/train.jsonl")
    parser.add_argument("--vllm", required=True, help="vLLM's environment")
    parser.add_argument("--steps", type=int, default=24)
    parser.add_argument("--json", type=Path, help="file for the figures")
    options = parser.parse_args()
    with serving(options.model, options.vllm, 16) as url:
        figures = {name: train(options, url, name == "overlapped") for name in ("in_turns", "overlapped")}
    print(text := json.dumps(figures, indent=2))
    if options.json:
        options.json.write_text(text + "\n")
