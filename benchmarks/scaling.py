"""How cost grows with a video's length, with episodes played and with tasks. docs/performance.md has the method."""

import argparse
import random
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import av
import gymnasium
import numpy as np
import psutil

from vsrl import Video
from vsrl.data_gen import GenerateOptions, generate
from vsrl.eval.report import build_report
from vsrl.records import Task, read_episodes, read_tasks, write_tasks

FPS, LOOP_SECONDS = 25, 10


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def write_video(path: Path, duration: int) -> Path:
    """H.264 at 640 x 360 with a key frame every two seconds: one encoded loop, repeated."""
    texture = np.random.default_rng(0).integers(0, 256, (45, 80, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    loop = path.with_name("loop.mp4")
    if not loop.exists():
        with av.open(str(loop), "w") as container:
            stream = container.add_stream("libx264", FPS, {"g": str(2 * FPS), "preset": "veryfast", "crf": "35"})
            stream.width, stream.height = 640, 360
            for number in range(LOOP_SECONDS * FPS):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(texture, number, 1), "rgb24")))
            container.mux(stream.encode(None))
    with av.open(str(path), "w") as container:
        for start in range(0, duration, LOOP_SECONDS):
            with av.open(str(loop)) as source:
                if start == 0:
                    stream = container.add_stream_from_template(source.streams.video[0])
                for packet in filter(lambda packet: packet.size, source.demux()):
                    shift = int(start / packet.time_base)
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    container.mux(packet)
    return path


def length(folder: Path) -> None:
    def open_and_seek(path: Path, rng: random.Random) -> None:
        with Video(path) as video:
            for _ in range(10):
                video.frame_at(rng.uniform(0, video.duration))

    for suffix in (".mp4", ".mkv", ".ts"):
        paths = [write_video(folder / f"{duration}{suffix}", duration) for duration in (360, 3600)]
        short, long = (statistics.mean(seconds(open_and_seek, p, random.Random(n)) for n in range(10)) for p in paths)
        print(f"Open and ten seeks, {suffix}: 6 min {short:.3f} s, 1 h {long:.3f} s, {long / short:.2f}x")


def memory(folder: Path) -> None:
    first, rng, process = write_video(folder / "first.mp4", 30), random.Random(0), psutil.Process()
    videos = [shutil.copy(first, folder / f"copy-{number}.mp4") for number in range(200)]
    tasks = [Task(id=str(n), video=str(path), question="What?", answer="1") for n, path in enumerate(videos)]
    write_tasks(folder / "tasks.jsonl", tasks)
    env = gymnasium.make("vsrl/VideoQA-v0", tasks=folder / "tasks.jsonl")
    for episode in range(1, 2001):
        env.reset(options={"task_id": rng.choice(tasks).id})
        for action in (f"Action: seek({rng.uniform(0, 30):.1f})", "Action: zoom(top left)", "Answer: 1"):
            assert "error" not in env.step(action)[-1]
        if episode % 250 == 0:
            print(f"After {episode} episodes: {process.memory_info().rss / 1e6:.0f} MB, {process.num_fds()} open files")


def tasks(folder: Path) -> None:
    taken = {}
    for count in (300, 3000):
        data = folder / str(count)
        taken["generate", count] = seconds(
            generate, GenerateOptions(output=data, train=count, validation=0, test=0, size=128)
        )
        episodes = read_episodes(data / "demonstrations.jsonl")
        taken["load", count] = min(seconds(read_tasks, data / "train.jsonl") for _ in range(5))
        taken["score", count] = min(seconds(build_report, episodes) for _ in range(5))
    for job in ("generate", "load", "score"):
        few, many = taken[job, 300], taken[job, 3000]
        print(f"{job}: 300 tasks {few:.3f} s, 3,000 tasks {many:.3f} s, {many / few:.1f}x")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (length, memory, tasks)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    for name in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
