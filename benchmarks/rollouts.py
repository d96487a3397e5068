"""Seconds to sample real groups from a trained policy, by today's engine and by the first release's.

docs/performance.md has the method.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import vsrl
from vsrl.pipelines.learn.choices import RECIPES

RELEASE = "38c58d8"
ROOT = Path(__file__).parents[1]
WARM_UP_STEPS = 1
TRAINING = RECIPES["small"]["grpo"]


class Sampler:
    """A process of its own, which imports vsrl from this folder."""

    def __init__(self, folder: Path, policy: Path, dtype: str) -> None:
        command = [sys.executable, Path(__file__).with_name("sampler.py"), policy, dtype]
        env = os.environ | {"PYTHONPATH": str(folder)}
        self.process = subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.steps: list[dict[str, Any]] = []
        self._read()  # it has loaded

    def play(self, request: dict[str, Any]) -> None:
        print(json.dumps(request), file=self.process.stdin, flush=True)
        self.steps.append(self._read())

    def figures(self) -> dict[str, Any]:
        timed = self.steps[WARM_UP_STEPS:]
        means = {name: round(fmean(step[name] for step in timed), 3) for name in timed[0] if name != "episodes"}
        return means | {"each_step": [round(step["sampling"], 3) for step in self.steps]}

    def _read(self) -> Any:
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            raise SystemExit("A sampler failed, as it says above.")
        return json.loads(line)


def requests(run: Path, steps: int, groups: int, size: int) -> list[dict[str, Any]]:
    """Each step has tasks of its own, from the test, whose videos training never saw."""
    tasks = random.Random(0).sample(vsrl.read_tasks(run / "data" / "test.jsonl"), steps * groups)
    rows = [task.model_dump(include={"id", "video", "question", "answer", "start", "end"}) for task in tasks]
    return [
        {
            "tasks": [row for row in rows[step::steps] for _ in range(size)],
            "seeds": [f"{step} {number}" for number in range(groups * size)],
            "temperature": TRAINING["temperature"],
        }
        for step in range(steps)
    ]


def compare(options: argparse.Namespace) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as old:
        archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE, "vsrl"], stdout=subprocess.PIPE, check=True)
        subprocess.run(["tar", "-x", "-C", old], input=archive.stdout, check=True)
        today, release = (Sampler(folder, options.run / "grpo", options.dtype) for folder in (ROOT, Path(old)))
        with today.process, release.process:
            for request in requests(options.run, WARM_UP_STEPS + options.steps, options.groups, options.size):
                today.play(request)  # in turn, so that a slow minute of the machine falls on both
                release.play(request)
    ours, theirs = ([each for step in side.steps for each in step["episodes"]] for side in (today, release))
    figures = {"vsrl": today.figures(), RELEASE: release.figures()}
    return {
        "speedup": figures[RELEASE]["sampling"] / figures["vsrl"]["sampling"],
        "same_episodes": fmean(one == other for one, other in zip(ours, theirs, strict=True)),
        **figures,
    }


def parse_options() -> argparse.Namespace:
    episodes = TRAINING["batch"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", type=Path, default=Path("runs/quickstart"), help="it is trained first if need be")
    parser.add_argument("--steps", type=int, default=8, help="timed steps, after one to warm up")
    parser.add_argument("--groups", type=int, default=episodes // TRAINING["num_generations"], help="in a step")
    parser.add_argument("--size", type=int, default=TRAINING["num_generations"], help="of a group")
    parser.add_argument("--dtype", choices=["auto", "float32", "bfloat16"], default="auto")
    parser.add_argument("--json", type=Path, help="file for the figures")
    return parser.parse_args()


if __name__ == "__main__":
    options = parse_options()
    if not (options.run / "grpo" / "vsrl.json").exists():
        subprocess.run([sys.executable, "-m", "vsrl", "quickstart", "--output", options.run], check=True)
    results = compare(options)
    for side in ("vsrl", RELEASE):
        print(f"{side}: {results[side]}")
    print(f"Sampling is {results['speedup']:.2f}x as fast. {results['same_episodes']:.0%} of episodes are the same.")
    if options.json:
        options.json.write_text(json.dumps(results, indent=2) + "\n")
