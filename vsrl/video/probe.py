"""What a file really holds. Headers are often wrong, so this reads the first and the last packets."""

import itertools
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from vsrl.records.paths import split_rate
from vsrl.support import VideoError
from vsrl.video.images import images_of
from vsrl.video.retiming import HEAD_PACKETS, open_container, steadily_timed

FFMPEG_TICKS_PER_SECOND = 1_000_000


@dataclass(frozen=True)
class Layout:
    file: Path  # to read, which may be a copy with a steady clock
    stream: int
    time_base: Fraction
    first_stamp: int
    duration: float
    stamps_in_decode_order: bool  # true of AVI files with B-frames, and of files copied from them
    pixel_aspect: Fraction
    width: int  # of the first frame, with square pixels, before turning upright
    height: int
    transpose: bool
    flip_x: bool
    flip_y: bool


def packets(container: InputContainer, *streams: av.stream.Stream) -> Iterator[av.Packet]:
    """Packets that hold data, each with a presentation stamp if it has any stamp."""
    for packet in container.demux(*streams):
        if packet.size:
            if packet.pts is None:
                packet.pts = packet.dts
            yield packet


def probe(path: Path) -> Layout:
    if not path.is_file():
        raise VideoError(f"{path}: no such video file")
    if path.stat().st_size == 0:
        raise VideoError(f"{path}: the file is empty")
    try:
        with open_container(path) as container:
            if (file := steadily_timed(path, container)) == path:
                return _measure(path, path, container)
        with open_container(file) as container:
            return _measure(path, file, container)
    except av.FFmpegError as error:
        raise VideoError(f"{path}: not a readable video, or cut off ({error.strerror})") from error


def frame_times(path: Path) -> list[float]:
    """When each frame comes on screen. It reads the whole file, but decodes nothing."""
    images, fps = split_rate(str(path))
    if fps:
        return [index / fps for index in range(len(images_of(images)))]
    layout = probe(path)
    try:
        with open_container(layout.file) as container:
            read = packets(container, container.streams[layout.stream])
            stamps = sorted(each.pts for each in read if each.pts is not None and not each.is_discard)
    except av.FFmpegError as error:
        raise VideoError(f"{path}: cannot be read to its end ({error.strerror})") from error
    return [float((stamp - layout.first_stamp) * layout.time_base) for stamp in stamps if stamp >= layout.first_stamp]


def _measure(path: Path, file: Path, container: InputContainer) -> Layout:
    streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    if not streams:
        raise VideoError(f"{path}: the file has no video stream")
    stream = max(streams, key=lambda stream: stream.width * stream.height if stream.codec_context else 0)
    if not stream.codec_context:
        raise VideoError(f"{path}: there is no decoder for its video codec")
    assert stream.time_base
    stream.codec_context.thread_count = 1

    source = packets(container, stream)
    head = list(itertools.islice(itertools.dropwhile(lambda packet: not packet.is_keyframe, source), HEAD_PACKETS))
    stamps = [packet.pts for packet in head if packet.pts is not None]
    if head and not stamps:
        raise VideoError(f"{path}: a raw stream with no timestamps; copy it into an MP4 or MKV file")
    decoded = (frame for packet in itertools.chain(head, source, [None]) for frame in stream.decode(packet))
    first = next(decoded, None)
    if first is None or first.pts is None:
        raise VideoError(f"{path}: no frame can be decoded; the file may be cut off")
    in_decode_order = bool(stream.codec_context.has_b_frames) and stamps == sorted(stamps)
    a, b, c, d = _display_matrix(first)
    transpose = abs(b) > abs(a)
    end = _end_stamp(path, container, stream, first.pts)
    return Layout(
        file=file.absolute(),
        stream=stream.index,
        time_base=stream.time_base,
        first_stamp=first.pts,
        duration=float((end - first.pts) * stream.time_base),
        stamps_in_decode_order=in_decode_order,
        pixel_aspect=stream.sample_aspect_ratio or Fraction(1),
        width=round(first.width * (stream.sample_aspect_ratio or 1)),
        height=first.height,
        transpose=transpose,
        flip_x=(c if transpose else a) < 0,
        flip_y=(b if transpose else d) < 0,
    )


def _display_matrix(frame: av.VideoFrame) -> tuple[int, int, int, int]:
    """The a, b, c, d that show a stored (x, y) at (ax + cy, bx + dy)."""
    side_data = frame.side_data.get("DISPLAYMATRIX")
    if side_data is None:
        return 1, 0, 0, 1
    a, b, _, c, d, *_ = struct.unpack("9i", bytes(side_data))
    return a, b, c, d


def _end_stamp(path: Path, container: InputContainer, stream: av.VideoStream, first_stamp: int) -> int:
    """When the last frame leaves the screen."""
    assert stream.time_base
    if container.format.name != "nut" and _shorter_than_its_header_says(path, container, stream):
        raise VideoError(f"{path}: the file is cut off")
    promised = (container.duration or 0) / FFMPEG_TICKS_PER_SECOND
    usual_length = round(1 / (stream.guessed_rate or Fraction(25)) / stream.time_base)
    end, file_end, margin, saw_key_frame = first_stamp, 0.0, 0, False
    while not saw_key_frame:  # a seek may land after the packet that is shown last, but that follows a key frame
        start = max(promised - margin, 0)
        container.seek(first_stamp + int(start / stream.time_base), stream=stream)
        for packet in packets(container):
            if packet.pts is None or packet.is_discard:
                continue
            if packet.stream_index == stream.index:
                end = max(end, packet.pts + (packet.duration or usual_length))
                saw_key_frame |= packet.is_keyframe
            file_end = max(file_end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if start == 0:
            break
        margin = margin * 4 or 1
    # Matroska keeps its index at the end, so only the promised duration can show that the end is missing.
    if end == first_stamp or ("matroska" in container.format.name and file_end < promised - 1):
        raise VideoError(f"{path}: the file is cut off at {file_end:.1f} of {promised:.1f} s")
    return end


def _shorter_than_its_header_says(path: Path, container: InputContainer, stream: av.VideoStream) -> bool:
    size = path.stat().st_size
    if container.format.name == "avi":
        with path.open("rb") as file:
            riff_size = int.from_bytes(file.read(8)[4:], "little")
        return size < riff_size < 0xFFFFFFFF  # the maximum marks a file that was written as a stream
    index = stream.index_entries
    return len(index) > 0 and index[len(index) - 1].pos + index[len(index) - 1].size > size
