"""Finds the files that hold the same pictures, without comparing each video with every other."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from vsrl.support.machine import usable_cores
from vsrl.support.threads import side_by_side
from vsrl.video.likeness import LEVELS_APART, OUTLINE_AT, Likeness, Outline, digest_of, likeness_of, outline_of


def originals(paths: Iterable[str]) -> dict[str, str]:
    """For each path, the first of those with the same pictures. Only videos with a like outline are read through."""
    digests = {path: digest_of(path) or path for path in dict.fromkeys(paths)}
    firsts = {digest: path for path, digest in reversed(digests.items())}
    files = [path for path, digest in digests.items() if firsts[digest] == path]
    outlines = list(filter(None, outlines_of(files))) if len(files) > 1 else []
    shelf = Shelf()
    for outline in alike(outlines, outlines):
        if likeness := likeness_of(outline):
            if original := shelf.find(likeness):
                firsts[outline.digest] = firsts[original.digest]
            else:
                shelf.add(outline, likeness)
    return {path: firsts[digest] for path, digest in digests.items()}


def outlines_of(paths: Sequence[str]) -> list[Outline | None]:
    return side_by_side(outline_of, paths, min(usable_cores(), 8))


def alike(outlines: Sequence[Outline], others: Sequence[Outline]) -> list[Outline]:
    """Those of `outlines` that look like another file among `others`, at all their times but one."""
    if not (outlines and others):
        return []
    ours, theirs = (np.array([each.points for each in side]) for side in (outlines, others))
    digests = {each.digest for each in others}
    is_among_them = np.array([each.digest in digests for each in outlines])
    times_unlike = np.zeros(len(outlines), int)
    for time in range(len(OUTLINE_AT)):
        distances, _ = KDTree(theirs[:, time]).query(ours[:, time], k=2, p=np.inf, distance_upper_bound=1.001)
        times_unlike += np.isinf(np.where(is_among_them, distances[:, 1], distances[:, 0]))
    return list(itertools.compress(outlines, times_unlike <= 1))


@dataclass
class _Node:
    """A leaf holds videos. Any other node parts them by the level of one cell at one time."""

    outlines: list[Outline] = field(default_factory=list)
    time: float = 0
    place: int = 0
    level: float = 0
    sides: tuple["_Node", ...] = ()


class Shelf:
    """A k-d tree of likenesses, for videos that a first look cannot tell apart, as those of a fixed camera."""

    def __init__(self) -> None:
        self._root = _Node()

    def find(self, likeness: Likeness) -> Outline | None:
        near = (outline for leaf in self._leaves(likeness, LEVELS_APART) for outline in leaf.outlines)
        return next((each for each in near if (other := likeness_of(each)) and likeness.matches(other)), None)

    def add(self, outline: Outline, likeness: Likeness) -> None:
        for leaf in list(self._leaves(likeness, 0)):
            other = likeness_of(leaf.outlines[0]) if len(leaf.outlines) == 1 else None
            gap, time, place = likeness.greatest_gap(other) if other else (0, 0, 0)
            if other is None or gap <= 0:
                leaf.outlines.append(outline)
                continue
            ours, theirs = likeness.range_at(time, place), other.range_at(time, place)
            sides = _Node([outline]), _Node(leaf.outlines)
            leaf.sides = sides if ours < theirs else sides[::-1]
            leaf.outlines, leaf.time, leaf.place, leaf.level = [], time, place, min(ours, theirs)[1] + gap / 2

    def _leaves(self, likeness: Likeness, margin: int) -> Iterator[_Node]:
        waiting = [self._root]
        while waiting:
            node = waiting.pop()
            if not node.sides:
                yield node
                continue
            low, high = likeness.range_at(node.time, node.place)
            reached = low - margin <= node.level, high + margin >= node.level
            waiting += [side for side, is_reached in zip(node.sides, reached, strict=True) if is_reached]
