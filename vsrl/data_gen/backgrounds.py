"""What instances are planted over: excerpts of the user's footage, or drawn scenes."""

import hashlib
import logging
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw

from vsrl.errors import InputError, VideoError
from vsrl.video import Clip, render
from vsrl.video.folder import find_videos

HELD_OUT_SHARES = {"test": 0.25, "validation": 0.1}

Background = Callable[[float], Image.Image]  # a new picture for a time

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """A stretch of one of the user's videos."""

    name: str
    clip: Clip

    def excerpt(self, start: int, size: int) -> Background:
        """Footage that is too short starts again."""
        seconds = math.floor(self.clip.duration) or self.clip.duration
        return lambda time: Image.fromarray(render(self.clip.frame((start + time) % seconds, size)))


def split_footage(folder: Path, splits: list[str], rng: random.Random, output: Path) -> dict[str, list[Source]]:
    """Give each split its own videos or, if there are too few, its own stretch of each."""
    sources = _find_sources(folder, output)
    rng.shuffle(sources)
    if len(sources) < len(splits):
        log.warning(f"{folder} has fewer videos than there are splits, so each split gets its own stretch of time")
        return {split: [_part(each, index, len(splits)) for each in sources] for index, split in enumerate(splits)}
    shares, total = {}, len(sources)
    for split in splits[1:]:
        count = max(1, round(total * HELD_OUT_SHARES[split]))
        shares[split], sources = sources[:count], sources[count:]
    return {splits[0]: sources, **shares}


def _part(source: Source, index: int, parts: int) -> Source:
    length = source.clip.duration / parts
    return Source(source.name, Clip(source.clip.path, index * length, (index + 1) * length))


def _find_sources(folder: Path, output: Path) -> list[Source]:
    sources: dict[bytes, Source] = {}
    for path in find_videos(folder):
        if path.resolve().is_relative_to(output.resolve() / "videos"):
            continue
        try:
            source = Source(path.relative_to(folder).as_posix() if path != folder else path.name, Clip(str(path)))
        except VideoError as error:
            log.warning(f"Left out {error}")
            continue
        if (first := sources.setdefault(_fingerprint(path), source)) is not source:
            log.warning(f"Left out {path}: a copy of {first.name}")
    if not sources:
        raise InputError(f"{folder}: holds no readable video")
    return list(sources.values())


def _fingerprint(path: Path) -> bytes:
    """Equal for copies, which must not land in different splits."""
    with path.open("rb") as file:
        return hashlib.sha256(b"%d" % path.stat().st_size + file.read(2**20)).digest()


def drawn_scene(rng: random.Random, size: int, duration: float) -> Background:
    """A slow pan along a skyline, in colours too dull to be taken for a ball's."""

    def dull(lightness: int) -> str:
        return f"hsl({rng.randrange(360)}, {rng.randrange(5, 25)}%, {lightness + rng.randrange(-12, 12)}%)"

    width, height = size * 2, size * 3 // 4
    horizon = round(height * rng.uniform(0.55, 0.8))
    panorama = Image.new("RGB", (width, height), dull(72))
    draw = ImageDraw.Draw(panorama)
    draw.rectangle((0, horizon, width, height), dull(38))
    for _ in range(14):
        left, top = rng.uniform(0, width), horizon * rng.uniform(0.2, 0.9)
        draw.rectangle((left, top, left + size * rng.uniform(0.06, 0.22), horizon), dull(48))
    return lambda time: panorama.crop((left := round(size * time / duration), 0, left + size, height))
