"""What each part of GRPO adds. Every arm goes on from the cold start of one run of `learn`, for as long."""

import argparse
import logging
import random
import time
from pathlib import Path
from statistics import fmean
from typing import Any

import vsrl
from vsrl.agent import CARD, settings_for
from vsrl.envs import EnvSetup
from vsrl.pipelines.learn.ranks import Ranks
from vsrl.pipelines.learn.rounds import Round
from vsrl.records import write_episodes
from vsrl.search.options import SearchOptions
from vsrl.support import read_json, read_yaml
from vsrl.support.progress import as_table

IMITATION = "no policy gradient"
ARMS: dict[str, dict[str, Any]] = {  # what each changes in the run's own options of GRPO
    "GRPO": {},
    IMITATION: {},
    "process reward": {"likelihood": 1},
    "curriculum": {"curriculum": {"seconds": [44, 88], "steps": 2}},
    "no branching or resampling": {"branching": False, "resample": 0},
}
LEARNING_RATE = 2e-4  # of GRPO, which has time for only a few steps
SEARCH_SHARE = 1 / 3  # of the time, which leaves enough to imitate once what was found


def reinforce(run: Path, output: Path, seed: int, minutes: float, changes: dict[str, Any]) -> None:
    """It ends with its last step, as imitation does."""
    options = read_yaml(run / "configs" / "grpo.yaml") | {"validation": None, "keep_best": False, "max_steps": 1000}
    options |= {"model": run / "sft", "tasks": run / "data" / "train.jsonl", "learning_rate": LEARNING_RATE}
    vsrl.grpo(**options | changes | {"output": output, "seed": seed, "minutes": minutes, "overwrite": True})


def imitate(run: Path, output: Path, seed: int, minutes: float) -> None:
    began, model = time.monotonic(), str(run / "sft")
    tasks = vsrl.read_tasks(run / "data" / "train.jsonl")
    searching = SearchOptions(**read_json(run / ".vsrl" / "learn" / "record.json")["settings"]["search"])
    search = Round(model, EnvSetup(settings_for(model, None, False)), tasks, searching, Ranks(), None)
    found, _ = search.search(random.Random(seed).sample(tasks, len(tasks)), SEARCH_SHARE * minutes)
    output.parent.mkdir(exist_ok=True)
    write_episodes(output.with_suffix(".jsonl"), found)
    options = read_yaml(run / "configs" / "sft.yaml") | {"model": model, "demonstrations": output.with_suffix(".jsonl")}
    left = minutes - (time.monotonic() - began) / 60
    vsrl.sft(**options | {"output": output, "seed": seed, "minutes": left, "num_train_epochs": 10, "overwrite": True})


def accuracy_of(arm: str, seed: int, options: argparse.Namespace) -> float:
    run, output = options.run, options.run / "ablations" / f"{arm.replace(' ', '-')}-{seed}"
    if not (output / CARD).exists():
        if arm == IMITATION:
            imitate(run, output, seed, options.minutes)
        else:
            reinforce(run, output, seed, options.minutes, ARMS[arm])
    report = vsrl.evaluate(model=output, tasks=run / "data" / "test.jsonl", output=f"{output}-eval")
    return float(report["accuracy"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", type=Path, default=Path("runs/needles/learn"))
    parser.add_argument("--minutes", type=float, default=2, help="for each arm and seed")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("vsrl").setLevel(logging.INFO)
    rows = [["right", *(f"seed {seed}" for seed in options.seeds), "mean"]]
    for arm in options.arms:
        shares = [accuracy_of(arm, seed, options) for seed in options.seeds]
        rows.append([arm, *(f"{share:.1%}" for share in [*shares, fmean(shares)])])
    print(as_table(rows))
