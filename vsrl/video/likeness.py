"""What a video looks like, in forms that outlast a new container, codec or size. Each is worked out once."""

import math
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
from PIL import Image

from vsrl.support import VideoError
from vsrl.support.cache import name_of, open_store, remember
from vsrl.video.frames import file_digest, file_version
from vsrl.video.reader import Pixels, Video

SECONDS_APART = 0.075  # at most, in two copies' lengths. It is less than one frame at 10 a second
LEVELS_APART = 24  # at most, of 255, in one channel of one cell
OUTLINE_LEVELS_APART = 10
OUTLINE_AT, OUTLINE_CELLS = (0.19, 0.47, 0.73), 3  # shares of the length that are seldom on a cut
CELLS = 32
FIRST_SECOND, LEAST_STEP, MOST_SAMPLES = 0.05, 0.5, 512
BLUR_SECONDS = 0.04  # a copy with another clock may show a frame that is so much earlier or later
STRIP_STEP, STRIP_CELLS = 0.2, 12


class Outline(NamedTuple):
    """Cheap, and too coarse to show anything. Copies have nearly the same one, but so may other videos."""

    digest: str
    seconds: float
    colours: str  # in hex, of each cell at each of a few times

    @property
    def points(self) -> npt.NDArray[np.float64]:
        """One for each time. Those of two copies are within 1 of each other on every axis."""
        colours = np.frombuffer(bytes.fromhex(self.colours), np.uint8).reshape(len(OUTLINE_AT), -1)
        return np.insert(colours / OUTLINE_LEVELS_APART, 0, self.seconds / SECONDS_APART, axis=1)

    def is_like(self, other: "Outline") -> bool:
        """At all its times but one, which may fall on a cut."""
        return bool((np.abs(self.points - other.points).max(axis=1) > 1).sum() <= 1)


class Likeness(NamedTuple):
    """Thumbnails along the whole video, as the range of each channel of each cell around each time."""

    seconds: float
    step: float
    ranges: Pixels  # [times, low and high, cells * channels]

    def range_at(self, time: float, place: int) -> tuple[int, int]:
        """Any level is possible at a time that was not sampled."""
        if time % self.step or time / self.step >= len(self.ranges):
            return 0, 255
        low, high = self.ranges[int(time / self.step), :, place]
        return int(low), int(high)

    def greatest_gap(self, other: "Likeness") -> tuple[int, float, int]:
        """In levels, with its time and place."""
        step = max(self.step, other.step)
        ours, theirs = (each.ranges[:: int(step / each.step)].astype(np.int16) for each in (self, other))
        ours, theirs = ours[: len(theirs)], theirs[: len(ours)]
        gaps = np.maximum(ours[:, 0] - theirs[:, 1], theirs[:, 0] - ours[:, 1])
        sample, place = np.unravel_index(gaps.argmax(), gaps.shape)
        return int(gaps[sample, place]), int(sample) * step, int(place)

    def matches(self, other: "Likeness") -> bool:
        return abs(self.seconds - other.seconds) <= SECONDS_APART and self.greatest_gap(other)[0] <= LEVELS_APART


def digest_of(path: str) -> str | None:
    try:
        return remember(("digest", path, file_version(path)), lambda: file_digest(path))
    except VideoError:
        return None


def outline_of(path: str) -> Outline | None:
    """None if it cannot be read."""

    def measure() -> tuple[float, str]:
        with Video(path) as video:
            cells = [_thumbnail(video, video.duration * share, OUTLINE_CELLS) for share in OUTLINE_AT]
            return round(video.duration, 3), np.stack(cells).tobytes().hex()

    if not (digest := digest_of(path)):
        return None
    try:
        outline = Outline(digest, *remember(("outline", digest), measure))
    except VideoError:
        return None
    open_store("results").set(name_of(("last place", digest)), path, retry=True)
    return outline


def likeness_of(outline: Outline) -> Likeness | None:
    step = LEAST_STEP * 2 ** max(math.ceil(math.log2(max(outline.seconds, 1) / LEAST_STEP / MOST_SAMPLES)), 0)
    ranges = _kept("likeness", outline, lambda path: _ranges(path, step))
    return None if ranges is None else Likeness(outline.seconds, step, ranges.reshape(-1, 2, CELLS**2 * 3))


def strip_of(outline: Outline) -> Pixels | None:
    """Small thumbnails, close enough in time to find any moment: [times, cells * channels]."""
    strip = _kept("strip", outline, _strip)
    return None if strip is None else strip.reshape(-1, STRIP_CELLS**2 * 3)


def _kept(kind: str, outline: Outline, measure: Callable[[str], Pixels]) -> Pixels | None:
    """None unless the video is still where its outline was last taken, or was measured before."""
    store, name = open_store("features"), name_of((kind, outline.digest))
    if (packed := store.get(name, retry=True)) is None:
        path = open_store("results").get(name_of(("last place", outline.digest)), retry=True)
        if not path or digest_of(path) != outline.digest:
            return None
        try:
            packed = zlib.compress(measure(path).tobytes(), 1)
        except VideoError:
            return None
        store.set(name, packed, retry=True)
    return np.frombuffer(zlib.decompress(packed), np.uint8)


def _strip(path: str) -> Pixels:
    """A damaged frame takes the thumbnail before it, so that it does not hide the rest of the video."""
    strip = [np.zeros(STRIP_CELLS**2 * 3, np.uint8)]
    with Video(path) as video:
        for time in np.arange(0, video.duration, STRIP_STEP):
            try:
                strip.append(_thumbnail(video, time, STRIP_CELLS))
            except VideoError:
                strip.append(strip[-1])
    return np.array(strip[1:], np.uint8)


def _ranges(path: str, step: float) -> Pixels:
    ranges = []
    with Video(path) as video:
        for time in np.arange(FIRST_SECOND, max(video.duration - 2 * SECONDS_APART, 2 * FIRST_SECOND), step):
            around = [_thumbnail(video, time + shift, CELLS) for shift in (-BLUR_SECONDS, 0, BLUR_SECONDS)]
            ranges.append([np.min(around, axis=0), np.max(around, axis=0)])
    return np.array(ranges, np.uint8)


def _thumbnail(video: Video, time: float, cells: int) -> Pixels:
    frame = Image.fromarray(video.frame_at(min(float(time), video.duration)))
    small = frame.resize((cells, cells), Image.Resampling.BILINEAR, reducing_gap=4).convert("YCbCr")
    return (np.asarray(small) // np.array([1, 2, 2], np.uint8)).ravel()  # codecs blur colour more than brightness
