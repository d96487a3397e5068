"""Finds the videos that hold a stretch of one recording, as trimmed clips and copies at another frame rate do.

A moment is known by how the picture changes there, which leaves out all that the videos of a fixed camera have in
common. Like moments vote for a shift in time between their videos.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import numpy.typing as npt
import scipy  # which imports each of its slow parts at first use

from vsrl.video.likeness import (
    LEVELS_APART,
    SECONDS_APART,
    STRIP_CELLS,
    STRIP_STEP,
    Outline,
    Points,
    read_through,
    strip_of,
)
from vsrl.video.proof import Suspect, shared_strips
from vsrl.video.reader import Pixels

SECOND = round(1 / STRIP_STEP)  # in thumbnails
LEAST_CHANGE = 0.5  # in levels, as the root mean square over the cells. A codec's noise is less
NEIGHBOURS, FARTHEST = 16, 0.5  # of a moment. The distance is roughly a share of the change's size
LEAST_VOTES, LEAST_SPREAD = 6, 2.5 * SECOND  # one cut, or one thing that flashes, says too little
MOST_CHECKED, MOST_UNLIKE = 256, 0.05  # times at which the thumbnails are compared, and the share that may differ
LEAST_OVERLAP = 6 * SECOND  # plain pictures agree for a few seconds by chance
# Short videos that begin together may just be drawn from one start, as test patterns and simulations are.
LEAST_SECONDS_FROM_THE_START = 15
REACH = 0.7  # seconds. A copy with one frame a second shows each for half a second on either side of its time

Numbers = npt.NDArray[np.int64]

# Few dimensions keep the tree's search from growing with its size.
_PROJECTION = np.random.default_rng(0).normal(size=(STRIP_CELLS**2 * 3, 16)).astype(np.float32)


def suspected_trims(ours: Sequence[Outline], theirs: Sequence[Outline]) -> Iterator[dict[Suspect, float]]:
    """For each of ours, its suspects, likeliest first, with the share of the overlap in which they move alike."""
    if not (ours and theirs) or len({*ours, *theirs}) < 2:
        return
    read_through(list({*ours, *theirs}))
    moments = list(map(_moments, theirs))
    owners = np.repeat(np.arange(len(theirs)), [len(times) for times, _ in moments])
    their_times, their_points = (np.concatenate(part) for part in zip(*moments, strict=True))
    tree = scipy.spatial.KDTree(their_points)
    for video in ours:
        times, points = _moments(video)
        distances, found = tree.query(points, NEIGHBOURS, eps=1, distance_upper_bound=FARTHEST)
        is_near = np.isfinite(distances)
        times, found = times[is_near.nonzero()[0]], found[is_near]
        elected = _elected(owners[found], times - their_times[found], times, FARTHEST - distances[is_near])
        votes = {
            Suspect(video, theirs[owner], shift, REACH): n for owner, shift, n in elected if theirs[owner] != video
        }
        likeliest = sorted(filter(_look_alike, votes), key=_mean_difference)
        yield {suspect: votes[suspect] / len(shared_strips(suspect)[0]) for suspect in likeliest}


def _moments(video: Outline) -> tuple[Numbers, Points]:
    """Where one second differs from the next: the direction of that change, and the logarithm of its size."""
    sums = np.cumsum(strip_of(video) @ _PROJECTION, axis=0, dtype=np.float64)
    means = (sums[SECOND:] - sums[:-SECOND]) / SECOND
    changes = means[SECOND:] - means[:-SECOND]
    sizes = np.linalg.norm(changes, axis=1)
    times = np.flatnonzero(sizes > LEAST_CHANGE * np.sqrt(_PROJECTION.size))
    return times, np.column_stack([changes[times] / sizes[times, None], np.log(sizes[times])])


def _elected(owners: Numbers, shifts: Numbers, times: Numbers, weights: Points) -> list[list[int]]:
    """Each video, its best shift and the votes for that, if they are enough. The votes come in the order of time."""
    candidates, first, chosen, counts = np.unique(np.column_stack([owners, shifts]), True, True, True, axis=0)
    chosen = chosen.ravel()
    latest = np.zeros(len(candidates), np.int64)
    np.maximum.at(latest, chosen, times)
    are_enough = (counts >= LEAST_VOTES) & (latest - times[first] >= LEAST_SPREAD)
    worst_first = np.argsort(np.bincount(chosen, weights)[are_enough], kind="stable")
    rows = np.column_stack([candidates, counts])[are_enough][worst_first].tolist()
    return list({row[0]: row for row in rows}.values())


def _look_alike(suspect: Suspect) -> bool:
    """As thumbnails, for all the time that both cover."""
    shorter, longer = sorted((suspect.ours.seconds, suspect.theirs.seconds))
    if shorter < LEAST_SECONDS_FROM_THE_START and abs(suspect.shift) < SECOND / 2 and longer - shorter > SECONDS_APART:
        return False
    one, other = shared_strips(suspect)
    if len(one) < min(LEAST_OVERLAP, shorter * SECOND - SECOND):  # unless one holds all of the other
        return False
    times = np.arange(0, len(one), len(one) // MOST_CHECKED + 1)

    def gaps(reach: int) -> Numbers:
        (low, high), (their_low, their_high) = _ranges(one, times, reach), _ranges(other, times, reach)
        return np.maximum(low - their_high, their_low - high).clip(0)

    # A copy with fewer frames shows each for longer, so a cell may lag by a second. The picture as a whole may not.
    is_unlike = (gaps(SECOND - 1).max(axis=1) > LEVELS_APART) | (gaps(1).mean(axis=1) > LEVELS_APART)
    return bool(is_unlike.mean() <= MOST_UNLIKE)


def _ranges(strip: Pixels, times: Numbers, reach: int) -> tuple[Numbers, Numbers]:
    """Of each cell, within so many thumbnails of each time."""
    around = strip[np.clip(times[:, None] + np.arange(-reach, reach + 1), 0, len(strip) - 1)].astype(np.int64)
    return around.min(axis=1), around.max(axis=1)


def _mean_difference(suspect: Suspect) -> float:
    one, other = shared_strips(suspect)
    return float(np.abs(one.astype(np.int16) - other).mean())
