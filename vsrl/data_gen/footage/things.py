"""A tracked thing, from when it comes into view until it leaves, on a grid of half seconds."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

import numpy as np

from vsrl.records import Box
from vsrl.records.boxes import EDGE, area

TICK = 0.5
MAX_GAP_SECONDS = 1.5  # after a longer one, it counts as another thing, since re-identification may be wrong
MIN_SECONDS, MIN_SIZE, MAX_MISSED_SHARE = 1.5, 0.035, 0.25
APPROACH_TICKS, MIN_APPROACH = 3, 0.03

Sighting = tuple[float, Box]
# How a track begins or ends: with the footage, by coming or going, or for no reason that shows.
End = Literal["bound", "clean", "loose"]


@dataclass(frozen=True)
class Thing:
    name: str
    kind: str
    colour: str | None
    first: float
    boxes: tuple[Box, ...]
    missed: frozenset[int]  # the ticks whose boxes are only interpolated
    beginning: End
    ending: End
    is_exact: bool  # from the user's labels
    is_solid: bool  # long, large and steady enough to ask about, and surely of its kind
    area: float  # the median

    @property
    def last(self) -> float:
        return self.first + TICK * (len(self.boxes) - 1)

    def box(self, time: float) -> Box:
        """At the nearest time that it has one."""
        return self.boxes[min(max(round((time - self.first) / TICK), 0), len(self.boxes) - 1)]

    def shows(self, time: float, margin: float = 0) -> bool:
        return self.first - margin <= time <= self.last + margin

    def is_seen(self, start: float, end: float) -> bool:
        ticks = range(round((start - self.first) / TICK), round((end - self.first) / TICK) + 1)
        return self.first <= start and end <= self.last and self.missed.isdisjoint(ticks)


def visits(sightings: Sequence[Sighting], step: float) -> Iterator[Sequence[Sighting]]:
    longest = max(MAX_GAP_SECONDS, 1.5 * step) + 1e-6
    gaps = [at + 1 for at, (a, b) in enumerate(itertools.pairwise(sightings)) if b[0] - a[0] > longest]
    return (sightings[start:end] for start, end in itertools.pairwise([0, *gaps, len(sightings)]))


def make_thing(
    name: str,
    kind: str,
    visit: Sequence[Sighting],
    step: float,
    span: tuple[float, float],
    colour: str | None = None,
    is_exact: bool = False,
    is_known: bool = True,
) -> Thing:
    """`step` is the time between looks, and `span` the stretch of the video that was looked at."""
    times = np.array([time for time, _ in visit])
    corners = np.array([box for _, box in visit])
    first = math.ceil(times[0] / TICK - 1e-6)
    grid = np.arange(first, max(math.floor(times[-1] / TICK + 1e-6), first) + 1) * TICK
    boxes = tuple(map(tuple, np.array([np.interp(grid, times, each) for each in corners.T]).T.round(4).tolist()))
    after = times.searchsorted(grid).clip(0, len(times) - 1)
    distances = np.minimum(np.abs(times[after] - grid), np.abs(times[(after - 1).clip(0)] - grid))
    missed = frozenset(np.flatnonzero(distances > 0.6 * step).tolist())

    def end(time: float, bound: float, outwards: Sequence[Box]) -> End:
        if abs(time - bound) <= max(step, TICK) + 1e-6:
            return "bound"
        return "clean" if is_exact or _reaches_an_edge(outwards) else "loose"

    is_steady = times[-1] - times[0] >= MIN_SECONDS and len(missed) <= MAX_MISSED_SHARE * len(boxes)
    usual_area = median(map(area, boxes))
    is_solid = is_known and is_steady and usual_area >= MIN_SIZE**2
    ends = end(times[0], span[0], boxes[::-1]), end(times[-1], span[1], boxes)
    return Thing(name, kind, colour, first * TICK, boxes, missed, *ends, is_exact, bool(is_solid), usual_area)


def _reaches_an_edge(boxes: Sequence[Box]) -> bool:
    """It must move there, since a parked thing at the edge may only have been missed."""
    earlier, before, last = (boxes[max(len(boxes) - 1 - back, 0)] for back in (APPROACH_TICKS, 1, 0))
    for side in range(4):
        way, border, middle = (-1, 0, side % 2) if side < 2 else (1, 1, side % 2)
        approach = way * (last[middle] + last[middle + 2] - earlier[middle] - earlier[middle + 2]) / 2
        gap = way * (border - last[side]) - max(way * (last[side] - before[side]), 0)
        if approach >= MIN_APPROACH and gap < EDGE:
            return True
    return False
