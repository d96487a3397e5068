"""The parts of an index. Each function does a short stretch of a video, so that little is lost to a kill."""

import itertools
import json
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vsrl.memory.settings import MemorySettings, Part
from vsrl.memory.subtitles import read_subtitles, subtitles_beside
from vsrl.perception import Perception
from vsrl.perception.detection import Vector
from vsrl.records import Frame, Observation
from vsrl.video import Clip, Pixels, render
from vsrl.video.audio import SAMPLE_RATE, read_audio

SEGMENTS_AT_ONCE = FRAMES_AT_ONCE = 8
EMBEDDED_AT_ONCE = 64  # segments, whose frames fit in the cache of frames
CAPTION_PROMPT = "Describe what is happening in one short sentence."
EMBEDDED_SIZE = 384

CHANGE_FPS, CHANGE_SIZE = 4, 96
MOVED_LEVELS = 20  # of 255, by which a pixel differs if it has moved
STILL_SHARE = 0.001  # of the pixels. If fewer have moved, a segment takes the embedding of the one before
CUT_SHARE, CUT_RATIO = 0.4, 2.5

SPEECH_SECONDS, PAUSE_SEARCH_SECONDS = 30, 8


@dataclass(frozen=True)
class IndexInput:
    clip: Clip
    settings: MemorySettings
    perception: Perception

    def segments(self, start: float, count: int = SEGMENTS_AT_ONCE) -> list[tuple[float, float]]:
        length = self.settings.segment_seconds
        first = round(start / length)
        edges = sorted({min(round((first + n) * length, 2), self.clip.duration) for n in range(count + 1)})
        return list(itertools.pairwise(edges))


class Stretch(NamedTuple):
    until: float
    rows: dict[str, list[tuple[Any, ...]]]


def changes(source: IndexInput, start: float) -> Stretch:
    """Motion is the share of pixels that change. A cut is a change of most of them, with far less on either side."""
    clip = source.clip
    segments = source.segments(start, EMBEDDED_AT_ONCE)
    until = segments[-1][1]
    ticks = range(math.ceil(start * CHANGE_FPS) - 2, math.ceil(until * CHANGE_FPS) + 1)
    frames = [clip.frame(min(max(tick / CHANGE_FPS, 0), clip.duration), CHANGE_SIZE) for tick in ticks]
    # So that the video is decoded once: the embeddings find theirs in the cache of frames.
    later = middles(source, segments) if "embeddings" in source.settings.parts else []
    pixels = {frame: render(frame) for frame in sorted([*frames, *later], key=lambda frame: frame.time or 0)}
    differences = np.abs(np.diff(np.array([pixels[frame] for frame in frames], np.int16), axis=0)).max(axis=3)
    shares = (differences > MOVED_LEVELS).mean(axis=(1, 2))
    sizes = differences.mean(axis=(1, 2))
    is_cut = (shares[1:-1] > CUT_SHARE) & (sizes[1:-1] > CUT_RATIO * np.maximum(sizes[:-2], sizes[2:]))
    times = np.array(ticks[2:-1]) / CHANGE_FPS
    motion = []
    for begin, end in segments:
        moved = shares[1:-1][(begin <= times) & (times < end) & ~is_cut]
        motion.append((begin, end, round(float(moved.mean()), 4) if len(moved) else 0.0))
    return Stretch(until, {"motion": motion, "cuts": [(time,) for time in times[is_cut].tolist()]})


def embeddings(source: IndexInput, start: float) -> Stretch:
    """Later frames are decoded while the model works. Decoding alone keeps only part of the cores busy."""
    segments = source.segments(start, EMBEDDED_AT_ONCE)
    frames = middles(source, segments)
    vectors: list[Vector] = []
    with ThreadPoolExecutor(1) as reader:
        pictures = reader.map(render, frames)
        for first in range(0, len(frames), FRAMES_AT_ONCE):
            batch = dict(zip(frames[first : first + FRAMES_AT_ONCE], pictures, strict=False))
            vectors += _embed_changed(source, batch)
    rows = [(*segment, _blob(vector)) for segment, vector in zip(segments, vectors, strict=True)]
    return Stretch(segments[-1][1], {"embeddings": rows})


