"""Reinforcement learning from a policy that knows only the format. The same command goes on where it stopped."""

import argparse
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

import vsrl

TRAINERS = {"grpo": vsrl.grpo, "rft": vsrl.rft}


def rows_of(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def without_evidence(tasks: Path, path: Path) -> Path:
    """For the cold start, so that no script can write its calls."""
    bare = ({key: row[key] for key in ("video", "question", "answer")} for row in rows_of(tasks))
    path.write_text("".join(json.dumps(row) + "\n" for row in bare))
    return path


def episodes_played(trained: Path) -> int:
    if (report := trained / "report.json").exists():  # of rejection sampling
        return sum(each["episodes"] for each in json.loads(report.read_text())["rounds"])
    *_, last_step, _ = rows_of(trained / "log.jsonl")  # its closing row is of the whole run
    return round(last_step["episodes/trained"])


def run(recipe: dict[str, Any], name: str, trainer: str = "grpo", overwrite: bool = False) -> dict[str, Any]:
    def stage(command: Callable[..., Any], **options: Any) -> Any:
        """Finished work is kept. If what it depends on has changed, the command refuses, and says what."""
        try:
            return command(**options)
        except vsrl.AlreadyFinished:
            return None
        except vsrl.InputError:
            if not overwrite:
                raise
            return command(**options, overwrite=True)

    folder, env = Path(recipe["output"]), recipe["env"]
    data, random, cold, trained = (folder / each for each in ("data", "random", "sft", name))
    stage(vsrl.generate, output=data, env=env, **recipe["generate"])
    questions = without_evidence(data / "train.jsonl", data / "sft.jsonl")
    stage(vsrl.generate, tasks=questions, output=random, env=env, random_calls=True, validation=0, test=0)
    stage(vsrl.sft, model=recipe["model"], demonstrations=random / "demonstrations.jsonl", output=cold, **recipe["sft"])
    stage(TRAINERS[trainer], model=cold, tasks=data / "train.jsonl", output=trained, **recipe[trainer])

    path = folder / "summary.json"
    summary = json.loads(path.read_text()) if path.exists() else {}
    for row in ("sft", name):
        summary[row] = stage(vsrl.evaluate, model=folder / row, tasks=data / "test.jsonl", output=folder / "eval" / row)
    summary[name]["episodes_trained"] = episodes_played(trained)
    path.write_text(json.dumps(summary, indent=2))
    return summary


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", type=Path, default=Path(__file__).with_suffix(".yaml"))
    parser.add_argument("--trainer", choices=TRAINERS, default="grpo")
    parser.add_argument(
        "--name", help="of this run, which shares the cold start with others; by default, the trainer's"
    )
    parser.add_argument("--grpo", type=yaml.safe_load, default={}, help="other options of GRPO, as in '{seed: 1}'")
    parser.add_argument("--overwrite", action="store_true", help="redo the stages whose options or code have changed")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("vsrl").setLevel(logging.INFO)
    recipe = yaml.safe_load(arguments.config.read_text())
    recipe["grpo"] |= arguments.grpo
    try:
        summary = run(recipe, arguments.name or arguments.trainer, arguments.trainer, arguments.overwrite)
    except vsrl.InputError as error:
        raise SystemExit(error) from None
    for row, report in summary.items():
        families = ", ".join(f"{name} {each['accuracy']:.0%}" for name, each in report["breakdowns"]["family"].items())
        print(f"{row}: {report['accuracy']:.0%} of the test ({families})")
