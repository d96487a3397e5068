"""Captions and objects of a stretch that the index lacks. The models' results are kept in the cache.

Each frame is looked at alone, and on the whole video's grid of times, so no result depends on what was asked before.
"""

import json
import math
from typing import Any

from vsrl.memory.objects import link_objects
from vsrl.memory.parts import IndexInput, caption_prompt
from vsrl.support import split_endpoint
from vsrl.support.threads import side_by_side

ON_DEMAND = ("captions", "objects")


def segments_between(source: IndexInput, start: float, end: float) -> list[tuple[float, float]]:
    length, duration = source.settings.segment_seconds, source.clip.duration
    edges = (
        (round(n * length, 2), round((n + 1) * length, 2)) for n in range(int(start / length), int(end / length) + 1)
    )
    return [(first, min(last, duration)) for first, last in edges if first < duration]


def captions_of(source: IndexInput, segments: list[tuple[float, float]]) -> list[str]:
    models = source.perception.settings
    threads = models.concurrency if split_endpoint(models.observer) else 1
    return side_by_side(lambda each: source.perception.observe([caption_prompt(source, each)])[0], segments, threads)


def objects_between(source: IndexInput, start: float, end: float) -> dict[str, list[tuple[Any, ...]]]:
    """The rows of the tables `objects` and `sightings`."""
    fps, size = source.settings.object_fps, source.perception.settings.detector_size
    times = (round(tick / fps, 2) for tick in range(math.ceil(start * fps), math.floor(end * fps) + 1))
    frames = {time: source.clip.frame(time, size) for time in times if time < source.clip.duration}
    found = ((time, json.dumps(source.perception.detect_as_json([frame])[0])) for time, frame in frames.items())
    return link_objects(source, found)
