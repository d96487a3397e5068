"""Learn from the answers about unlabelled videos, and test on the labelled tracks of PETS. See docs/results.md."""

import argparse
import logging
from pathlib import Path
from typing import Any

import yaml

import vsrl

ROOT = Path(__file__).resolve().parents[1]
VIDEO, TRACKS = "pets09_s2l1.avi", "pets09_s2l1_gt.txt"
GIVEN = {"video", "start", "end", "question", "choices", "answer", "tolerance", "mark", "also_marked"}


def answers_alone(tasks: Path) -> list[dict[str, Any]]:
    """Without the evidence and the family, from which a script would make demonstrations."""
    return [task.model_dump(mode="json", include=GIVEN, exclude_none=True) for task in vsrl.read_tasks(tasks)]


def pets(footage: Path, output: Path) -> None:
    """Whatever is finished is skipped, so the same command goes on after a stop."""
    env, others = ROOT / "envs" / "tracks.yaml", output / "videos"
    others.mkdir(parents=True, exist_ok=True)
    for video in (footage / "videos").iterdir():
        if video.name != VIDEO and not (others / video.name).exists():
            (others / video.name).symlink_to(video.resolve())
    recipe = yaml.safe_load((ROOT / "data_gen" / "footage.yaml").read_text()) | {"env": env, "validation": 0}
    labelled = {"videos": footage / "videos" / VIDEO, "tracks": [footage / "labels" / TRACKS], "checker": None}
    splits = {"train": {"videos": others, "test": 0}, "test": labelled | {"train": 0, "test": 200}}
    for split, options in splits.items():
        if not (output / split / "demonstrations.jsonl").exists():
            vsrl.generate(**recipe | options | {"output": output / split})
    train, test = (output / split / f"{split}.jsonl" for split in splits)
    vsrl.learn(tasks=answers_alone(train), test=test, env=env, controls=False, output=output / "learn")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    about = f"a folder with videos/{VIDEO}, other videos beside it, and labels/{TRACKS}"
    parser.add_argument("--footage", type=Path, default=ROOT.parent / "shared" / "footage", help=about)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("vsrl").setLevel(logging.INFO)
    pets(parser.parse_args().footage, Path("runs", "pets"))
