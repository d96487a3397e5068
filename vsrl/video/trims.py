"""Finds the videos that hold a stretch of one recording, as trimmed clips and copies at another frame rate do.

A moment is known by how the picture changes there, which leaves out all that the videos of a fixed camera have in
common. Like moments vote for a shift in time between their videos, and the pictures must then agree at that shift.
"""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
from scipy.spatial import KDTree

from vsrl.support.machine import usable_cores
from vsrl.support.progress import progress
from vsrl.support.threads import side_by_side
from vsrl.video.likeness import SECONDS_APART, STRIP_CELLS, STRIP_STEP, Outline, strip_of
from vsrl.video.reader import Pixels

SECOND = round(1 / STRIP_STEP)  # in thumbnails
LEAST_CHANGE = 0.5  # in levels, as the root mean square over the cells. A codec's noise is less
NEIGHBOURS, FARTHEST = 16, 0.5  # of a moment. The distance is roughly a share of the change's size
LEAST_VOTES, LEAST_SPREAD = 6, 2.5 * SECOND  # one cut, or one thing that flashes, is no proof
LEVELS_APART = 10  # at most, of 255, in one channel of one cell
MOST_CHECKED, MOST_UNLIKE = 256, 0.05  # times at which the pictures are compared, and the share that may differ
LEAST_OVERLAP = 6 * SECOND  # plain pictures agree for a few seconds by chance
# Short videos that begin together may just be drawn from one start, as test patterns and simulations are.
LEAST_SECONDS_FROM_THE_START = 15

Numbers = npt.NDArray[np.int64]
Points = npt.NDArray[np.float64]

# Few dimensions keep the tree's search from growing with its size.
_PROJECTION = np.random.default_rng(0).normal(size=(STRIP_CELLS**2 * 3, 16)).astype(np.float32)


class Overlap(NamedTuple):
    ours: Outline
    theirs: Outline
    shift: float  # what they show at a time, we show so many seconds later


def overlaps_between(ours: Sequence[Outline], theirs: Sequence[Outline]) -> Iterator[Overlap]:
    """Of different files. Each is read through once, and those that are no longer at hand are passed over."""
    if len({*ours, *theirs}) < 2:
        return
    moments = {video: found for video in _read_through(theirs) if len((found := _moments(video))[0])}
    if not moments:
        return
    videos = list(moments)
    owners = np.repeat(np.arange(len(videos)), [len(times) for times, _ in moments.values()])
    their_times, their_points = (np.concatenate(part) for part in zip(*moments.values(), strict=True))
    tree = KDTree(their_points)
    for video in _read_through(ours):
        times, points = _moments(video)
        distances, found = tree.query(points, NEIGHBOURS, eps=1, distance_upper_bound=FARTHEST)
        is_near = np.isfinite(distances)
        times, found = times[is_near.nonzero()[0]], found[is_near]
        for owner, shift in _elected(owners[found], times - their_times[found], times, FARTHEST - distances[is_near]):
            if videos[owner] != video and _agree(video, videos[owner], shift):
                yield Overlap(video, videos[owner], shift * STRIP_STEP)


def _read_through(videos: Sequence[Outline]) -> list[Outline]:
    """Those that can be. Each process has its own order, so the ranks of a job share the work through the cache."""
    bar = progress("Looking for shared footage", len(videos), "video")

    def is_read(video: Outline) -> bool:
        strip = strip_of(video)
        bar.update()
        return strip is not None

    order = random.Random().sample(videos, len(videos))
    read = dict(zip(order, side_by_side(is_read, order, min(usable_cores(), 8)), strict=True))
    bar.close()
    return [video for video in dict.fromkeys(videos) if read[video]]


def _moments(video: Outline) -> tuple[Numbers, Points]:
    """Where one second differs from the next: the direction of that change, and the logarithm of its size."""
    strip = strip_of(video)
    if strip is None or len(strip) <= 2 * SECOND:
        return np.zeros(0, np.int64), np.zeros((0, _PROJECTION.shape[1] + 1))
    sums = np.cumsum(strip @ _PROJECTION, axis=0, dtype=np.float64)
    means = (sums[SECOND:] - sums[:-SECOND]) / SECOND
    changes = means[SECOND:] - means[:-SECOND]
    sizes = np.linalg.norm(changes, axis=1)
    times = np.flatnonzero(sizes > LEAST_CHANGE * np.sqrt(_PROJECTION.size))
    return times, np.column_stack([changes[times] / sizes[times, None], np.log(sizes[times])])


def _elected(owners: Numbers, shifts: Numbers, times: Numbers, weights: Points) -> Iterator[tuple[int, int]]:
    """Each video's best shift, if enough moments vote for it. The votes come in the order of their times."""
    votes = np.column_stack([owners, shifts])
    candidates, first, chosen, counts = np.unique(votes, True, True, True, axis=0)
    chosen = chosen.ravel()
    latest = np.zeros(len(candidates), np.int64)
    np.maximum.at(latest, chosen, times)
    is_proof = (counts >= LEAST_VOTES) & (latest - times[first] >= LEAST_SPREAD)
    worst_first = np.argsort(np.bincount(chosen, weights)[is_proof], kind="stable")
    yield from dict(candidates[is_proof][worst_first].tolist()).items()


def _agree(ours: Outline, theirs: Outline, shift: int) -> bool:
    """Throughout the time that both then cover, so videos that share only their titles do not."""
    are_short = min(ours.seconds, theirs.seconds) < LEAST_SECONDS_FROM_THE_START
    if are_short and abs(shift) < SECOND / 2 and abs(ours.seconds - theirs.seconds) > SECONDS_APART:
        return False
    one, other = strip_of(ours), strip_of(theirs)
    if one is None or other is None:
        return False
    start, end = max(shift, 0), min(len(one), len(other) + shift)
    is_whole = end - start >= min(len(one), len(other)) - SECOND  # one holds all of the other
    if not is_whole and end - start < LEAST_OVERLAP:
        return False
    times = np.arange(start, end, (end - start) // MOST_CHECKED + 1)

    def gaps(reach: int) -> Numbers:
        (low, high), (their_low, their_high) = _ranges(one, times, reach), _ranges(other, times - shift, reach)
        return np.maximum(low - their_high, their_low - high).clip(0)

    # A copy with fewer frames shows each for longer, so a cell may lag by a second. The picture as a whole may not.
    is_unlike = (gaps(SECOND - 1).max(axis=1) > LEVELS_APART) | (gaps(1).mean(axis=1) > LEVELS_APART)
    return bool(is_unlike.mean() <= MOST_UNLIKE)


def _ranges(strip: Pixels, times: Numbers, reach: int) -> tuple[Numbers, Numbers]:
    """Of each cell, within so many thumbnails of each time."""
    around = strip[np.clip(times[:, None] + np.arange(-reach, reach + 1), 0, len(strip) - 1)].astype(np.int64)
    return around.min(axis=1), around.max(axis=1)
