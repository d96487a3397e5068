"""Reinforcement learning from a policy that knows only the format. The same command goes on where it stopped."""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

import yaml

import vsrl


def split_questions(data: Path) -> None:
    """The cold start's half loses its evidence, so that no script can write its calls."""
    rows = [json.loads(line) for line in (data / "train.jsonl").read_text().splitlines()]
    half = len(rows) // 2
    bare = [{key: row[key] for key in ("video", "question", "answer")} for row in rows[:half]]
    for name, part in (("sft.jsonl", bare), ("grpo.jsonl", rows[half:])):
        (data / name).write_text("".join(json.dumps(row) + "\n" for row in part))


def run(recipe: dict[str, Any], name: str) -> dict[str, Any]:
    folder, env = Path(recipe["output"]), recipe["env"]
    data, random = folder / "data", folder / "random"
    vsrl.generate(output=data, env=env, **recipe["generate"])
    split_questions(data)
    vsrl.generate(tasks=data / "sft.jsonl", output=random, env=env, random_calls=True, validation=0, test=0)
    demonstrations = random / "demonstrations.jsonl"
    vsrl.sft(model=recipe["model"], demonstrations=demonstrations, output=folder / "sft", **recipe["sft"])
    options = {"seed": recipe["seed"]} | recipe["grpo"]
    history = vsrl.grpo(model=folder / "sft", tasks=data / "grpo.jsonl", output=folder / name, **options).history

    path = folder / "summary.json"
    summary = json.loads(path.read_text()) if path.exists() else {}
    for row in ("sft", name):
        summary[row] = vsrl.evaluate(model=folder / row, tasks=data / "test.jsonl", output=folder / "eval" / row)
    summary[name]["episodes_trained"] = round(history[-1]["episodes/trained"])
    path.write_text(json.dumps(summary, indent=2))
    return summary


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", type=Path, default=Path(__file__).with_suffix(".yaml"))
    parser.add_argument("--name", default="grpo", help="of this run of GRPO, which shares the cold start with others")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--grpo", type=yaml.safe_load, default={}, help="other options of GRPO, as in '{explore: 0}'")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("vsrl").setLevel(logging.INFO)
    recipe = yaml.safe_load(arguments.config.read_text())
    recipe["grpo"] |= arguments.grpo | ({} if arguments.seed is None else {"seed": arguments.seed})
    for row, report in run(recipe, arguments.name).items():
        families = ", ".join(f"{name} {each['accuracy']:.0%}" for name, each in report["breakdowns"]["family"].items())
        print(f"{row}: {report['accuracy']:.0%} of the test ({families})")
