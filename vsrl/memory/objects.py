"""From a whole video's detections to objects: track them, and then join the tracks of a thing that returns."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from vsrl.memory.parts import IndexInput
from vsrl.perception import Detection
from vsrl.perception.appearance import describe_colour, embed_boxes
from vsrl.perception.detection import Vector
from vsrl.perception.tracking import Track, Tracker
from vsrl.records.boxes import place

MIN_SIGHTINGS = 2  # a thing that is seen once is most often a mistake
CROPS = 3
SAME_THING = 0.9
CANDIDATES = 512  # the objects seen last; comparing with all would take quadratic time


def link_objects(source: IndexInput, detections: Iterable[tuple[float, str]]) -> dict[str, list[tuple[Any, ...]]]:
    tracker = Tracker()
    for time, found in detections:
        tracker.update(time, list(map(Detection.from_json, json.loads(found))))
    tracks = [track for track in tracker.tracks if len(track.path) >= MIN_SIGHTINGS]
    looks = _looks(source, tracks)
    objects = _reidentify(tracks, looks) if source.settings.reidentify else [[track] for track in tracks]
    rows: dict[str, list[tuple[Any, ...]]] = {"objects": [], "sightings": []}
    names = source.perception.cached()  # the same few phrases are needed for every object
    for id, joined in enumerate(objects, start=1):
        longest = max(joined, key=lambda track: len(track.path))
        rows["objects"].append((id, longest.label, describe_colour(names, looks[longest], longest.label)))
        rows["sightings"] += [(id, time, place(box), *box) for track in joined for time, box, _ in track.path]
    return rows


def _looks(source: IndexInput, tracks: list[Track]) -> dict[Track, Vector]:
    """The mean embedding of the surest sighting in each third of a track."""
    crops = []
    for track in tracks:
        for indices in np.array_split(range(len(track.path)), min(CROPS, len(track.path))):
            crops.append((max((track.path[index] for index in indices), key=lambda each: each.score), track))
    crops.sort(key=lambda crop: crop[0].time)  # so that the video is read forwards
    sums: dict[Track, Any] = dict.fromkeys(tracks, 0)
    for batch in (crops[start : start + 32] for start in range(0, len(crops), 32)):
        vectors = embed_boxes(source.perception.cached(), source.clip, [(each.time, each.box) for each, _ in batch])
        for (_, track), vector in zip(batch, vectors, strict=True):
            sums[track] = sums[track] + vector
    return {track: total / np.linalg.norm(total) for track, total in sums.items()}


def _reidentify(tracks: list[Track], looks: dict[Track, Vector]) -> list[list[Track]]:
    def likeness(earlier: Track, later: Track) -> float:
        if earlier.label != later.label or earlier.path[-1].time >= later.path[0].time:
            return 0
        return float(looks[earlier] @ looks[later] + earlier.colours @ later.colours) / 2

    objects: list[list[Track]] = []
    recent: list[list[Track]] = []
    for track in tracks:  # in the order that they begin
        best = max(recent, key=lambda joined: likeness(joined[-1], track), default=None)
        if best is None or likeness(best[-1], track) < SAME_THING:
            objects.append(best := [])
        best.append(track)
        recent = [*(joined for joined in recent if joined is not best), best][-CANDIDATES:]
    return objects
