"""Stretches of frames as video, for a model that reads two frames for the tokens of one picture."""

import base64
import dataclasses
import io
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import av

from vsrl.records import Frame, Observation
from vsrl.video.reader import Pixels

LEAST_FRAMES = 4  # of a video that Qwen's models were trained on
ROUNDING_SECONDS = 0.21  # times have a tenth of a second, so two even steps may differ by two tenths


class Pair(NamedTuple):
    first: Pixels
    second: Pixels
    seconds: float  # halfway between the two, to a tenth


def shown_parts(observation: Observation, pixels: Sequence[Pixels], as_video: bool) -> list[str | Pixels | Pair]:
    """As `Observation.parts`, with pixels. As video, each stretch is its pairs, and an odd last frame is doubled."""
    frames = observation.frames
    parts: list[str | Pixels | Pair] = []
    start = 0
    while start < len(frames):
        end = _end_of_stretch(frames, pixels, start) if as_video else start
        if end - start < LEAST_FRAMES:
            label, _ = Observation(frames=(frames[start],)).parts()
            parts += [str(label), pixels[start], "\n"]
            start += 1
            continue
        for first in range(start, end, 2):
            second = min(first + 1, end - 1)
            middle = ((frames[first].time or 0) + (frames[second].time or 0)) / 2
            parts.append(Pair(pixels[first], pixels[second], round(middle, 1)))
        parts.append("\n")
        start = end
    return [*parts, observation.words] if observation.words else parts[:-1]


def _end_of_stretch(frames: Sequence[Frame], pixels: Sequence[Pixels], start: int) -> int:
    """Its frames differ only in their times, which go forwards in even steps. A marked frame is in none."""
    first = frames[start]
    if first.time is None or first.drawings:
        return start + 1
    times = [first.time]
    for end in range(start + 1, len(frames)):
        time = frames[end].time
        is_alike = dataclasses.replace(frames[end], time=first.time) == first
        if time is None or time < times[-1] or not is_alike or pixels[end].shape != pixels[start].shape:
            return end
        if len(times) > 1 and abs((time - times[-1]) - (times[1] - times[0])) > ROUNDING_SECONDS:
            return end
        times.append(time)
    return len(frames)


def video_url(pair: Pair) -> str:
    """A lossless AVI of the two frames, whose frame rate puts the pair's time halfway between them.

    That is the only way to tell vLLM the time: it numbers a file's frames from 0, and divides by the rate.
    """
    hundredths = max(round(pair.seconds * 100), 1)
    file = io.BytesIO()
    with av.open(file, "w", "avi", container_options={"reserve_index_space": "1"}) as container:
        stream = container.add_stream("png", Fraction(50, hundredths), {"compression_level": "1", "pred": "paeth"})
        stream.height, stream.width = pair.first.shape[:2]
        stream.pix_fmt = "rgb24"
        stream.thread_count = 1
        for pixels in (pair.first, pair.second):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode(None))
    return f"data:video/x-msvideo;base64,{base64.b64encode(file.getvalue()).decode()}"
