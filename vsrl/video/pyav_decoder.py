"""Finding the frame on screen at a time, with as little decoding as possible."""

import heapq
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
import numpy.typing as npt
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from vsrl.support import VideoError
from vsrl.support.machine import usable_cores
from vsrl.video.hdr import HLG, PQ, tone_mapped
from vsrl.video.probe import Layout, packets
from vsrl.video.retiming import open_container

ROUNDING_SECONDS = 0.0005  # Matroska rounds stamps to the millisecond
LOOKAHEAD_PACKETS = 8
MAX_READ_ON_SECONDS = 30  # an index may be partial, so past this a seek is the safer bet


class Stamped(NamedTuple):
    stamp: int
    frame: av.VideoFrame


@dataclass
class Goal:
    """The stamp being looked for. Shared with the running generator, which must not hold its decoder in a cycle."""

    stamp: int = 0


class PyAVDecoder:
    _shown: Stamped | None
    _next: Stamped | None

    def __init__(self, path: Path, layout: Layout) -> None:
        self._path, self._layout = path, layout
        self._goal = Goal()
        self._reformatter = VideoReformatter()
        self._open()

    def frame_at(self, seconds: float) -> npt.NDArray[np.uint8]:
        layout = self._layout
        goal = self._goal.stamp = layout.first_stamp + math.floor((seconds + ROUNDING_SECONDS) / layout.time_base)
        if not self._reading_on_is_cheaper(goal):
            self._seek(goal)
        while self._next is not None and self._next.stamp <= goal:
            self._shown = self._next
            self._next = next(self._frames, None)
        if self._shown is None or self._shown.frame.is_corrupt:
            raise VideoError(f"{self._path}: the frame at {seconds:g} s is damaged")
        return self._upright(self._shown.frame)

    def __del__(self) -> None:
        self._close()

    def _close(self) -> None:
        """A container is part of a cycle, so its file would stay open until the next collection."""
        self._frames: Iterator[Stamped] = iter(())
        if hasattr(self, "_container"):
            self._container.close()

    def _open(self) -> None:
        self._close()
        self._container: InputContainer = open_container(self._layout.file)
        stream = self._container.streams[self._layout.stream]
        assert isinstance(stream, av.VideoStream)
        self._stream = stream
        # Frame threads delay the output, which would spoil the count that restores the stamps.
        stream.codec_context.thread_type = "SLICE" if self._layout.stamps_in_decode_order else "AUTO"
        stream.codec_context.thread_count = min(usable_cores(), 4)
        self._shown = self._next = None

    def _reading_on_is_cheaper(self, goal: int) -> bool:
        if self._shown is None or goal < self._shown.stamp:
            return False
        if self._next is None or goal < self._next.stamp:
            return True
        seconds_ahead = (goal - self._next.stamp) * self._layout.time_base
        index = self._stream.index_entries
        key_frame = index.search_timestamp(goal)
        if key_frame < 0:
            return seconds_ahead < 1
        return seconds_ahead < MAX_READ_ON_SECONDS and index[key_frame].timestamp <= self._next.stamp

    def _seek(self, goal: int) -> None:
        """Go to a key frame at or before the goal. Seeks land late in MPEG-TS and open GOPs, so check and back up."""
        margin = 0
        while True:
            start = goal - int(margin / self._layout.time_base)
            from_the_top = start < self._layout.first_stamp
            if from_the_top:
                self._open()
            else:
                self._container.seek(start, stream=self._stream)
            self._frames = _decode(self._container, self._stream, self._layout, self._goal)
            self._shown = None
            self._next = next(self._frames, None)
            if from_the_top or (self._next is not None and self._next.stamp <= goal):
                return
            margin = margin * 2 or 1

    def _upright(self, frame: av.VideoFrame) -> npt.NDArray[np.uint8]:
        layout = self._layout
        width = round(frame.width * layout.pixel_aspect)  # its own, since the size may change along a file
        pixels: Any
        if frame.color_trc in (PQ, HLG):
            signal = self._reformatter.reformat(frame, width, frame.height, "rgb48le", threads=1).to_ndarray()
            pixels = tone_mapped(signal.astype(np.uint16, copy=False), frame.color_trc)
        else:
            pixels = self._reformatter.reformat(frame, width, frame.height, "rgb24", threads=1).to_ndarray()
        if layout.transpose:
            pixels = pixels.transpose(1, 0, 2)
        return np.array(pixels[:: -1 if layout.flip_y else 1, :: -1 if layout.flip_x else 1], np.uint8, order="C")


def _decode(container: InputContainer, stream: av.VideoStream, layout: Layout, goal: Goal) -> Iterator[Stamped]:
    """Frames in display order, from the next key frame on."""
    codec = stream.codec_context
    # Only in H.264 is it certain that no other frame needs one that is marked as no reference.
    may_skip = codec.name == "h264" and not layout.stamps_in_decode_order
    waiting: list[int] = []
    for packet, superseded in _mark_superseded(packets(container, stream), goal):
        codec.skip_frame = "NONREF" if may_skip and superseded else "DEFAULT"
        if layout.stamps_in_decode_order and packet is not None and packet.pts is not None:
            heapq.heappush(waiting, packet.pts)
            if len(waiting) > codec.reorder_depth + 1:  # the decoder dropped a frame
                heapq.heappop(waiting)
        for frame in stream.decode(packet):
            stamp = heapq.heappop(waiting) if waiting else frame.pts
            if stamp is not None:
                yield Stamped(stamp, frame)


def _mark_superseded(source: Iterator[av.Packet], goal: Goal) -> Iterator[tuple[av.Packet | None, bool]]:
    """Each packet, and whether a later frame replaces it by the goal. The last is None, to drain the decoder."""
    window: deque[av.Packet] = deque()
    latest = -math.inf
    for packet in source:
        if window or packet.is_keyframe:
            window.append(packet)
        if packet.pts is not None and packet.pts <= goal.stamp:
            latest = max(latest, packet.pts)
        if len(window) > LOOKAHEAD_PACKETS:
            oldest = window.popleft()
            yield oldest, oldest.pts is not None and oldest.pts < latest
    yield from ((packet, False) for packet in [*window, None])
