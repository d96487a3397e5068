"""Finds the files that hold the same pictures from start to end, without comparing each video with every other."""

import functools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import scipy  # which imports each of its slow parts at first use

from vsrl.support.cache import remember
from vsrl.video.likeness import (
    SECONDS_APART,
    Outline,
    Points,
    alike,
    digest_of,
    outlines_of,
    read_through,
    strip_of,
    thumbnails,
)
from vsrl.video.proof import Suspect, proven

NEIGHBOURS = 16
REACH = 0.05  # a copy with another clock may show a frame so many seconds earlier or later
CELLS, PARTS, DIMENSIONS = 128, 16, 64


def originals(paths: Iterable[str]) -> dict[str, str]:
    """For each path, the first of those that are proven to have the same pictures."""
    digests = {path: digest_of(path) or path for path in dict.fromkeys(paths)}
    same = scipy.cluster.hierarchy.DisjointSet(digests.values())
    outlines = outlines_of(digests) if len(same) > 1 else []
    for copy in copies_between(outlines, outlines):
        same.merge(copy.ours.digest, copy.theirs.digest)
    firsts = {same[digest]: path for path, digest in reversed(digests.items())}
    return {path: firsts[same[digest]] for path, digest in digests.items()}


def copies_between(ours: Sequence[Outline], theirs: Sequence[Outline]) -> Iterator[Suspect]:
    """The proven ones. Only videos with a like outline are read through, and each is compared with its nearest."""
    ours, theirs = alike(ours, theirs), alike(theirs, ours)
    if not (ours and theirs):
        return
    read_through(list({*ours, *theirs}))
    tree = scipy.spatial.KDTree([_point_of(video) for video in theirs])
    for video in ours:
        _, nearest = tree.query(_point_of(video), range(1, min(NEIGHBOURS, len(theirs)) + 1))
        others = [theirs[x] for x in nearest if abs(theirs[x].seconds - video.seconds) <= SECONDS_APART]
        yield from proven(Suspect(video, other, 0, REACH) for other in others if other != video)


def _point_of(video: Outline) -> Points:
    """It parts videos of one scene by their length, by small things that stay, and by larger ones that come and go."""

    def measure() -> list[float]:
        strip = strip_of(video)
        parts = [part.mean(axis=0) for part in np.array_split(np.repeat(strip, PARTS // len(strip) + 1, axis=0), PARTS)]
        cells = thumbnails(video.path, CELLS)[..., 0]
        levels = np.concatenate([(each - np.mean(each)).ravel() for each in (np.array(parts), cells)])
        return [video.seconds / SECONDS_APART, *(levels @ _projection(len(levels))).round(3).tolist()]

    return np.array(remember(("point", video.digest), measure))


@functools.cache
def _projection(size: int) -> Points:
    return np.random.default_rng(0).normal(size=(size, DIMENSIONS)) / np.sqrt(size)
