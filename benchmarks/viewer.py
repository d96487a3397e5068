"""How quick the viewer's page is with many episodes. docs/viewer.md has the figures."""

import argparse
import dataclasses
import itertools
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import sync_playwright

from vsrl.cli import main
from vsrl.records import Episode, read_episodes, write_episodes


def timed(name: str, work: Callable[[], object]) -> None:
    start = time.perf_counter()
    work()
    print(f"{name}: {time.perf_counter() - start:.2f} s")


def copy_of(episode: Episode, number: int, lap: int) -> Episode:
    """Its frames are a little earlier on each lap, so that the page cannot share them."""
    moved = episode.with_frames(lambda frame: dataclasses.replace(frame, time=max((frame.time or 0) - lap / 100, 0)))
    return moved.model_copy(update={"task": episode.task.model_copy(update={"id": f"task-{number}"})})


def measure(source: Path, count: int, folder: Path) -> None:
    played, page_file = read_episodes(source), folder / "run" / "report.html"
    many = [copy_of(x, n, n // len(played)) for n, x in zip(range(count), itertools.cycle(played))]
    write_episodes(folder / "many.jsonl", many)
    main(["score", "--predictions", str(folder / "many.jsonl"), "--output", str(folder / "run")])
    print(f"{count} episodes, with {len({frame for each in many for frame in each.frames})} different frames")
    timed("write the page", lambda: main(["view", str(folder / "run")]))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        timed("open it", lambda: page.goto(page_file.as_uri()))
        timed("filter by outcome", lambda: page.select_option("#outcome", "right"))
        timed("show another episode", lambda: page.locator(".list button").last.click())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("episodes", type=Path, help="A file of episodes, which are repeated.")
    parser.add_argument("--count", type=int, default=5000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(arguments.episodes, arguments.count, Path(scratch))
