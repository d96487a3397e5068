import dataclasses
import io
from urllib.request import urlopen

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vsrl.envs import EnvSettings, EnvSetup
from vsrl.records import Frame, Observation
from vsrl.records.frame import Drawing
from vsrl.video.pairs import Pair, shown_parts, video_url


def at(*times, **fields):
    return [Frame("a.mp4", time, 32, **fields) for time in times]


def shown(frames, as_video=True):
    """Each frame's pixels are its number. A pair becomes its two numbers and its time."""
    pixels = [np.full((1, 1, 3), number) for number in range(len(frames))]
    parts = shown_parts(Observation(frames=frames, text="What?"), pixels, as_video)
    return [
        (x.first.max(), x.second.max(), x.seconds) if isinstance(x, Pair) else x if isinstance(x, str) else x.max()
        for x in parts
    ]


def test_a_stretch_is_its_pairs_and_what_follows_it_stays_a_picture():
    marked = dataclasses.replace(*at(11), drawings=(Drawing("box", (0, 0, 1, 1)),))
    pairs = [(0, 1, 2.0), (2, 3, 6.0), (4, 4, 9.0)]
    assert shown([*at(1, 3, 5, 7, 9), marked]) == [*pairs, "\n", "11s:", 5, "\n", "What?"]


@pytest.mark.parametrize(
    "frames",
    [at(1, 2, 3), at(4, 3, 2, 1), at(1, 2, 30, 50), at(1, 2) + at(3, 4, region=(0, 0, 0.5, 0.5)), at(*[None] * 4)],
    ids=["few", "backwards", "uneven", "another region", "stills"],
)
def test_frames_that_are_no_stretch_keep_their_own_times(frames):
    assert shown(frames) == shown(frames, as_video=False)


@given(st.floats(0.05, 40_000), st.integers(4, 64))
def test_any_overview_is_one_video(duration, count):
    times = EnvSetup(EnvSettings(tools={}, overview={"frames": count})).overview_times(duration)
    *pairs, _, _ = shown(at(*times))
    assert [pair[:2] for pair in pairs] == [(first, min(first + 1, count - 1)) for first in range(0, count, 2)]


@given(st.integers(0, 864_000))
def test_a_pairs_file_has_its_pixels_and_its_time(tenths):
    pair = Pair(*np.random.default_rng(tenths).integers(0, 256, (2, 5, 7, 3), np.uint8), tenths / 10)
    with av.open(io.BytesIO(urlopen(video_url(pair)).read())) as container:
        rate = float(container.streams.video[0].average_rate)
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert np.array_equal(frames, pair[:2]) and f"{(0 + 1) / 2 / rate:.1f}" == f"{pair.seconds:.1f}"
