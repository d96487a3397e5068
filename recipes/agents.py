"""Train a small model to play one of the published agents of envs/, from answers alone. See docs/published.md."""

import argparse
import json
import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium
import yaml

import vsrl
from vsrl.memory.parts import CAPTION_PROMPT

ROOT = Path(__file__).resolve().parents[1]
SPLITS = ("train", "validation", "test")
BUDGET = {"max_steps": 3, "max_turn_tokens": 48, "min_confidence": None}
# An observer's reply takes seconds on a CPU, so few calls are tried.
SEARCH = {"videoagent": {"calls": 24, "questions": 272}, "lenswalk": {"calls": 3, "questions": 128}, "videoseeker": {}}
DETECTING = {"tools": ["seek", "detect"], "overview": {"frames": 0}, "perception": {"detector_size": 480}}
LOOKS_APART, LEAST_SCORE, LARGEST_AREA = 8, 0.9, 0.2  # of the things that are marked

Row = dict[str, Any]


def train(agent: str, reels: Path, output: Path, **options: Any) -> None:
    env = yaml.safe_load((ROOT / "envs" / f"{agent}.yaml").read_text()) | BUDGET
    env["system_prompt"] = env["system_prompt"].partition("\n\nAn example")[0]  # training takes its place
    env["perception"] = env.get("perception", {}) | {"observer_tokens": 32} | options.pop("perception", {})
    tables = {split: output / f"{split}.jsonl" for split in SPLITS}
    output.mkdir(parents=True, exist_ok=True)
    for split, table in tables.items():
        if not table.exists():
            given = reels / f"{split}.csv"
            rows = about_topics(given) if env.get("text_only") else about_marked_things(given, env["perception"])
            table.write_text("".join(json.dumps(row) + "\n" for row in rows))
    search = {"proposals": f"{__file__}:about_one_moment", **SEARCH[agent]}
    options = {"search": search, "grpo": {"max_steps": 5}, "controls": False} | options
    run = vsrl.learn(tasks=tables.pop("train"), **tables, env=env, output=output / "learn", **options)
    control = vsrl.evaluate(model=run.output, tasks=tables["test"], no_tools=True, output=output / "no_tools")
    (output / "summary.json").write_text(json.dumps(run.summary | {"no_tools": control}, indent=2))
    print(f"With no tools, it is right on {control['accuracy']:.0%}.")


def about_one_moment(question: str, result: str, calls: Row) -> Row:
    """The search does not know that a call of the observer is slow, and would try each after every other call."""

    def is_tried(name: str, tool: str, arguments: Row) -> bool:
        if tool in ("captions", "describe", "inspect"):
            return "start" in arguments and "end" not in arguments and "result" not in name
        return True

    tried = {name: call for name, call in calls.items() if is_tried(name, *call)}
    if copied := tried.get("inspect(words, number 1)"):  # a small observer often only repeats a copied question
        return {'inspect("describe", number 1)': ("inspect", copied[1] | {"question": CAPTION_PROMPT})} | tried
    return tried


def about_topics(table: Path) -> list[Row]:
    """The families `at` and `next_to`, whose answers are single words."""
    columns = {"video", "question", "answer", "family"}
    return [task.model_dump(include=columns) for task in vsrl.read_tasks(table) if task.answer.isalpha()]


def about_marked_things(table: Path, perception: Row) -> list[Row]:
    """Their answers are model-labelled, by a detector that the agent does not have."""
    things = list(_things_in(table, perception))
    rows, asked = [], Counter[str]()
    most = max(Counter(thing["label"] for *_, thing in things if thing["label"] != "person").values(), default=1)
    for video, time, thing in things:
        asked[thing["label"]] += 1
        if asked[thing["label"]] <= most:  # or most answers would be "person"
            mark = {"time": time, "box": thing["box"]}
            rows.append({"video": video, "question": "What is marked?", "answer": thing["label"], "mark": mark})
    return rows


def _things_in(table: Path, perception: Row) -> Iterator[tuple[str, int, Row]]:
    """One of each kind in a frame."""
    config = DETECTING | {"perception": DETECTING["perception"] | perception}
    env = gymnasium.make("vsrl/VideoQA-v0", tasks=table, config=config)
    for video, task in {task.video: task for task in vsrl.read_tasks(table)}.items():
        for time in range(LOOKS_APART // 2, int(vsrl.Video(video).duration), LOOKS_APART):
            env.reset(options={"task_id": task.id})
            env.step(f"Action: seek({time})")
            found = env.step("Action: detect()")[-1]["result"]["objects"]
            small = {x["label"]: x for x in found if x["score"] >= LEAST_SCORE and _area(*x["box"]) <= LARGEST_AREA}
            yield from ((video, time, thing) for thing in small.values())


def _area(left: float, top: float, right: float, bottom: float) -> float:
    return (right - left) * (bottom - top)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agent", choices=SEARCH)
    parser.add_argument("--reels", type=Path, default=ROOT.parent / "shared" / "real" / "reels")
    flags = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("vsrl").setLevel(logging.INFO)
    train(flags.agent, flags.reels, Path("runs", flags.agent))
