"""Runs the quickstart, and prints its results and what to try next."""

import shlex
import sys
import time
from pathlib import Path

from vsrl.eval.picture import draw_episode
from vsrl.eval.results import EPISODES
from vsrl.jobs.output import Dependencies, Output, output_file
from vsrl.models import find_file
from vsrl.models.tiny import save_tiny_model
from vsrl.pipelines.learn.run import Pipeline
from vsrl.pipelines.learn.summary import exported_row, table, verdict
from vsrl.pipelines.planted import plant_questions
from vsrl.pipelines.quickstart.options import QuickstartOptions, stage_options
from vsrl.records import Run, read_episodes
from vsrl.rewards import accuracy
from vsrl.support import InputError
from vsrl.support.machine import peak_memory_bytes
from vsrl.train.options import DEFAULT_MODEL


def quickstart(options: QuickstartOptions) -> Run:
    began = time.monotonic()
    folder = options.folder
    recipe = stage_options(options.smoke, bool(options.videos))
    if options.videos and not options.videos.exists():
        raise InputError(f"{options.videos}: no such folder")
    model = options.model or DEFAULT_MODEL
    if options.smoke and not options.model:
        model = str(folder / "tiny")
        with Output(folder, "tiny", ["tiny/model.safetensors", "tiny/*"], False, reuses=True) as output:
            if not output.is_finished:
                save_tiny_model(output.scratch)
                output.publish(output.scratch, Path(model))
    find_file(model, "config.json")  # a misspelt name is reported before any work
    planting = recipe["generate"] | {"videos": options.videos and options.videos.resolve()}
    run = Pipeline(
        plant_questions(folder, planting, recipe["learn"] | {"model": model, "overwrite": options.overwrite})
    ).all_stages()

    over = "held-out footage of yours, not about what the footage shows" if options.videos else "drawn scenes"
    print(f"\nThe questions are about planted instances (signs and balls) over {over}.")
    if options.smoke:
        print("This smoke run checks that every stage works. Its figures mean nothing.")
    print(f"{table(run.summary)}\n\n{verdict(run.summary)}")
    print(f"\nThis run took {(time.monotonic() - began) / 60:.1f} min, and {peak_memory_bytes() / 1e9:.1f} GB at most.")
    _show_an_episode(folder, exported_row(run.summary))
    return run


def _show_an_episode(folder: Path, row: str) -> None:
    episodes = read_episodes(folder / "eval" / row / EPISODES)
    episode = max(episodes, key=lambda episode: (accuracy(episode.task, episode), episode.tool_calls))
    with output_file(folder / "episode.png", Dependencies()):
        draw_episode(episode, folder / "episode.png")
    video = folder / "planted" / "videos" / Path(episode.task.video).name
    program = Path(sys.executable).with_name("vsrl")
    program = program.relative_to(Path.cwd()) if program.is_relative_to(Path.cwd()) else program
    command = [str(program), "ask", str(video), episode.task.question, "--model", str(folder / "export")]
    print(f"One episode: {folder / 'episode.png'}\n\nTry next:\n  {shlex.join(command)}")
    print(f"  {shlex.join([str(program), 'view', str(folder)])}")
