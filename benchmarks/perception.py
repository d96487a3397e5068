"""The perception tools against the labelled PETS frames. docs/perception.md has the method."""

import argparse
import json
import os
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from scipy.optimize import linear_sum_assignment

from vsrl import Video
from vsrl.envs import EnvSettings, load_settings
from vsrl.memory.objects import link_objects
from vsrl.memory.parts import IndexInput, detections
from vsrl.perception import Perception
from vsrl.records import Box, Task, write_tasks
from vsrl.records.boxes import iou
from vsrl.video import Clip

ROOT = Path(__file__).parents[1]
FPS, TRACK_FRAMES, TRACK_EVERY = 10, 30, 10

Labels = dict[int, dict[int, Box]]  # by frame, and then by person


def read_labels(path: Path, width: int, height: int) -> Labels:
    labels: Labels = defaultdict(dict)
    for frame, person, left, top, across, down, *_ in np.loadtxt(path, delimiter=","):
        box = np.array([left, top, left + across, top + down]) / [width, height, width, height]
        labels[int(frame)][int(person)] = tuple(box.clip(0, 1).tolist())
    return labels


def call_at(env: Any, frame: int, action: str) -> dict[str, Any] | None:
    env.reset()
    env.step(f"Action: seek({(frame - 1) / FPS})")
    return env.step(f"Action: {action}")[-1].get("result")


def detection(env: Any, labels: Labels, frames: range) -> dict[str, float]:
    hits = found = true = 0
    errors = []
    for frame in frames:
        boxes = [each["box"] for each in call_at(env, frame, "detect(person)")["objects"]]
        truth = list(labels[frame].values())
        overlap = np.array([[iou(box, other) >= 0.5 for other in truth] for box in boxes]).reshape(-1, len(truth))
        hits += int(overlap[linear_sum_assignment(overlap, maximize=True)].sum())
        found, true = found + len(boxes), true + len(truth)
        errors.append(abs(call_at(env, frame, "count(person)")["count"] - len(truth)))
    return {"frames": len(frames), "precision": hits / found, "recall": hits / true, "count_error": np.mean(errors)}


def tracking(env: Any, labels: Labels, frames: range) -> dict[str, float]:
    """Every person who is still labelled 3 s later. An error or a lost track is a miss."""
    kept = []
    for frame in range(frames.start, frames.stop - TRACK_FRAMES, TRACK_EVERY):
        later = labels[frame + TRACK_FRAMES]
        for person in labels[frame].keys() & later.keys():
            result = call_at(env, frame, f"track({list(labels[frame][person])}, {TRACK_FRAMES / FPS})")
            kept.append(bool(result and not result["lost"] and iou(result["path"][-1]["box"], later[person]) >= 0.3))
    return {"tracks": len(kept), "same_person_after_3s": np.mean(kept)}


def repeated_calls(env: Any, frame: int) -> dict[str, float]:
    milliseconds = {}
    for action in ("detect()", "count(person in black)", "track(person, 3)", 'inspect("Is it raining?")'):
        times = []
        for _ in range(6):
            env.reset()
            env.step(f"Action: seek({frame / FPS})")
            start = time.perf_counter()
            info = env.step(f"Action: {action}")[-1]
            times.append(1000 * (time.perf_counter() - start))
            assert "result" in info, info
        milliseconds[f"repeat_ms {action}"] = statistics.median(times[1:])
    return milliseconds


def memory(video: Path, settings: EnvSettings, labels: Labels, frames: range) -> dict[str, float]:
    """The index's own steps, on these frames alone. A wrong join puts two labelled people in one object."""
    clip = Clip(str(video), (frames.start - 1) / FPS, (frames.stop - 1) / FPS)
    source, rows, until = IndexInput(clip, settings.memory, Perception(settings.perception)), [], 0.0
    while until < clip.duration:
        until, stretch = detections(source, until)
        rows += stretch["detections"]
    figures = {"labelled_tracks": len({person for frame in frames for person in labels[frame]})}
    for name, reidentify in (("without_reidentification", False), ("with_reidentification", True)):
        options = settings.memory.model_copy(update={"reidentify": reidentify})
        tables = link_objects(IndexInput(clip, options, source.perception), rows)
        people = {id for id, category, _ in tables["objects"] if category == "person"}
        seen: dict[int, list[int]] = defaultdict(list)
        for id, seconds, _, *box in tables["sightings"]:
            truth = labels[frames.start + round(seconds * FPS)]
            person = max(truth, key=lambda person: iou(box, truth[person]))
            if id in people and iou(box, truth[person]) >= 0.5:
                seen[id].append(person)
        purity = sum(each.count(statistics.mode(each)) for each in seen.values()) / sum(map(len, seen.values()))
        figures |= {f"people_{name}": len(people), f"purity_{name}": purity}
    return figures


if __name__ == "__main__":
    parts = ["detection", "tracking", "repeats", "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--footage", type=Path, default=ROOT.parent / "shared" / "footage")
    parser.add_argument("--env", type=Path, default=ROOT / "envs" / "perception.yaml")
    parser.add_argument("--frames", type=int, nargs=2, default=[201, 400], help="the first and the last, from 1")
    parser.add_argument("--every", type=int, default=1, help="detect on only every so many frames")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--json", type=Path, help="file for the figures")
    options = parser.parse_args()
    video = (options.footage / "videos" / "pets09_s2l1.avi").resolve()
    height, width, _ = Video(video).frame_at(0).shape
    labels = read_labels(options.footage / "labels" / "pets09_s2l1_gt.txt", width, height)
    frames = range(options.frames[0], options.frames[1] + 1)
    with tempfile.TemporaryDirectory() as folder:
        write_tasks(Path(folder) / "tasks.jsonl", [Task(id="pets", video=str(video), question="Who walks where?")])
        env = gymnasium.make("vsrl/VideoQA-v0", tasks=Path(folder) / "tasks.jsonl", config=options.env)
    measure = {
        "detection": lambda: detection(env, labels, frames[:: options.every]),
        "tracking": lambda: tracking(env, labels, frames),
        "repeats": lambda: repeated_calls(env, frames.start),
        "memory": lambda: memory(video, load_settings(options.env), labels, frames),
    }
    figures = {}
    cache = tempfile.TemporaryDirectory()
    os.environ["VSRL_CACHE"] = cache.name  # so that no earlier run's work is timed as this one's
    for part in options.parts:
        figures[part] = {name: round(float(value), 3) for name, value in measure[part]().items()}
        print(part, figures[part], flush=True)
    if options.json:
        options.json.write_text(json.dumps(figures, indent=2) + "\n")
