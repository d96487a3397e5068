import bisect
import multiprocessing
import pickle
import random
import struct
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FOOTAGE, needs_footage, number_on, numbered, write_video

from vsrl import InputError, Video, VideoError

KINDS = {
    "h264.mp4": {},
    "h264.mkv": {},
    "h264.ts": {},
    "h264.flv": {},
    "h264.avi": {},
    "open_gop.mp4": {"options": {"x264-params": "open-gop=1:bframes=5:b-adapt=0"}},
    "fragmented.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "hevc.mp4": {"codec": "libx265", "options": {"x265-params": "log-level=none"}},
    "hevc.ts": {"codec": "libx265", "options": {"x265-params": "log-level=none"}},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"deadline": "realtime"}},
    "av1.mp4": {"codec": "libsvtav1", "options": {"preset": "12"}},
    "mpeg4.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "mpeg2.ts": {"codec": "mpeg2video", "options": {"bf": "2"}, "rate": 25},
}


@pytest.mark.parametrize("name", KINDS)
def test_shuffled_reads_give_the_frame_on_screen(tmp_path, name):
    with ThreadPoolExecutor(1) as apart:  # as root, the AV1 encoder gives its caller's thread real-time priority
        video = Video(apart.submit(write_video, tmp_path / name, **KINDS[name]).result())
    rate = KINDS[name].get("rate", 10)
    count = 16 * rate
    assert video.duration == pytest.approx(16, abs=0.001)
    wanted = [count - 1, 0, *random.Random(0).sample(range(count), 60), *range(20, 60), count - 1]
    assert [number_on(video.frame_at((number + 0.3) / rate)) for number in wanted] == wanted
    assert number_on(video.frame_at(video.duration)) == count - 1


@pytest.mark.parametrize("name", ["late.mp4", "late.mkv", "late.ts"])
def test_variable_rate_and_late_first_stamp(tmp_path, name):
    rng, starts = random.Random(1), [0]
    for _ in range(80):
        starts.append(starts[-1] + rng.choice([20, 33, 100, 700]))
    video = Video(write_video(tmp_path / name, [Fraction(start + 3000, 1000) for start in starts]))

    @given(st.integers(0, starts[-1]))
    def shows_the_last_frame_begun(millisecond):
        assert number_on(video.frame_at(millisecond / 1000)) == bisect.bisect_right(starts, millisecond) - 1

    shows_the_last_frame_begun()


@pytest.mark.parametrize(
    ("matrix", "as_shown"),
    [
        ((0, 1, -1, 0), lambda pixels: np.rot90(pixels, -1)),  # a phone held upright
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, -1), lambda pixels: np.rot90(pixels, 2)),
        ((-1, 0, 0, 1), np.fliplr),
    ],
)
def test_turned_clips_come_upright(tmp_path, video, matrix, as_shown):
    def packed(a, b, c, d):
        return struct.pack(">9i", a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30)

    head, track = video.read_bytes().split(b"tkhd")
    (tmp_path / "turned.mp4").write_bytes(head + b"tkhd" + track.replace(packed(1, 0, 0, 1), packed(*matrix), 1))
    pixels, expected = Video(tmp_path / "turned.mp4").frame_at(0.5), as_shown(numbered(5))
    assert pixels.shape == expected.shape
    assert np.abs(pixels.astype(int) - expected).mean() < 5


def test_pixels_come_square(tmp_path):
    def widen(_, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    pixels = Video(write_video(tmp_path / "anamorphic.mp4", prepare=widen)).frame_at(1)
    assert (pixels.shape, number_on(pixels)) == ((96, 240, 3), 10)


def test_metadata_that_is_not_utf8(tmp_path):
    path = write_video(tmp_path / "a:b?.mp4", prepare=lambda container, _: container.metadata.update(title="cafXX"))
    path.write_bytes(path.read_bytes().replace(b"cafXX", b"caf\xe9\xff"))
    assert number_on(Video(path).frame_at(1)) == 10


def _cut(name, **how):
    def make(folder):
        path = write_video(folder / name, **how)
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
        return path

    return make


def _audio(folder):
    with av.open(str(folder / "audio.mp4"), "w") as container:
        stream = container.add_stream("aac", rate=8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        frame.sample_rate = 8000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return folder / "audio.mp4"


def _holding(content):
    return lambda folder: (folder / "file.mp4").write_bytes(content) * 0 or folder / "file.mp4"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda folder: folder / "missing.mp4", "no such"),
        (_holding(b""), "empty"),
        (_holding(b"<html>Not found</html>"), "not a readable video"),
        (_audio, "no video stream"),
        (_cut("cut.mp4"), "cut off"),
        (_cut("cut.mp4", muxer={"movflags": "faststart"}), "cut off"),
        (_cut("cut.mkv"), "cut off"),
        (_cut("cut.avi", codec="mpeg4"), "cut off"),
    ],
)
def test_a_bad_file_is_named(tmp_path, make, cause):
    path = make(tmp_path)
    with pytest.raises(VideoError, match=f"{path.name}: .*{cause}"):
        Video(path)


@pytest.mark.parametrize("time", [-1, 17, float("nan")])
def test_a_time_outside_is_told_the_range(video, time):
    with pytest.raises(InputError, match="0 to 16 s"):
        Video(video).frame_at(time)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_and_pickled_readers_leave_the_first_alone(video):
    reader, context = Video(video), multiprocessing.get_context("fork")
    reader.frame_at(2)
    numbers = context.SimpleQueue()
    child = context.Process(target=lambda: numbers.put([number_on(reader.frame_at(time)) for time in (2.5, 12)]))
    child.start()
    child.join(60)
    assert child.exitcode == 0
    assert numbers.get() == [25, 120]
    assert number_on(reader.frame_at(3)) == number_on(pickle.loads(pickle.dumps(reader)).frame_at(3)) == 30


def test_decord_shows_the_same_frames(video):
    pytest.importorskip("decord")
    reader = Video(video, backend="decord")
    assert [number_on(reader.frame_at(time)) for time in (9.03, 0, 16)] == [90, 0, 159]


@needs_footage
@pytest.mark.parametrize(
    "name", ["awkward/tree.avi", "awkward/box.mp4", "awkward/nasa_13013.mp4", "videos/6037747123.mp4"]
)
def test_real_files_match_a_plain_decode(name):
    with av.open(str(FOOTAGE / name)) as container:
        stream = max(container.streams.video, key=lambda stream: stream.width)
        frames = [(frame.time, frame.to_ndarray(format="rgb24")[::8, ::8].copy()) for frame in container.decode(stream)]
    starts, video = sorted(time for time, _ in frames), Video(FOOTAGE / name)
    for index in [len(frames) - 1, *random.Random(0).sample(range(len(frames)), 15)]:
        assert np.array_equal(video.frame_at(starts[index] - starts[0])[::8, ::8], frames[index][1])
