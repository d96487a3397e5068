"""What a video looks like, in small forms that outlast a new container, codec or size.

They say which videos are worth comparing, and prove nothing. Each is a function of the file's content, and is cached.
"""

import itertools
import random
import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import scipy  # which imports each of its slow parts at first use
from PIL import Image

from vsrl.support import VideoError
from vsrl.support.cache import name_of, open_store, remember
from vsrl.support.machine import usable_cores
from vsrl.support.progress import progress
from vsrl.support.threads import side_by_side
from vsrl.video.frames import file_digest, file_version
from vsrl.video.reader import Pixels, Video

SECONDS_APART = 0.075  # at most, in two copies' lengths. It is less than one frame at 10 a second
LEVELS_APART = 10  # at most, of 255, in one channel of one cell
OUTLINE_AT, OUTLINE_CELLS = (0.19, 0.47, 0.73), 3  # shares of the length that are seldom on a cut
STRIP_STEP, STRIP_CELLS = 0.2, 12

Points = npt.NDArray[np.float64]


class Outline(NamedTuple):
    """Cheap, and too coarse to show anything. Copies have nearly the same one, but so may other videos."""

    path: str
    digest: str
    seconds: float
    colours: str  # in hex, of each cell at each of a few times

    @property
    def points(self) -> Points:
        """One for each time. Those of two copies are within 1 of each other on every axis."""
        colours = np.frombuffer(bytes.fromhex(self.colours), np.uint8).reshape(len(OUTLINE_AT), -1)
        return np.insert(colours / LEVELS_APART, 0, self.seconds / SECONDS_APART, axis=1)


def digest_of(path: str) -> str | None:
    try:
        return remember(("digest", path, file_version(path)), lambda: file_digest(path))
    except VideoError:
        return None


def outlines_of(paths: Iterable[str]) -> list[Outline]:
    """One for each file that can be read, and none for another with the same bytes."""
    firsts: dict[str, str] = {}
    for path in dict.fromkeys(paths):
        if digest := digest_of(path):
            firsts.setdefault(digest, path)

    def outline(digest: str) -> Outline | None:
        try:
            return Outline(firsts[digest], digest, *remember(("colours", digest), lambda: _colours(firsts[digest])))
        except VideoError:
            return None

    return list(filter(None, side_by_side(outline, list(firsts), min(usable_cores(), 8))))


def alike(outlines: Sequence[Outline], others: Sequence[Outline]) -> list[Outline]:
    """Those of `outlines` that look like another file among `others`, at all their times but one."""
    if not (outlines and others):
        return []
    ours, theirs = (np.array([each.points for each in side]) for side in (outlines, others))
    digests = {each.digest for each in others}
    is_among_them = np.array([each.digest in digests for each in outlines])
    times_unlike = np.zeros(len(outlines), int)
    for time in range(len(OUTLINE_AT)):
        distances, _ = scipy.spatial.KDTree(theirs[:, time]).query(
            ours[:, time], k=2, p=np.inf, distance_upper_bound=1.001
        )
        times_unlike += np.isinf(np.where(is_among_them, distances[:, 1], distances[:, 0]))
    return list(itertools.compress(outlines, times_unlike <= 1))


def strip_of(video: Outline) -> Pixels:
    """Small thumbnails, close enough in time to find any moment: [times, cells * channels]."""
    store, name = open_store("features"), name_of(("thumbnails", video.digest))
    if (packed := store.get(name, retry=True)) is None:
        store.set(name, packed := zlib.compress(_strip(video.path).tobytes(), 1), retry=True)
    return np.frombuffer(zlib.decompress(packed), np.uint8).reshape(-1, STRIP_CELLS**2 * 3)


def read_through(videos: Sequence[Outline]) -> None:
    """Caches their strips. Each process has its own order, so the ranks of a job share the work."""
    with progress("Looking for shared footage", len(videos), "video") as bar:

        def read(video: Outline) -> None:
            strip_of(video)
            bar.update()

        side_by_side(read, random.Random().sample(videos, len(videos)), min(usable_cores(), 8))


def thumbnails(path: str, cells: int) -> Pixels:
    """At the times of the outline."""
    with Video(path) as video:
        return np.stack([shrunk(video.frame_at(video.duration * share), cells, cells) for share in OUTLINE_AT])


def shrunk(frame: Pixels, width: int, height: int) -> Pixels:
    small = Image.fromarray(frame).resize((width, height), Image.Resampling.BILINEAR, reducing_gap=4).convert("YCbCr")
    return np.asarray(small) >> np.array([0, 1, 1], np.uint8)  # codecs blur colour more than brightness


def _colours(path: str) -> tuple[float, str]:
    return round(Video(path).duration, 3), thumbnails(path, OUTLINE_CELLS).tobytes().hex()


def _strip(path: str) -> Pixels:
    """A damaged frame takes the thumbnail before it, so that it does not hide the rest of the video."""
    strip = [np.zeros((STRIP_CELLS, STRIP_CELLS, 3), np.uint8)]
    with Video(path) as video:
        for time in np.arange(0, video.duration, STRIP_STEP):
            try:
                strip.append(shrunk(video.frame_at(float(time)), STRIP_CELLS, STRIP_CELLS))
            except VideoError:
                strip.append(strip[-1])
    return np.array(strip[1:], np.uint8)
