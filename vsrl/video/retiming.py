"""Gives a file whose timestamps are missing, or start again, the steady clock on which ffmpeg plays it.

No seek can find a frame in such a file, so its packets are copied once, without decoding, to a file in the cache.
"""

import hashlib
import itertools
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer

from vsrl.support import VideoError, replacing
from vsrl.support.machine import cache_folder

HEAD_PACKETS = 32
# Beyond these, ffmpeg takes the clock to have jumped.
LONGEST_GAP_SECONDS = 10
LONGEST_OVERLAP_SECONDS = Fraction(1, 10)
GUESSED_WITHIN_SECONDS = Fraction(1, 2)  # where most stamps are missing, the demuxer's guesses stray so far
SPARSELY_STAMPED = {"mpeg", "h264", "hevc", "vvc", "vc1"}  # program streams, and raw ones
TICK = Fraction(1, 90_000)


def open_container(path: Path) -> InputContainer:
    # The prefix and the list keep a file's name, or a playlist in it, from reaching the network.
    return av.open(f"file:{path.absolute()}", options={"protocol_whitelist": "file"}, metadata_errors="replace")


def steadily_timed(path: Path, container: InputContainer) -> Path:
    """The file itself, or its copy. An MPEG-TS file has to be read through to know, which is remembered."""
    if container.format.name not in {*SPARSELY_STAMPED, "mpegts", "asf"} or not container.streams.video:
        return path
    status = path.stat()
    name = hashlib.sha256(
        ascii((path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns)).encode()
    ).hexdigest()
    copy = cache_folder() / "retimed" / f"{name[:32]}.nut"
    note = copy.with_suffix(".size")  # of the copy, or 0 if none is needed. A copy that was cut short is made again

    def size() -> bytes:
        return b"%d" % (copy.stat().st_size if copy.exists() else 0)

    if not (note.exists() and note.read_bytes() == size()):
        lacks_stamps, has_jump = _faults(path)
        if lacks_stamps or has_jump:
            with replacing(copy) as staged:
                _copy(path, staged, lacks_stamps)
        with replacing(note) as staged:
            staged.write_bytes(size())
    return copy if copy.exists() else path


def _faults(path: Path) -> tuple[bool, bool]:
    with open_container(path) as container:
        kind = container.format.name
        if kind in SPARSELY_STAMPED or (kind == "asf" and container.streams.video[0].codec_context.has_b_frames):
            return True, False  # ASF stores one stamp a packet, and what is guessed from it differs after a seek
        timed = _on_one_clock(container, [container.streams.video[0]])
        faults = {
            (packet.pts is None, bool(shift))
            for packet, _, shift in itertools.islice(timed, HEAD_PACKETS if kind == "asf" else None)
        }
        return any(lacks for lacks, _ in faults), any(jumps for _, jumps in faults)


def _on_one_clock(
    container: InputContainer, streams: list[av.stream.Stream], lacks_stamps: bool = False
) -> Iterator[tuple[av.Packet, Fraction, Fraction]]:
    """Each packet, its time of decoding, and how far the jumps so far have shifted it."""
    shift = Fraction(0)
    due: dict[int, Fraction] = {}
    for packet in container.demux(*streams):
        if not packet.size:
            continue
        expected = due.get(packet.stream_index)
        time = expected or Fraction(0) if packet.dts is None else packet.dts * packet.time_base + shift
        if lacks_stamps and expected is not None and abs(time - expected) < GUESSED_WITHIN_SECONDS:
            time = expected
        if expected is not None and not -LONGEST_OVERLAP_SECONDS <= time - expected <= LONGEST_GAP_SECONDS:
            shift += expected - time
            time = expected
        rate = getattr(packet.stream, "guessed_rate", None) or 25
        due[packet.stream_index] = time + ((packet.duration or 0) * packet.time_base or Fraction(1) / rate)
        yield packet, time, shift


def _copy(path: Path, copy: Path, lacks_stamps: bool) -> None:
    """Frames with no stamps of their own get them in the order of decoding, which the decoder puts right."""
    with open_container(path) as container, av.open(str(copy), "w", format="nut") as output:
        video = max(container.streams.video, key=lambda stream: stream.width * stream.height)
        if not video.codec_context or video.codec_context.codec.canonical_name not in output.supported_codecs:
            raise VideoError(f"{path}: has no steady clock, and its codec cannot be given one; convert it to MP4")
        sound = [stream for stream in container.streams.audio[:1] if stream.codec_context and stream.sample_rate]
        sound = [stream for stream in sound if stream.codec_context.codec.canonical_name in output.supported_codecs]
        copies = {stream.index: output.add_stream_from_template(stream, opaque=True) for stream in (video, *sound)}
        last: dict[int, int] = {}
        first_time = None
        for packet, time, _ in _on_one_clock(container, [video, *sound], lacks_stamps):
            index = packet.stream_index
            has_delay = not lacks_stamps and packet.pts is not None and packet.dts is not None
            delay = max((packet.pts or 0) - (packet.dts or 0), 0) * packet.time_base if has_delay else 0
            first_time = time - LONGEST_GAP_SECONDS if first_time is None else first_time  # no stamp may be negative
            last[index] = max(round((time - first_time) / TICK), last.get(index, -1) + 1)
            packet.duration = round((packet.duration or 0) * packet.time_base / TICK)
            packet.stream = copies[index]
            packet.time_base = TICK
            packet.dts = last[index]
            packet.pts = last[index] + round(delay / TICK)
            output.mux(packet)
