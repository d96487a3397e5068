"""A scene of coloured squares, and simple back ends that really read its pixels, to test the tools quickly."""

import random
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import av
import gymnasium
import numpy as np
from support import write_rows

from vsrl.perception import backends
from vsrl.perception.backends import Found

RGB = {"red": (230, 20, 20), "green": (20, 200, 20), "blue": (20, 20, 230)}
LABELS = {"red": "person", "blue": "person", "green": "car"}
calls = Counter()


def squares(time):
    """Red crosses blue, hidden near 4 s, and leaves after 7 s. It is back from 12 s. Green is parked until 10 s."""
    shown = {"blue": (0.8 - 0.04 * time, 0.5)}
    if time < 10:
        shown["green"] = (0.85, 0.85)
    if time < 3.9 or 4.4 < time < 7.3:
        shown["red"] = (0.1 + 0.115 * time, 0.45)
    if time >= 12:
        shown["red"] = (0.5, 0.15)
    return shown


def write_scene(path, seconds=40, cut=20, shown=lambda time: squares(time) if time < 16 else {}):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=8, options={"preset": "ultrafast", "crf": "12", "g": "16"})
        stream.width = stream.height = 160
        for time in np.arange(0, seconds, 1 / 8):
            pixels = np.full((160, 160, 3), 90 if time < cut else 200, np.uint8)
            for colour, (x, y) in shown(time).items():
                left, top = round(x * 160) - 8, round(y * 160) - 8
                pixels[max(top, 0) : top + 16, max(left, 0) : left + 16] = RGB[colour]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode(None))
    return path


class Street:
    """Each square crosses the picture again and again, in a lane of its own, and is away for a while between."""

    def __init__(self, seed, seconds=64):
        rng, self.seconds, self.crossings = random.Random(seed), seconds, []
        for colour, lane in zip(RGB, (0.3, 0.55, 0.42), strict=True):
            start = rng.uniform(-3, 4)
            while start < seconds:
                end = start + rng.uniform(7, 11)
                self.crossings.append(Crossing(colour, start, end, lane, rng.choice([-1, 1]), seed % 2))
                start = end + rng.uniform(3, 6)

    def at(self, time):
        return [crossing for crossing in self.crossings if crossing.start <= time <= crossing.end]

    def write(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        return write_scene(path, self.seconds, 0, lambda time: {x.colour: x.centre(time) for x in self.at(time)})

    def as_mot(self):
        """People are class 1, and cars class 2."""
        return "".join(
            f"{frame + 1},{self.crossings.index(each) + 1},{x * 160 - 8:.1f},{y * 160 - 8:.1f},16,16,1,{kind},1\n"
            for frame in range(self.seconds * 8)
            for each in self.at(frame / 8)
            for x, y, kind in [(*each.centre(frame / 8), 1 + (each.colour == "green"))]
        )


class Crossing(NamedTuple):
    colour: str
    start: float
    end: float
    lane: float
    way: int
    axis: int

    def centre(self, time):
        along = 0.5 + self.way * ((time - self.start) / (self.end - self.start) - 0.5)
        return (self.lane, along) if self.axis else (along, self.lane)


def masks(pixels):
    found = {name: np.abs(pixels.astype(np.int16) - rgb).max(axis=2) < 60 for name, rgb in RGB.items()}
    return {name: mask for name, mask in found.items() if mask.sum() > 20}


class Models:
    """Every role in one."""

    labels, usual_threshold = ["person", "car", "orange"], 0.5

    def __init__(self, name):
        self.name = name

    def detect(self, pictures, labels, threshold):
        calls["detect"] += len(pictures)

        def box(mask):
            (top, left), (bottom, right) = np.argwhere(mask).min(0), np.argwhere(mask).max(0) + 1
            return tuple((np.array([left, top, right, bottom]) / (mask.shape[::-1] * 2)).tolist())

        return [[Found(LABELS[name], 0.9, box(mask)) for name, mask in masks(each).items()] for each in pictures]

    def embed_pictures(self, pictures):
        calls["embed"] += len(pictures)
        return self.embed_texts([" ".join(masks(pixels)) for pixels in pictures])

    def embed_texts(self, texts):
        rows = np.array([[*(word in text for word in [*RGB, "train"]), 0.3] for text in texts], np.float32)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def reply(self, prompts, max_tokens):
        calls["observe"] += len(prompts)
        replies = []
        for *parts, question in prompts:
            seen = sorted({name for part in parts if not isinstance(part, str) for name in masks(part)})
            verdict = "Yes." if any(name in question for name in seen) else "No."
            replies.append(verdict if "yes or no" in question else " and ".join(seen) or "nothing")
        return replies

    def log_odds_of_yes(self, prompts, max_tokens):
        """Like a small model, it says yes to a frame with some of what is asked for, but less surely."""
        calls["observe"] += len(prompts)
        return [sum(name in question for name in masks(frame)) - 0.5 for frame, question in prompts]


def use(monkeypatch):
    calls.clear()
    monkeypatch.setattr(backends, "_LOADERS", dict.fromkeys(backends._LOADERS, "stand_ins:Models"))


MODELS = {
    **dict.fromkeys(["detector", "embedder", "text_embedder", "observer", "transcriber"], "stand-in"),
    **{"detector_size": 160, "observer_size": 160},
}


class Player:
    """One episode, through Gymnasium."""

    def __init__(self, folder, config, **task):
        rows = write_rows(Path(folder) / "tasks.jsonl", [{"question": "What?", "answer": "7", **task}])
        self.env = gymnasium.make("vsrl/VideoQA-v0", tasks=rows, config={"max_steps": 99, "max_frames": 99, **config})
        self.observation, _ = self.env.reset()

    def __call__(self, call):
        self.observation, *_, info = self.env.step(f"Action: {call}")
        return info.get("result") or info["error"]

    @property
    def text(self):
        return self.observation["text"]
