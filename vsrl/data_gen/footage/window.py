"""The part of a video that a task shows, and the checks that make a question about it fair."""

import itertools
import math
import random
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from vsrl.data_gen.footage.things import TICK, Thing
from vsrl.data_gen.question import Question, Script
from vsrl.records import Box, Evidence
from vsrl.records.boxes import area, centre, iou

EYES = "eyes"  # among the tools, if the policy is shown frames
STEADY_SECONDS = 1.0
LOOSE_SECONDS = 2.0  # for which a thing that vanished in the middle of the picture may still be there
CROSSING_IOU, HIDDEN_SHARE = 0.3, 0.4
APART = 0.6  # of their widths, by which the order of two things is clear


class Unstable(Exception):
    """The tracks cannot be trusted for this question."""


class Ambiguous(Exception):
    """Two people might answer this question differently."""


@dataclass(frozen=True)
class Asked:
    question: Question
    about: dict[str, Any]  # what the text says, as data: kind, time, and perhaps box, seconds and so on
    is_marked: bool = False
    tolerance: float = 0


@dataclass
class Window:
    """Times count from its start. `things` has those just outside it too."""

    duration: int
    aspect: float
    things: list[Thing]
    kinds: dict[str, float]  # that the video has solid things of, each with their usual area
    tools: Collection[str]
    overview: list[float]
    random: random.Random

    def at(self, time: float, kind: str | None = None, margin: float = 0) -> list[Thing]:
        return [thing for thing in self.things if thing.shows(time, margin) and self.may_be(thing, kind)]

    def may_be(self, thing: Thing, kind: str | None) -> bool:
        """A doubtful track may have the wrong label, so it may be of any kind that is not far larger."""
        if kind is None or thing.kind == kind:
            return True
        return not thing.is_solid and thing.area > self.kinds.get(kind, 0) / 4

    def all_of(self, kind: str, time: float) -> list[Thing]:
        """From left to right, if it is certain that there are these and no more."""
        things = self.at(time, kind, TICK)
        if self.has_loose_end(kind, time) or not all(thing.is_solid for thing in things):
            raise Unstable
        if not all(thing.shows(time - TICK) and thing.shows(time + TICK) for thing in things):
            raise Ambiguous  # one is half in the picture
        if not all(thing.is_seen(time, time) for thing in things):
            raise Unstable
        if any(hides(a.box(time), b.box(time)) for a, b in itertools.combinations(things, 2)):
            raise Ambiguous
        return sorted(things, key=lambda thing: centre(thing.box(time)))

    def has_loose_end(self, kind: str | None, time: float) -> bool:
        return any(
            (thing.beginning == "loose" and time < thing.first) or (thing.ending == "loose" and time > thing.last)
            for thing in self.at(time, kind, LOOSE_SECONDS)
        )

    def check_followed(self, thing: Thing, start: float, end: float) -> None:
        """A tracker swaps two things where they cross."""
        if not (thing.is_seen(start, start) and thing.is_seen(end, end)):
            raise Unstable
        if thing.is_exact:
            return
        for time in ticks(start, end):
            others = (other for other in self.at(time, thing.kind) if other is not thing)
            if not thing.is_seen(time, time) or any(iou(x.box(time), thing.box(time)) > CROSSING_IOU for x in others):
                raise Unstable

    def size(self, box: Box) -> float:
        """In heights of the picture, as distances are."""
        return math.sqrt(area(box) * self.aspect)

    def best(self, *ways: tuple[str, Callable[[], Script]]) -> Callable[[], Script] | None:
        """The first script whose tools the environment has."""
        return next((script for needs, script in ways if set(needs.split()) <= set(self.tools)), None)


def check_apart(things: list[Thing], time: float) -> None:
    for a, b in itertools.pairwise(thing.box(time) for thing in things):
        if centre(b)[0] - centre(a)[0] < APART * (a[2] - a[0] + b[2] - b[0]) / 2:
            raise Ambiguous


def hides(a: Box, b: Box) -> bool:
    shared = area((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))
    return shared > HIDDEN_SHARE * min(area(a), area(b))


def ticks(start: float, end: float) -> list[float]:
    return [start + TICK * tick for tick in range(round((end - start) / TICK) + 1)]


def evidence(time: float, thing: Thing | None = None) -> Evidence:
    return Evidence(start=max(time - TICK, 0), end=time + TICK, box=thing and thing.box(time))


def plural(kind: str) -> str:
    irregular = {"person": "people", "knife": "knives", "mouse": "mice"}
    if kind in ("sheep", "skis", "scissors"):
        return kind
    return irregular.get(kind) or kind + ("es" if kind.endswith(("s", "x", "ch", "sh")) else "s")
