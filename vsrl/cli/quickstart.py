"""`vsrl quickstart`: every stage in turn, skipping those that are finished."""

import shlex
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from vsrl.agent import CARD
from vsrl.cli.quickstart_plan import QuickstartOptions, stage_options
from vsrl.cli.stages import Stages
from vsrl.data_gen import GenerateOptions, generate
from vsrl.data_gen.generate import DEMONSTRATIONS
from vsrl.errors import InputError
from vsrl.eval.evaluate import evaluate
from vsrl.eval.options import EvalOptions
from vsrl.eval.picture import draw_episode
from vsrl.eval.results import EPISODES, REPORT
from vsrl.export.folder import export
from vsrl.export.options import ExportOptions
from vsrl.files import read_json, write_json_by_name
from vsrl.machine import peak_memory_bytes
from vsrl.models import find_file
from vsrl.models.tiny import save_tiny_model
from vsrl.progress import as_table
from vsrl.records import read_episodes
from vsrl.rewards import accuracy
from vsrl.train.grpo import grpo
from vsrl.train.options import DEFAULT_MODEL, GRPOOptions, SFTOptions
from vsrl.train.sft import sft

ROWS = {
    "base": "base model, with tools",
    "no_tools": "trained, no tools",
    "blank_frames": "trained, blank tool frames",
    "sft": "after SFT",
    "grpo": "after SFT and GRPO",
}


def quickstart(options: QuickstartOptions) -> None:
    began, folder, stages = time.monotonic(), options.folder, stage_options(options.smoke)
    if options.videos and not options.videos.exists():
        raise InputError(f"{options.videos}: no such folder")
    model = options.model or DEFAULT_MODEL
    if options.smoke and not options.model:
        model = str(folder / "tiny")
        if not (folder / "sft" / CARD).exists():
            save_tiny_model(Path(model))
    find_file(model, "config.json")  # a misspelt name is reported before any work
    steps = Stages(folder)
    chosen = {"model": options.model, "videos": options.videos and str(options.videos.resolve()), **stages}

    def stage(title: str, last_file: Path, command: Callable[[Any], object], its_options: object) -> None:
        steps.run(title, last_file, lambda: command(its_options), chosen)

    data, env, trained = folder / "data", stages["env"], str(folder / "grpo")
    plan = GenerateOptions(output=data, videos=options.videos, env=env, overwrite=True, **stages["generate"])
    stage("Generate questions and demonstrations", data / DEMONSTRATIONS, generate, plan)
    imitation = SFTOptions(model=model, demonstrations=data / DEMONSTRATIONS, output=folder / "sft", **stages["sft"])
    stage("Imitate the demonstrations (SFT)", folder / "sft" / CARD, sft, imitation)
    practice = GRPOOptions(
        model=str(folder / "sft"), tasks=data / "train.jsonl", output=Path(trained), **stages["grpo"]
    )
    stage("Learn from rewards (GRPO)", folder / "grpo" / CARD, grpo, practice)
    protocols: dict[str, dict[str, Any]] = {
        "base": {"model": model, "env": env},
        "no_tools": {"model": trained, "no_tools": True},
        "blank_frames": {"model": trained, "blank_frames": True},
        "sft": {"model": str(folder / "sft")},
        "grpo": {"model": trained},
    }
    for row, protocol in protocols.items():
        test = EvalOptions(tasks=data / "test.jsonl", output=folder / "eval" / row, overwrite=True, **protocol)
        stage(f"Evaluate: {ROWS[row]}", test.output / REPORT, evaluate, test)
    stage("Export", folder / "export" / CARD, export, ExportOptions(model=trained, output=folder / "export"))

    reports = {row: read_json(folder / "eval" / row / REPORT) for row in ROWS}
    write_json_by_name(folder / "summary.json", reports)
    print(_table(reports, options))
    print(f"\nThis run took {(time.monotonic() - began) / 60:.1f} min, and {peak_memory_bytes() / 1e9:.1f} GB at most.")
    _show_an_episode(folder)


def _table(reports: dict[str, dict[str, Any]], options: QuickstartOptions) -> str:
    families = list(reports["grpo"]["breakdowns"]["family"])
    rows = [["policy", "right", "95% interval", *families, "answered", "tool calls"]]
    for row, report in reports.items():
        by_family = [f"{report['breakdowns']['family'][family]['accuracy']:.0%}" for family in families]
        interval = "{:.0%} to {:.0%}".format(*report["ci95"])
        answered, calls = f"{report['answered'] / report['total']:.0%}", f"{report['mean_tool_calls']:.1f}"
        rows.append([ROWS[row], f"{report['accuracy']:.0%}", interval, *by_family, answered, calls])
    over = "held-out footage of yours, not about what the footage shows" if options.videos else "drawn scenes"
    note = "\nThis smoke run checks that every stage works. Its figures mean nothing." if options.smoke else ""
    title = f"{reports['grpo']['total']} test questions about planted instances (signs and balls) over {over}."
    return "\n".join(["", title + note, "", as_table(rows)])


def _show_an_episode(folder: Path) -> None:
    episodes = read_episodes(folder / "eval" / "grpo" / EPISODES)
    episode = max(episodes, key=lambda episode: accuracy(episode.task, episode))
    draw_episode(episode, folder / "episode.png")
    video = folder / "data" / "videos" / Path(episode.task.video).name
    program = Path(sys.executable).with_name("vsrl")
    program = program.relative_to(Path.cwd()) if program.is_relative_to(Path.cwd()) else program
    command = [str(program), "ask", str(video), episode.task.question, "--model", str(folder / "export")]
    print(f"One episode: {folder / 'episode.png'}\n\nTry next:\n  {shlex.join(command)}")
    print(f"  {shlex.join([str(program), 'view', str(folder)])}")
