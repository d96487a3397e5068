"""The peak memory of short runs, beside the estimate of --dry-run. docs/performance.md has the method."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import vsrl
from vsrl.support.progress import as_table

MODELS = [f"HuggingFaceTB/SmolVLM2-{size}-Video-Instruct" for size in ("256M", "500M")]
# An untrained model calls no tool. So that its episodes are as long as they may be, all of their frames come first.
LONG_PROMPTS = {
    "tools": [],
    "max_steps": 0,
    "max_frames": 0,
    "max_turn_tokens": 8,
    "overview": {"frames": 12, "size": 256},
}


def any_score(task: vsrl.Task, episode: vsrl.Episode) -> float:
    """So that every group has something to learn."""
    return sum(map(ord, episode.steps[-1].action)) % 10 / 10


def jobs(data: Path) -> dict[str, list[object]]:
    practice = ["--tasks", data / "train.jsonl", "--validation", data / "validation.jsonl"]
    practice += ["--env", json.dumps(LONG_PROMPTS), "--rewards", f"{Path(__file__).resolve()}:any_score"]
    return {"sft": ["--demonstrations", data / "demonstrations.jsonl"], "grpo": practice}


def measure(command: str, flags: list[object], output: Path) -> tuple[float, float]:
    """In GB, as estimated and as measured, each by a new process."""
    words = list(map(str, [sys.executable, "-m", "vsrl", command, *flags, "--output", output, "--max_steps=2"]))
    printed = subprocess.run([*words, "--dry-run"], stdout=subprocess.PIPE, text=True, check=True).stdout
    subprocess.run(words, check=True)
    log = map(json.loads, (output / "log.jsonl").read_text().splitlines())
    return float(re.findall(r"([\d.]+) GB at the peak", printed)[0]), max(row.get("peak_memory_gb", 0) for row in log)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=MODELS)
    options = parser.parse_args()
    rows = [["run", "estimated GB", "measured GB", "off by"]]
    with tempfile.TemporaryDirectory() as folder:
        data = vsrl.generate(output=Path(folder, "data"), families=["read_small"], train=12, validation=3, test=0)
        for model in options.models:
            for command, flags in jobs(data).items():
                estimate, peak = measure(command, [*flags, "--model", model], Path(folder, str(len(rows))))
                rows.append([f"{command} {model}", f"{estimate:.1f}", f"{peak:.1f}", f"{estimate / peak - 1:+.0%}"])
    print(as_table(rows))
