"""Learn from answers alone to check what a search finds, and test on videos of an hour: `make needles`."""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

import gymnasium
import yaml

import vsrl

Recipe = dict[str, Any]
Row = dict[str, Any]

HELD_OUT = slice(2, None, 3)  # of the footage, in order of its names


def needles(recipe: Recipe) -> None:
    """Whatever is finished is skipped, so the same command goes on after a stop."""
    output = Path(recipe["output"])
    footage = sorted(Path(recipe["videos"]).glob("*.*"))
    if not footage[HELD_OUT]:
        raise SystemExit(f"{recipe['videos']}: needs at least three videos to plant over; name a folder with --videos")
    short = plant(recipe, "short_videos", [path for path in footage if path not in footage[HELD_OUT]])
    test = plant(recipe, "long_videos", footage[HELD_OUT]) / "test.jsonl"
    table = [
        {"video": x.video, "question": x.question, "answer": x.answer} for x in vsrl.read_tasks(short / "train.jsonl")
    ]
    given = {"model": recipe["model"], "env": recipe["env"], "validation": short / "validation.jsonl", "test": test}
    reports = vsrl.learn(tasks=table, output=output / "learn", **given, **recipe["learn"]).summary
    steps = next(report["steps"] for report in reports.values() if report.get("exported"))
    reports["fixed"] = fixed_pipeline(recipe, short / "train.jsonl", test, steps)
    (output / "summary.json").write_text(json.dumps(reports, indent=2))
    print(f"\n{'':6} right  frames  looks again after a miss, and after a hit")
    for row, report in reports.items():
        again = (report["looks_again"] or {}).get
        shares = ["-" if again(key) is None else f"{again(key):.0%}" for key in ("after_miss", "after_hit")]
        print(f"{row:6} {report['accuracy']:5.0%}  {report['mean_frames']:6.1f}  {', '.join(shares)}")
    print(f"\nSee {output / 'summary.json'}.")


def plant(recipe: Recipe, name: str, footage: list[Path]) -> Path:
    folder, links = Path(recipe["output"], "planted", name), Path(recipe["output"], "footage", name)
    if not (folder / "demonstrations.jsonl").exists():
        links.mkdir(parents=True, exist_ok=True)
        for path in footage:
            (links / path.name).unlink(missing_ok=True)
            (links / path.name).symlink_to(path.resolve())
        vsrl.generate(output=folder, env=recipe["env"], videos=links, **recipe["needles"], **recipe[name])
    return folder


def fixed_pipeline(recipe: Recipe, train: Path, test: Path, steps: int) -> dict[str, Any]:
    """It searches for the question, and a model that was trained for as many steps answers from the first result."""
    output = Path(recipe["output"], "fixed")
    overview = {"frames": 1, "size": recipe["env"]["tools"]["seek"]["size"]}
    env = {"tools": [], "max_steps": 0, "system_prompt": "Answer about the video.", "overview": overview}
    if not (output / "sft" / "vsrl.json").exists():
        data = output / "answers"
        if not (data / "demonstrations.jsonl").exists():
            vsrl.generate(tasks=at_first_results(recipe, train), env=env, validation=0, test=0, output=data)
        options = {"model": recipe["model"], "demonstrations": data / "demonstrations.jsonl", "max_steps": steps}
        vsrl.sft(output=output / "sft", **options, **recipe["fixed"])
    return vsrl.evaluate(model=output / "sft", tasks=at_first_results(recipe, test), output=output / "eval")


def at_first_results(recipe: Recipe, tasks: Path) -> list[Row]:
    """Each task, about only the segment that its question finds first."""
    env = gymnasium.make("vsrl/VideoQA-v0", tasks=tasks, config=recipe["env"])
    rows = []
    for task in vsrl.read_tasks(tasks):
        env.reset(options={"task_id": task.id})
        first = env.step(f"Action: search({json.dumps(task.question)})")[-1]["result"]["segments"][0]
        row = {"id": task.id, "video": task.video, "question": task.question, "answer": task.answer}
        rows.append(row | {"start": first["start"], "end": first["end"], "needs_tools": False})
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("--config", type=Path, required=True, help="The recipe. Flags override it.")
    parser.add_argument("--model")
    parser.add_argument("--output")
    parser.add_argument("--videos", help="A folder of footage to plant the needles over.")
    flags = vars(parser.parse_args())
    logging.basicConfig(format="%(message)s")
    logging.getLogger("vsrl").setLevel(logging.INFO)
    needles(yaml.safe_load(flags["config"].read_text()) | flags)
