"""What instances are planted over: excerpts of the user's footage, or drawn scenes."""

import functools
import logging
import math
import random
from collections.abc import Callable

from PIL import Image, ImageDraw

from vsrl.data_gen.sources import SourceVideo
from vsrl.video import render

HELD_OUT_SHARES = {"test": 0.25, "validation": 0.1}
LOOP_BYTES = 2**28  # of footage that starts again, which is then decoded once

Background = Callable[[float], Image.Image]  # a new picture for a time

log = logging.getLogger(__name__)


def excerpt(source: SourceVideo, start: int, size: int, rng: random.Random | None = None) -> Background:
    """Footage that is too short starts again. With `rng`, its colours are swapped and it may be mirrored."""
    seconds = math.floor(source.clip.duration) or source.clip.duration
    channels, step = (rng.sample(range(3), 3), rng.choice((1, -1))) if rng else ([0, 1, 2], 1)

    @functools.lru_cache(LOOP_BYTES // (3 * size**2))
    def picture(time: float) -> Image.Image:
        return Image.fromarray(render(source.clip.frame(time, size))[:, ::step, channels])

    return lambda time: picture((start + time) % seconds).copy()


def split_backgrounds(
    sources: list[SourceVideo], splits: list[str], rng: random.Random
) -> dict[str, list[SourceVideo]]:
    """By number and not by length, since a short video is as good a background as a long one."""
    rng.shuffle(sources)
    if len(sources) < len(splits):
        log.warning("There are fewer videos than splits, so each split gets its own stretch of time")
        return {split: [_part(each, index, len(splits)) for each in sources] for index, split in enumerate(splits)}
    shares = {}
    total = len(sources)
    for split in splits[1:]:
        count = max(1, round(total * HELD_OUT_SHARES[split]))
        shares[split] = sources[:count]
        sources = sources[count:]
    return {splits[0]: sources, **shares}


def _part(source: SourceVideo, index: int, parts: int) -> SourceVideo:
    length = source.clip.duration / parts
    return source.between(index * length, (index + 1) * length)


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
