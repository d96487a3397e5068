"""Joining detections into tracks in ByteTrack's two rounds: sure boxes first, then unsure ones for the tracks left.

ByteTrack itself matches by overlap, which suits 30 frames a second. At the few that a CPU can afford, a walker's
boxes no longer overlap, so this matches by distance, size and colour.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vsrl.perception.detection import Detection
from vsrl.records import Box
from vsrl.records.boxes import area, centre

PATIENCE_SECONDS = 1.5  # for which a hidden thing is waited for
# How far from where it is expected a thing may be, in its own sizes.
REACH, REACH_PER_SECOND, REACH_PER_SECOND_WHEN_NEW = 0.5, 2.0, 3.0
GROWTH_COST, COLOUR_COST, OTHER_LABEL_COST, MAX_COST = 0.8, 3.0, 0.6, 2.0
VELOCITY_SECONDS = 1.0
COLOUR_MEMORY = 0.8


class Sighting(NamedTuple):
    time: float
    box: Box
    score: float


class Track:
    """Time may run either way."""

    def __init__(self, time: float, detection: Detection) -> None:
        self.path = [Sighting(time, detection.box, detection.score)]
        self.colours = detection.colours
        self._labels = Counter([detection.label])
        self._velocity = np.zeros(2)

    @property
    def label(self) -> str:
        return self._labels.most_common(1)[0][0]

    def is_lost(self, time: float) -> bool:
        return abs(time - self.path[-1].time) > PATIENCE_SECONDS

    def add(self, time: float, detection: Detection) -> None:
        earlier = self.path[-1]
        for sighting in reversed(self.path):
            if abs(time - sighting.time) > VELOCITY_SECONDS:
                break
            earlier = sighting
        self._velocity = np.subtract(centre(detection.box), centre(earlier.box)) / (time - earlier.time)
        self.path.append(Sighting(time, detection.box, detection.score))
        if detection.is_sure:  # an unsure box is often half somebody else
            blend = COLOUR_MEMORY * self.colours + (1 - COLOUR_MEMORY) * detection.colours
            self.colours = (blend / np.linalg.norm(blend)).astype(np.float32)
            self._labels[detection.label] += 1

    def path_until(self, time: float) -> list[Sighting]:
        """If it was hidden at that time and seen again later, it is placed between the two sightings."""
        first = self.path[0].time
        path = [each for each in self.path if abs(each.time - first) <= abs(time - first)]
        if path[-1].time != time and len(path) < len(self.path):
            before, after = path[-1], self.path[len(path)]
            share = (time - before.time) / (after.time - before.time)
            x0, y0, x1, y1 = (round(a + share * (b - a), 4) for a, b in zip(before.box, after.box, strict=True))
            path.append(Sighting(time, (x0, y0, x1, y1), 0))
        return path

    def cost(self, time: float, detection: Detection) -> float:
        last = self.path[-1]
        speed = REACH_PER_SECOND if len(self.path) > 1 else REACH_PER_SECOND_WHEN_NEW
        reach = math.sqrt(area(last.box)) * (REACH + speed * abs(time - last.time))
        distance = math.dist(centre(last.box) + self._velocity * (time - last.time), centre(detection.box)) / reach
        if distance > 1:
            return MAX_COST
        return (
            distance
            + GROWTH_COST * abs(math.log(area(detection.box) / area(last.box)))
            + COLOUR_COST * (1 - float(self.colours @ detection.colours))
            + (0 if detection.label == self.label else OTHER_LABEL_COST)
        )


def match(tracks: Sequence[Track], time: float, detections: Sequence[Detection]) -> dict[Track, Detection]:
    from scipy.optimize import linear_sum_assignment  # slow to import, and the pixel tools never need it

    pairs: dict[Track, Detection] = {}
    for is_sure in (True, False):
        rows = [track for track in tracks if track not in pairs]
        columns = [detection for detection in detections if detection.is_sure == is_sure]
        if rows and columns:
            costs = np.minimum([[track.cost(time, each) for each in columns] for track in rows], MAX_COST)
            for row, column in zip(*linear_sum_assignment(costs), strict=True):
                if costs[row, column] < MAX_COST:
                    pairs[rows[row]] = columns[column]
    return pairs


class Tracker:
    """Follows everything in view, so that one thing's box is not given to another."""

    def __init__(self, tracks: Sequence[Track] = ()) -> None:
        self.tracks = list(tracks)
        self._live = list(tracks)

    def update(self, time: float, detections: Sequence[Detection]) -> dict[Track, Detection]:
        self._live = [track for track in self._live if not track.is_lost(time)]
        pairs = match(self._live, time, detections)
        for track, detection in pairs.items():
            track.add(time, detection)
        new = {Track(time, each): each for each in detections if each.is_sure and each not in pairs.values()}
        self.tracks += new
        self._live += new
        return pairs | new