def _embed_changed(source: IndexInput, pictures: dict[Frame, Pixels]) -> list[Vector]:
    frames = list(pictures)
    for index in range(1, len(frames)):
        if _is_still(pictures[frames[index - 1]], pictures[frames[index]]):
            frames[index] = frames[index - 1]
    distinct = list(dict.fromkeys(frames))
    vectors = dict(zip(distinct, source.perception.embed_frames(distinct), strict=True))
    return [vectors[frame] for frame in frames]


def captions(source: IndexInput, start: float) -> Stretch:
    segments = source.segments(start)
    prompts = [caption_prompt(source, segment) for segment in segments]
    lines = [(*segment, text) for segment, text in zip(segments, source.perception.observe(prompts), strict=True)]
    return Stretch(segments[-1][1], {"captions": with_vectors(source, lines)})


def caption_prompt(source: IndexInput, segment: tuple[float, float]) -> Observation:
    frame = source.clip.frame(sum(segment) / 2, source.perception.settings.observer_size)
    return Observation(text=CAPTION_PROMPT, frames=(frame,))


def detections(source: IndexInput, start: float) -> Stretch:
    """Kept only until the whole video is done, and they are linked into objects."""
    clip, fps = source.clip, source.settings.object_fps
    *times, until = (round((round(start * fps) + number) / fps, 2) for number in range(FRAMES_AT_ONCE + 1))
    frames = [clip.frame(time, source.perception.settings.detector_size) for time in times if time < clip.duration]
    found = source.perception.detect_as_json(frames)
    rows = [(frame.time, json.dumps(each)) for frame, each in zip(frames, found, strict=True)]
    return Stretch(min(until, clip.duration), {"detections": rows})


def speech(source: IndexInput, start: float) -> Stretch:
    path = Path(source.clip.path)
    duration = source.clip.duration
    if subtitles := subtitles_beside(path):
        return Stretch(duration, {"speech": with_vectors(source, read_subtitles(subtitles))})
    until = min(start + SPEECH_SECONDS, duration)
    samples = read_audio(path, start, until)
    if until < duration:  # end in the quietest fifth of a second, rather than in a word
        fifth = SAMPLE_RATE // 5
        loudness = np.abs(samples[-PAUSE_SEARCH_SECONDS * SAMPLE_RATE :]).reshape(-1, fifth).mean(axis=1)
        samples = samples[: len(samples) - int(loudness[::-1].argmin()) * fifth - fifth // 2]
        until = round(start + len(samples) / SAMPLE_RATE, 2)
    heard = source.perception.transcribe(samples) if samples.any() else []
    lines = [(round(start + begin, 2), round(min(start + end, until), 2), text) for begin, end, text in heard]
    return Stretch(until, {"speech": with_vectors(source, lines)})


PARTS: dict[Part, Callable[[IndexInput, float], Stretch]] = {
    "changes": changes,
    "embeddings": embeddings,
    "captions": captions,
    "objects": detections,
    "speech": speech,
}


def middles(source: IndexInput, segments: list[tuple[float, float]]) -> list[Frame]:
    return [source.clip.frame(sum(segment) / 2, EMBEDDED_SIZE) for segment in segments]


def _is_still(before: Pixels, after: Pixels) -> bool:
    if before.shape != after.shape:
        return False
    return (np.abs(after.astype(np.int16) - before).max(axis=2) > MOVED_LEVELS).mean() < STILL_SHARE


def with_vectors(source: IndexInput, lines: list[tuple[float, float, str]]) -> list[tuple[Any, ...]]:
    vectors = source.perception.embed_sentences([text for _, _, text in lines])
    return [(*line, _blob(vector)) for line, vector in zip(lines, vectors, strict=True)]


def _blob(vector: Vector) -> bytes:
    return vector.astype("<f2").tobytes()


def from_blobs(blobs: list[bytes]) -> Vector:
    return np.frombuffer(b"".join(blobs), "<f2").reshape(len(blobs), -1).astype(np.float32)
