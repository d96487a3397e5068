"""Time the commands: beside their peers, and on an input and on one ten times as large. See docs/performance.md."""

import argparse
import contextlib
import io
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import vsrl
from vsrl.api.commands import COMMANDS
from vsrl.envs import EnvSetup, RunningEpisode, load_settings
from vsrl.records import write_episodes
from vsrl.support import read_json, write_json, write_jsonl

HERE = Path(__file__).resolve().parent
ENV = {
    "tools": {"seek": {"size": 512}},
    "overview": {"frames": 2, "size": 512},
    "system_prompt": "Use tools to answer about the video.",
    "max_steps": 1,
    "max_turn_tokens": 16,
}
SFT = {"num_train_epochs": 2, "per_device_train_batch_size": 2, "learning_rate": 1e-3}
REFUSALS = {"rft": "no sampled episode is right"}  # with random weights, so only its sampling is timed
FUNCTIONS = {"eval": "evaluate", "import": "import_tasks"}

Options = dict[str, Any]


def run_program(words: list[Any], refusal: str = "") -> float:
    """Its seconds, from the start of a new process with an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        env, began = os.environ | {"VSRL_CACHE": cache}, time.perf_counter()
        done = subprocess.run([sys.executable, *map(str, words)], env=env, capture_output=True, text=True)
        if bool(done.returncode) != bool(refusal) or refusal not in done.stderr:
            raise SystemExit(f"{words} ended with the status {done.returncode}:\n{done.stderr[-3000:]}")
        return time.perf_counter() - began


def run_command(name: str, options: Options, refusal: str = "") -> float:
    named = dict(options)
    positional = [named.pop(key) for key in COMMANDS[name].positional if key in named]
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as config:
        print(json.dumps(named, default=str), file=config, flush=True)
        return run_program(["-m", "vsrl", name, *positional, "--config", config.name], refusal)


def run_function(name: str, options: Options, refusal: str = "") -> float:
    began = time.perf_counter()
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            getattr(vsrl, FUNCTIONS.get(name, name))(**options)
    except vsrl.InputError as error:
        if not refusal or refusal not in str(error):
            raise
    return time.perf_counter() - began


def run_peer(job: str, options: Options) -> float:
    return run_program([HERE / "stock_loops.py", job, json.dumps(options, default=str)])


def questions_about(videos: list[Path], each: int, path: Path) -> Path:
    """No two ask about the same moment."""
    rng, rows = random.Random(path.stem), []
    for video in videos:
        for second in rng.sample(range(1, int(vsrl.Video(video).duration)), each):
            question = f"How many people or vehicles are in view at {second}s?"
            rows.append({"video": str(video), "question": question, "answer": str(rng.randrange(4)), "time": second})
    write_jsonl(path, rows)
    return path


def demonstrations_of(tasks: Path, path: Path) -> Path:
    setup = EnvSetup(load_settings(ENV))
    episodes = [RunningEpisode(setup, task) for task in vsrl.read_tasks(tasks)]
    for each in episodes:
        each.step(f"Action: seek({each.task.time})")
        each.step(f"Answer: {each.task.answer}")
    write_episodes(path, [each.episode() for each in episodes])
    return path


def beside_peers(folder: Path, options: argparse.Namespace) -> Options:
    """The adapter that vsrl trains is the one that both sides then play, on other videos."""
    videos = sorted(options.videos.resolve().iterdir())
    train, test = (
        questions_about(some, options.questions, folder / f"{name}.jsonl")
        for name, some in (("training", videos[::2]), ("testing", videos[1::2]))
    )
    imitating = {"env": ENV, "demonstrations": demonstrations_of(train, folder / "demonstrations.jsonl"), **SFT}
    playing = {"env": ENV, "model": folder / "sft", "tasks": test}
    ours = {"sft": run_command("sft", imitating | {"output": folder / "sft"})}
    ours["eval"] = run_command("eval", playing | {"output": folder / "eval"})
    ours["predict"] = run_command("predict", playing | {"output": folder / "answers.csv"})
    loop = run_peer("answer", playing | {"output": folder / "turns.json"})
    theirs = {"sft": run_peer("sft", imitating | {"output": folder / "peer"}), "eval": loop, "predict": loop}

    episodes, turns = vsrl.read_episodes(folder / "eval" / "episodes.jsonl"), read_json(folder / "turns.json")
    same = sum([step.action for step in each.steps] == turns[each.task.id] for each in episodes) / len(episodes)
    if same < 0.8:
        raise SystemExit(f"only {same:.0%} of the episodes are the same on both sides, so their times do not compare")
    frames = [frame for each in episodes for frame in each.frames]
    return {
        "speedups": {name: theirs[name] / ours[name] for name in ours},
        "seconds": {name: {"vsrl": ours[name], "peer": theirs[name]} for name in ours},
        "played": {"same_episodes": same, "frames": len(frames), "distinct_frames": len(set(frames))},
    }


def grpo_steps(folder: Path, options: argparse.Namespace) -> Options:
    run_program([HERE / "grpo_step.py", "--videos", options.videos, "--json", folder / "steps.json"])
    cases = {f"grpo_{name}": case for name, case in read_json(folder / "steps.json")["cases"].items()}
    seconds = {name: {"vsrl": x["vsrl"]["seconds"], "peer": x["trl"]["seconds"]} for name, x in cases.items()}
    return {
        "speedups": {name: case["speedup"] for name, case in cases.items()},
        "seconds": {name: seconds[name] | case["vsrl"]["stages"] for name, case in cases.items()},
    }


def jobs(folder: Path, model: Path, size: int) -> Iterator[tuple[str, Options]]:
    """In an order in which each finds what it needs."""
    data, env = (
        folder / "generate",
        {"tools": ["seek"], "overview": {"frames": 1}, "max_steps": 1, "max_turn_tokens": 24},
    )
    tasks, adapter = {"tasks": data / "train.jsonl"}, {"model": folder / "sft"}
    spans = folder / "spans.txt"
    spans.write_text("".join(f"v{row // 4} 1.5 {2 + row % 9}##a person sits\n" for row in range(50 * size)))
    planting = {"families": ["read"], "train": size, "validation": 0, "test": 0, "size": 128, "seed": size}
    yield "generate", {"env": env, **planting}
    yield "import", {"name": "charades-sta", "annotations": spans, "videos": data, "output": folder / "spans.jsonl"}
    yield "index", {"videos": data / "videos", "parts": ["changes"]}
    yield "sft", {"model": model, "demonstrations": data / "demonstrations.jsonl"}
    yield "rft", {**adapter, **tasks, "samples": 2, "demonstrations": data / "demonstrations.jsonl"}
    yield "grpo", {**adapter, **tasks, "max_steps": size // 10}
    yield "eval", {**adapter, **tasks}
    yield "predict", {**adapter, **tasks, "output": folder / "answers.csv"}
    yield "score", {"predictions": folder / "eval" / "episodes.jsonl"}
    yield "compare", {"before": folder / "eval", "after": folder / "score"}
    yield "view", {"runs": folder / "eval", "output": folder / "report.html"}
    yield "export", adapter
    yield "learn", {"model": model, "env": env, **tasks, "grpo": {"max_steps": size // 10}}


def growth(folder: Path, options: argparse.Namespace) -> Options:
    """With a tiny model, so that the time is vsrl's own."""
    from vsrl.models.tiny import save_tiny_model

    save_tiny_model(folder / "tiny")
    seconds: Options = {}
    for way, run in (("command", run_command), ("function", run_function)):
        for scale, size in (("small", options.size), ("large", 10 * options.size)):
            (place := folder / f"{way}-{scale}").mkdir()
            for name, given in jobs(place, folder / "tiny", size):
                output = {} if name == "compare" else {"output": place / name}
                seconds.setdefault(name, {})[f"{way}_{scale}"] = run(name, output | given, REFUSALS.get(name, ""))
    missing = {"tasks": folder / "no such.csv", "output": folder / "none"}
    refusals = [run_command(name, missing, "no such.csv") for name in ("learn", "grpo", "generate")]
    return {"growth": seconds, "missing_file": {"seconds": max(refusals)}}


PARTS = {"peers": beside_peers, "grpo": grpo_steps, "growth": growth}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--videos", type=Path, default=HERE.parents[1] / "shared" / "footage" / "videos")
    parser.add_argument("--questions", type=int, default=10, help="about each video, beside the peers")
    parser.add_argument("--size", type=int, default=10, help="questions of the small input")
    parser.add_argument("--json", type=Path, help="file for the figures")
    arguments = parser.parse_args()
    if not arguments.videos.is_dir() and arguments.parts != ["growth"]:
        parser.error(f"{arguments.videos}: no such folder; name one with --videos")
    figures: Options = {}
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["VSRL_CACHE"] = str(Path(scratch, "cache"))
            found = PARTS[part](Path(scratch), arguments)
        print(json.dumps(found, indent=1), flush=True)
        figures |= {key: figures.get(key, {}) | each for key, each in found.items()}
        if arguments.json:
            write_json(arguments.json, figures)
