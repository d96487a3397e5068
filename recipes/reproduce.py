"""`learn` on planted questions with several seeds: python recipes/reproduce.py --config recipes/reproduce.yaml"""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

import yaml

import vsrl

Recipe = dict[str, Any]
Reports = dict[str, dict[str, Any]]


def reproduce(recipe: Recipe) -> None:
    """Whatever is finished is skipped, so the same command goes on after a stop."""
    results = {}
    for seed in recipe["seeds"]:
        folder = Path(recipe["output"], f"seed-{seed}")
        reports = results[f"seed-{seed}"] = learn(recipe, seed, folder).summary
        if recipe["controls"] and seed == recipe["seeds"][0]:
            reports |= ablations(recipe, seed, folder)
        Path(recipe["output"], "summary.json").write_text(json.dumps(results, indent=2))
    for name, reports in results.items():
        print(f"{name}:", ", ".join(f"{row} {report['accuracy']:.0%}" for row, report in reports.items()))


def learn(recipe: Recipe, seed: int, folder: Path, name: str = "learn", **changes: Any) -> vsrl.Run:
    """It is told each training question's video and answer, and nothing of its evidence."""
    planted = folder / "planted"
    if not (planted / "demonstrations.jsonl").exists():
        vsrl.generate(output=planted, env=recipe["learn"]["env"], seed=seed, **recipe["generate"])
    tasks = vsrl.read_tasks(planted / "train.jsonl")
    return vsrl.learn(
        tasks=[{"video": task.video, "question": task.question, "answer": task.answer} for task in tasks],
        validation=planted / "validation.jsonl",
        test=planted / "test.jsonl",
        model=recipe["model"],
        output=folder / name,
        seed=seed,
        **recipe["learn"] | changes,
    )


def ablations(recipe: Recipe, seed: int, folder: Path) -> Reports:
    """Each is a whole run with some options changed. What the reader has read is kept, so it is the quicker."""
    reports = {}
    for name, sections in recipe["ablations"].items():
        changes = {section: recipe["learn"].get(section, {}) | options for section, options in sections.items()}
        reports[name] = learn(recipe, seed, folder, name, **changes).summary["grpo"]
    return reports


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("--config", type=Path, required=True, help="The recipe. Flags override it.")
    parser.add_argument("--model")
    parser.add_argument("--output")
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--controls", action="store_true", help="Run the ablations too, with the first seed.")
    flags = vars(parser.parse_args())
    logging.basicConfig(format="%(message)s")
    logging.getLogger("vsrl").setLevel(logging.INFO)
    reproduce(yaml.safe_load(flags["config"].read_text()) | flags)
