"""The proof that two files hold the same footage: their frames agree at full size, wherever both have any."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import scipy  # which imports each of its slow parts at first use

from vsrl.support import VideoError
from vsrl.support.cache import remember
from vsrl.video.likeness import STRIP_STEP, Outline, shrunk, strip_of
from vsrl.video.reader import Pixels, Video

MOST_FRAMES = 32  # that are compared, of one pair of videos
MOST_REFUTED = 6  # suspects of one video, so that the work does not grow with the square of their number
SHORTEST_FRAME = 1 / 60
# What encoding again may do, in levels of 255: to one block of 2 by 2 pixels, and to a patch of 4 by 4 blocks.
LEAST_IN_A_BLOCK, MOST_IN_A_BLOCK = 12, 100
LEAST_IN_A_PATCH, MOST_IN_A_PATCH = 16, 48


class Suspect(NamedTuple):
    ours: Outline
    theirs: Outline
    shift: int  # what they show at a time, we show so many thumbnails later
    reach: float  # by how many seconds that may be off


def proven(suspects: Iterable[Suspect]) -> Iterator[Suspect]:
    """Of the suspects of one video, which come with the likeliest first."""
    refuted = 0
    for suspect in suspects:
        if _is_proven(*suspect):
            yield suspect
        elif (refuted := refuted + 1) == MOST_REFUTED:
            return


def shared_strips(suspect: Suspect) -> tuple[Pixels, Pixels]:
    """Our thumbnails and theirs, of the time that both cover."""
    ours, theirs = strip_of(suspect.ours)[max(suspect.shift, 0) :], strip_of(suspect.theirs)[max(-suspect.shift, 0) :]
    return ours[: len(theirs)], theirs[: len(ours)]


def is_same_picture(one: Pixels, other: Pixels) -> bool:
    """At the size of the smaller. A codec errs all over the picture, or at its edges. A changed digit stands out."""
    height, width = np.maximum(np.minimum(one.shape[:2], other.shape[:2]) // 2, 1)
    one, other = shrunk(one, width, height), shrunk(other, width, height)
    errors = one.astype(np.int16) - other
    if not LEAST_IN_A_BLOCK < (greatest := np.abs(errors).max()) <= MOST_IN_A_BLOCK:
        return bool(greatest <= LEAST_IN_A_BLOCK)
    patches = np.abs(scipy.ndimage.uniform_filter(errors, (4, 4, 1), np.float32)).max(axis=2)
    if patches.max() > min(LEAST_IN_A_PATCH + 4 * np.quantile(patches, 0.9), MOST_IN_A_PATCH):
        return False
    blocks = np.abs(errors).max(axis=2)
    if greatest <= (noise := LEAST_IN_A_BLOCK + 4 * np.quantile(blocks, 0.99)):
        return True
    contrast = np.minimum(
        scipy.ndimage.morphological_gradient(one[..., 0], 5), scipy.ndimage.morphological_gradient(other[..., 0], 5)
    )
    return bool((blocks <= np.maximum(noise, LEAST_IN_A_BLOCK + contrast / 8)).all())


def _is_proven(ours: Outline, theirs: Outline, shift: int, reach: float) -> bool:
    if ours.digest > theirs.digest:  # so that a pair is compared once
        return _is_proven(theirs, ours, -shift, reach)
    key = "same frames", ours.digest, theirs.digest, shift, reach
    return bool(remember(key, lambda: _agree(Suspect(ours, theirs, shift, reach))))


def _agree(suspect: Suspect) -> bool:
    """A copy may lack frames of its original, so it is enough that one has the frames of the other."""
    times, shift = _telling_times(suspect), suspect.shift * STRIP_STEP
    with Video(suspect.ours.path) as ours, Video(suspect.theirs.path) as theirs:
        if _has_frames(theirs, ours, times, -shift, suspect.reach):
            return True
        return _has_frames(ours, theirs, [time - shift for time in times], shift, suspect.reach)


def _telling_times(suspect: Suspect) -> list[float]:
    """On our clock, where the thumbnails differ most in each part of the overlap. The worst of all comes first."""
    ours, theirs = shared_strips(suspect)
    differences = (np.maximum(ours, theirs) - np.minimum(ours, theirs)).max(axis=1).astype(int)
    lasting = np.minimum(differences[:-1], differences[1:])  # a cut that comes a frame late shows in just one
    margin = int(suspect.reach / STRIP_STEP)
    if not len(places := np.arange(margin, len(lasting) - margin)):
        return [0.0]
    chosen = [part[lasting[part].argmax()] for part in np.array_split(places, min(len(places) // 2 + 1, MOST_FRAMES))]
    chosen = list(dict.fromkeys([max(chosen, key=lasting.__getitem__), *chosen]))
    return [float(max(suspect.shift, 0) + place + 0.5) * STRIP_STEP for place in chosen]


def _has_frames(video: Video, source: Video, times: list[float], shift: float, reach: float) -> bool:
    """Whether it shows what the source does at each of these times. A damaged frame says nothing either way."""
    lags, found = [0.0, *np.arange(-reach, reach + SHORTEST_FRAME / 2, SHORTEST_FRAME)], 0
    for time in times:
        try:
            wanted, last = source.frame_at(min(time, source.duration)), np.zeros(0, np.uint8)
            for lag in lags:
                frame = video.frame_at(min(max(time + shift + lag, 0), video.duration))
                if not np.array_equal(frame, last) and is_same_picture(wanted, last := frame):
                    lags[0], found = lag, found + 1  # the next frame probably lags as much
                    break
            else:
                return False
        except VideoError:
            continue
    return 2 * found > len(times)
