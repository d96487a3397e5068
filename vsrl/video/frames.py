"""Turning frame references into pixels, each once."""

import hashlib
import math
import os
import threading
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
from cachetools import LRUCache, cached
from PIL import Image

from vsrl.records import Backend, Box, Frame
from vsrl.records.paths import split_rate
from vsrl.support import OutsideVideo, VideoError
from vsrl.support.cache import name_of, open_store, remember
from vsrl.support.machine import usable_cores
from vsrl.video.drawing import draw
from vsrl.video.images import ImageSequence, open_image
from vsrl.video.probe import Margins, probe
from vsrl.video.reader import Pixels, Video

MAX_OPEN_VIDEOS = 16
PIXEL_CACHE_BYTES = 64 * 2**20
SAMPLES, SAMPLE_BYTES = 16, 2**16

FileVersion = tuple[int, int, int]

# A batch's overviews may be far more than the cache holds. No frame is decoded again while anything keeps its pixels.
_in_use: WeakValueDictionary[tuple[Frame, FileVersion], Pixels] = WeakValueDictionary()


class Clip:
    """A window of a video, with time counted from the window's start."""

    def __init__(self, path: str, start: float = 0.0, end: float | None = None, backend: Backend = "pyav") -> None:
        self.path, self.start, self.backend = path, start, backend
        whole = _open(path, backend).duration
        if start >= whole:
            raise VideoError(f"{path}: the window starts at {start:g} s, but the video ends at {whole:g} s")
        # Rounded down to what a prompt shows, so that every time the policy is told is valid.
        self.duration = math.floor(round((min(whole, end or whole) - start) * 100, 6)) / 100

    def frame_at(self, seconds: float) -> Pixels:
        if not 0 <= seconds <= self.duration + 0.01:
            raise OutsideVideo(f"{self.path}: no frame at {seconds} s; the clip runs from 0 to {self.duration:g} s")
        return _open(self.path, self.backend).frame_at(self.start + seconds)

    def frame(self, time: float, size: int, region: Box | None = None) -> Frame:
        return Frame(self.path, round(float(time), 2), size, region, self.start, backend=self.backend)


def render(frame: Frame) -> Pixels:
    """The frame's pixels. The array is shared, so it is read-only."""
    key = frame, frame_version(frame)
    if (pixels := _in_use.get(key)) is None:
        pixels = _in_use[key] = _render(*key)
    return pixels


def render_all(frames: Iterable[Frame]) -> dict[Frame, Pixels | VideoError]:
    """Read each video forwards, and different videos side by side. A bad frame spoils no other."""
    by_video: defaultdict[str, list[Frame]] = defaultdict(list)
    for frame in sorted(set(frames), key=lambda frame: frame.offset + (frame.time or 0)):
        by_video[frame.path].append(frame)
    rendered: dict[Frame, Pixels | VideoError] = {}

    def read(wanted: list[Frame]) -> None:
        for frame in wanted:
            try:
                rendered[frame] = render(frame)
            except VideoError as error:
                rendered[frame] = error

    with ThreadPoolExecutor(min(usable_cores(), 8)) as pool:
        list(pool.map(read, by_video.values()))
    return rendered


def longer_side(path: str) -> int:
    """Of a video's frames, in pixels."""
    return _longer_side(path, _status(split_rate(path)[0]))


def margins_of(path: str) -> Margins:
    """Images have none, and nor has a file that cannot be read."""
    if split_rate(path)[1] is not None:
        return Margins()
    try:
        return Margins(*remember(("margins", path, file_version(path)), lambda: probe(Path(path)).margins))
    except VideoError:
        return Margins()


def file_version(path: str) -> FileVersion:
    """Changes when the file does, or any image of a sequence, so that no cache serves what it held before."""
    if images := _images(path):
        return len(images.files), hash(tuple(map(_status, images.files))), 0
    return _status(Path(path))


def frame_version(frame: Frame) -> FileVersion:
    """Of the one file that the frame comes from, however many a sequence has."""
    images = _images(frame.path)
    return _status(images.file_at(frame.offset + (frame.time or 0)) if images else Path(frame.path))


def file_digest(path: str) -> str | None:
    """The same for copies, and None if it cannot be read. A large file is sampled, but every image is read whole."""
    file = Path(path)
    try:
        if images := _images(path):
            store, name = open_store("results"), name_of(("images", path, file_version(path)))
            if (known := store.get(name)) is None:
                store.set(name, known := images.digest())
            return known
        size = file.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        with file.open("rb") as opened:
            for part in range(SAMPLES):
                opened.seek(size * part // SAMPLES)
                digest.update(opened.read(min(SAMPLE_BYTES, size // SAMPLES + 1)))
    except (OSError, VideoError):
        return None
    return digest.hexdigest()


def _status(file: Path) -> FileVersion:
    try:
        status = file.stat()
    except OSError as error:
        raise VideoError(f"{file}: {error.strerror}") from error
    return status.st_ino, status.st_size, status.st_mtime_ns


def _open(path: str, backend: Backend) -> Video:
    return _open_video(path, backend, _status(split_rate(path)[0]))


def _images(path: str) -> ImageSequence | None:
    source, fps = split_rate(path)
    return None if fps is None else _list_images(source.absolute(), fps, _status(source))


_lock = threading.Lock()
if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@cached(LRUCache(MAX_OPEN_VIDEOS), lock=_lock)
def _open_video(path: str, backend: Backend, version: FileVersion) -> Video:
    return Video(path, backend)


@cached(LRUCache(MAX_OPEN_VIDEOS), lock=_lock)
def _list_images(source: Path, fps: float, version: FileVersion) -> ImageSequence:
    return ImageSequence(source, fps)


@cached(LRUCache(4096), lock=_lock)
def _longer_side(path: str, version: FileVersion) -> int:
    return int(max(_open(path, "pyav").frame_at(0).shape))


@cached(LRUCache(PIXEL_CACHE_BYTES, getsizeof=lambda pixels: pixels.nbytes), lock=_lock)
def _render(frame: Frame, version: FileVersion) -> Pixels:
    if frame.time is None:
        image = open_image(frame.path)
    else:
        image = Image.fromarray(_open(frame.path, frame.backend).frame_at(frame.offset + frame.time))
    x0, y0, x1, y1 = frame.region or (0, 0, 1, 1)
    box = (x0 * image.width, y0 * image.height, x1 * image.width, y1 * image.height)
    width, height = box[2] - box[0], box[3] - box[1]
    scale = frame.size / max(width, height)
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    if frame.blank:
        return np.asarray(Image.new("RGB", size))
    image = image.resize(size, Image.Resampling.BICUBIC, box, reducing_gap=2)
    for drawing in frame.drawings:
        draw(image, drawing)
    return np.asarray(image)
