"""Seconds to read frames, by vsrl and by decord. docs/performance.md has the method."""

import argparse
import json
import random
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import decord

from vsrl import Video
from vsrl.video import Clip, render_all

RANDOM_READS = 10
GROUP, OVERVIEW_FRAMES, CALLS, TIMES_A_CALL, SIZE = 8, 4, 2, 4, 256

Turns = list[list[list[float]]]  # the times that each episode asks for, turn by turn


def random_reads(duration: float, rng: random.Random) -> Turns:
    return [[[rng.uniform(0, duration)]] for _ in range(RANDOM_READS)]


def group_reads(duration: float, rng: random.Random) -> Turns:
    """One overview for all, and then each episode's own seeks, which two episodes have in common."""
    overview = [duration * (index + 0.5) / OVERVIEW_FRAMES for index in range(OVERVIEW_FRAMES)]
    wanted = [[[rng.uniform(0, duration)] for _ in range(TIMES_A_CALL)] * (GROUP // TIMES_A_CALL) for _ in range(CALLS)]
    return [[overview] * GROUP, *(rng.sample(turn, GROUP) for turn in wanted)]


def vsrl_random(path: Path, turns: Turns) -> None:
    with Video(path) as video:
        for [[seconds]] in turns:
            video.frame_at(seconds)


def vsrl_group(path: Path, turns: Turns) -> None:
    clip = Clip(str(path))
    for turn in turns:
        frames = render_all(clip.frame(seconds, SIZE) for times in turn for seconds in times)
        assert not any(isinstance(pixels, Exception) for pixels in frames.values()), frames


def decord_reads(path: Path, turns: Turns, **size: int) -> None:
    """One reader serves the whole group, and scales as it decodes."""
    reader = decord.VideoReader(str(path), **size)
    rate, last = reader.get_avg_fps(), len(reader) - 1
    for turn in turns:
        for times in turn:
            reader.get_batch([min(int(seconds * rate), last) for seconds in times]).asnumpy()


def cold_seconds(read: Callable[..., None], path: Path, turns: Turns, **options: int) -> float:
    """On a new copy of the file, which no reader has open or cached."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copy(path, folder))
        start = time.perf_counter()
        read(copy, turns, **options)
        return time.perf_counter() - start


def measure(path: Path, repeats: int) -> dict[str, dict[str, float]]:
    with Video(path) as video:
        duration, (height, width, _) = video.duration - 0.01, video.frame_at(0).shape
    small = {"width": width * SIZE // max(width, height), "height": height * SIZE // max(width, height)}
    results = {}
    for case, plan, ours, size in [
        ("random", random_reads, vsrl_random, {}),
        ("group", group_reads, vsrl_group, small),
    ]:
        plans = [plan(duration, random.Random(seed)) for seed in range(repeats)]
        results[case] = {
            "vsrl": statistics.mean(cold_seconds(ours, path, turns) for turns in plans),
            "decord": statistics.mean(cold_seconds(decord_reads, path, turns, **size) for turns in plans),
        }
    return results


def line(name: str, cases: dict[str, dict[str, float]]) -> str:
    cells = [
        f"{case}: vsrl {each['vsrl']:.3f} s, decord {each['decord']:.3f} s, {each['decord'] / each['vsrl']:4.1f}x"
        for case, each in cases.items()
    ]
    return "   ".join([f"{name:32}", *cells])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=Path, default=Path(__file__).parents[2] / "shared" / "footage" / "videos")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--json", type=Path, help="file for the figures")
    options = parser.parse_args()
    if not options.videos.is_dir():
        parser.error(f"{options.videos}: no such folder; name one with --videos")
    videos = {}
    for path in sorted(options.videos.iterdir()):
        videos[path.name] = measure(path, options.repeats)
        print(line(path.name, videos[path.name]))
    totals = {
        case: {side: sum(each[case][side] for each in videos.values()) for side in ("vsrl", "decord")}
        for case in ("random", "group")
    }
    print(line("all", totals))
    if options.json:
        cases = {case: {"speedup": s["decord"] / s["vsrl"], "baseline": "decord", **s} for case, s in totals.items()}
        options.json.write_text(json.dumps({"cases": cases, "videos": videos}, indent=2) + "\n")
