"""Seconds until a video is searchable, and whether searches agree: of this checkout, and of an earlier commit."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
THINGS = ["a person", "two people", "a car", "a bottle", "a hand", "a sailing boat", "a golf cart", "a golfer"]
THINGS += ["grass", "an empty room", "a table", "a road", "the sea", "trees", "a crowd", "a red coat", "a white van"]
THINGS += ["a wall", "the sky", "a shadow"]
FORMS = ["{}", "a photo of {}", "{} on the left", "{} far away", "Where is {}?"]
ENV = {"tools": {"search": {"results": 1}}, "memory": {"parts": ["embeddings"], "segment_seconds": 4}}


def index_and_search(video: Path, folder: Path) -> None:
    """It uses only names that every release has."""
    began = time.perf_counter()
    import gymnasium

    import vsrl

    env = ENV | {"memory": ENV["memory"] | {"folder": str(folder / "indexes")}}
    vsrl.index(videos=video, env=env)
    seconds = time.perf_counter() - began
    game = gymnasium.make(
        "vsrl/VideoQA-v0", tasks=[{"video": str(video), "question": "?", "answer": "yes"}], config=env
    )
    firsts = []
    for query in (form.format(thing) for thing in THINGS for form in FORMS):
        game.reset()
        firsts.append(game.step(f"Action: search({json.dumps(query)})")[-1]["result"]["segments"][0]["start"])
    (folder / "figures.json").write_text(json.dumps({"seconds": seconds, "firsts": firsts}))


def measure(commit: str | None, video: Path) -> tuple[float, list[float]]:
    with tempfile.TemporaryDirectory() as folder:
        if commit:
            archive = subprocess.run(["git", "archive", commit, "vsrl"], cwd=ROOT, check=True, capture_output=True)
            subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        env = os.environ | {"PYTHONPATH": folder if commit else str(ROOT), "VSRL_CACHE": f"{folder}/cache"}
        subprocess.run([sys.executable, Path(__file__).resolve(), video, "--into", folder], env=env, check=True)
        figures = json.loads(Path(folder, "figures.json").read_text())
    return figures["seconds"], figures["firsts"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--before", default="f687ef7", help="the earlier commit")
    parser.add_argument("--into", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.into:
        index_and_search(options.video, options.into)
    else:
        (before, old), (now, new) = (measure(commit, options.video.resolve()) for commit in (options.before, None))
        print(f"{options.before}: {before:.0f} s. Now: {now:.0f} s, which is {before / now:.2f} times as fast.")
        print(f"The first result is the same for {sum(map(float.__eq__, old, new))} of {len(old)} searches.")
