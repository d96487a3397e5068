"""Train on short videos to search, and test on long ones: python recipes/needles.py --config recipes/needles.yaml"""

import argparse
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

import vsrl

Plan = dict[str, Any]
Row = dict[str, Any]

ROWS = {
    "uniform": "even frames",
    "sft": "tools, after SFT",
    "no_curriculum": "tools, GRPO with no curriculum",
    "grpo": "tools, GRPO",
}


def needles(plan: Plan) -> None:
    """Whatever is finished is skipped, so the same command goes on after a stop."""
    output = Path(plan["output"])
    short = plant(plan, "short_videos")
    demonstrations = short / "demonstrations.jsonl"
    sft = train(vsrl.sft, output / "sft", model=plan["model"], demonstrations=demonstrations, **plan["sft"])
    grpo = {"model": sft, "tasks": short / "train.jsonl", "validation": short / "validation.jsonl", **plan["grpo"]}
    models = {"sft": sft, "grpo": train(vsrl.grpo, output / "grpo", **grpo)}
    models["no_curriculum"] = train(vsrl.grpo, output / "no_curriculum", **grpo | {"curriculum": None})
    if not plan["test"]:
        return
    models["uniform"] = train_on_even_frames(plan, short)
    lengths = [*plan["windows"], *plan["long_videos"]["durations"]]
    whole = vsrl.read_tasks(plant(plan, "long_videos") / "test.jsonl")
    tasks = [in_window(task, length) for length in lengths for task in whole]
    reports = {row: vsrl.evaluate(model=models[row], tasks=tasks, output=output / "eval" / row) for row in ROWS}
    (output / "summary.json").write_text(json.dumps(reports, indent=2))
    plot(reports, lengths, output / "by_length.png")
    print(f"\nSee {output / 'summary.json'} and {output / 'by_length.png'}.")


def plant(plan: Plan, name: str) -> Path:
    folder = Path(plan["output"], "planted", name)
    if not (folder / "demonstrations.jsonl").exists():
        vsrl.generate(output=folder, env=plan["env"], videos=plan["videos"], families=["needle"], **plan[name])
    return folder


def train(trainer: Callable[..., vsrl.Run], output: Path, **options: Any) -> Path:
    if not (output / "vsrl.json").exists():
        trainer(output=output, **options)
    return output


def train_on_even_frames(plan: Plan, short: Path) -> Path:
    """With no tools, the script's demonstration of a task that needs none is just its answer."""
    overview = {"frames": plan["even_frames"], "size": plan["env"]["tools"]["seek"]["size"]}
    env = {"tools": [], "max_steps": 0, "system_prompt": "Answer about the video.", "overview": overview}
    data = Path(plan["output"], "planted", "answers")
    if not (data / "demonstrations.jsonl").exists():
        tasks = vsrl.read_tasks(short / "train.jsonl")
        rows = [{"video": x.video, "question": x.question, "answer": x.answer, "needs_tools": False} for x in tasks]
        vsrl.generate(tasks=rows, env=env, validation=0, test=0, output=data)
    options = {"model": plan["model"], "demonstrations": data / "demonstrations.jsonl", **plan["uniform"]}
    return train(vsrl.sft, Path(plan["output"], "uniform"), **options)


def in_window(task: vsrl.Task, length: int) -> Row:
    """Windows are laid end to end, so that questions share them. Its family is its length, for the report."""
    [item] = task.evidence
    start = (item.start + item.end) / 2 // length * length
    row = {"id": f"{task.id} in {length}", "video": task.video, "question": task.question, "answer": task.answer}
    return row | {"family": f"{length} s", "start": start, "end": start + length}


def plot(reports: dict[str, Any], lengths: list[int], path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(title="Right, with 95% intervals", xlabel="length of the video", xscale="log")
    for index, (row, report) in enumerate(reports.items()):
        cells = [report["breakdowns"]["family"][f"{length} s"] for length in lengths]
        errors = [[abs(cell["ci95"][side] - cell["accuracy"]) for cell in cells] for side in (0, 1)]
        places = [length * 1.03 ** (index - 1.5) for length in lengths]  # apart, so that equal points all show
        axes.errorbar(places, [cell["accuracy"] for cell in cells], errors, marker="o", capsize=2, label=ROWS[row])
    axes.set_xticks(lengths, [f"{length / 60:g} min" for length in lengths])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_ylim(0, 1.02)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=2)
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("--config", type=Path, required=True, help="The plan. Flags override it.")
    parser.add_argument("--model")
    parser.add_argument("--output")
    parser.add_argument("--videos", help="Footage to plant the needles over.")
    parser.add_argument("--no-test", dest="test", action="store_false", help="Only train and validate.")
    flags = vars(parser.parse_args())
    logging.basicConfig(format="%(message)s")
    logging.getLogger("vsrl").setLevel(logging.INFO)
    needles(yaml.safe_load(flags["config"].read_text()) | flags)
