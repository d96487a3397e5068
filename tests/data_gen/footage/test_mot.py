from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vsrl import InputError
from vsrl.data_gen.footage.mot import labelled_things, video_of
from vsrl.data_gen.sources import SourceVideo
from vsrl.video import Clip

WALK = [[frame, 7, frame, 24, 16, 48] for frame in range(21, 62)]  # from 2 s to 6 s, in a picture of 160 by 96


@pytest.fixture(scope="module")
def read(video, tmp_path_factory):
    file = tmp_path_factory.mktemp("mot") / "gt.txt"

    def read(text, kinds=("person",)):
        file.write_bytes(text.encode())
        return labelled_things(file, SourceVideo("a.mp4", Clip(str(video))), kinds)

    return read


def lines(rows, separator=",", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows)


def test_frames_count_from_one_and_only_the_labelled_stretch_is_used(read):
    [thing], stretch = read(lines(WALK))
    assert (thing.first, thing.last) == (2, 6)
    assert thing.box(2) == pytest.approx((21 / 160, 0.25, 37 / 160, 0.75), abs=1e-3)
    assert (stretch.clip.start, stretch.clip.duration) == pytest.approx((2, 4.1))


@settings(max_examples=50)
@given(
    rows=st.permutations(WALK),
    separator=st.sampled_from([",", ", ", ",\t", ";", " ; ", " ", "   ", "\t"]),
    end=st.sampled_from(["\n", "\r\n", "\r", ",\n", "\n\n"]),
    top=st.sampled_from(["", "\ufeff", "frame,id,x,y,w,h\n", "# tracks\n", "sep=;\n", "Camera 2,,,,,\n\n"]),
    rest=st.sampled_from([[], [0.9], [1, 1, 1.0], [1, -1, -1], [1, -1, -1, -1], [1, -4.1, -7.3, 0]]),
    number=st.sampled_from([str, float, "{:.18e}".format]),
)
def test_every_way_to_save_them_gives_the_same_tracks(read, rows, separator, end, top, rest, number):
    things, _ = read(top + lines([[*map(number, row), *rest] for row in rows], separator, end))
    assert things == read(lines(WALK))[0]


@given(separator=st.sampled_from([",", ", ", ";", "\t"]), column=st.integers(0, 6))
def test_an_empty_cell_is_refused_and_does_not_move_the_others(read, separator, column):
    row = [*WALK[0], 1, 1, 1]
    row[column] = ""
    with pytest.raises(InputError, match=f"line 1: column {column + 1} is empty"):
        read(lines([row], separator))


@given(st.text("0123456789,.-e \nna", max_size=60))
def test_any_text_is_read_or_refused_by_name(read, text):
    try:
        read(lines(WALK) + text)
    except InputError as error:
        assert "gt.txt" in str(error)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("0,1,5,5,9,9", "line 42: frame: must be a whole number, counted from 1"),
        ("999,1,5,5,9,9", "line 42: frame: is 999, but a.mp4 has 160 frames"),
        ("30,-1,5,5,9,9", "detections and not tracks"),
        ("30,7,5,5,9,9", "line 42: id: 7 is in frame 30 twice"),
        ("30,1,5,5,9,9,1,3,1", "class: 3 has no name"),
        ("30,1,5,5", "line 42: expected the numbers"),
    ],
)
def test_a_fault_is_named(read, line, problem):
    with pytest.raises(InputError, match=problem):
        read(lines(WALK) + line)


def test_ignored_rows_are_never_asked_about(read):
    ignored = [[frame, id, 90, 24, 16, 48, 0, kind, 1] for frame, *_ in WALK for id, kind in ((8, 7), (9, 3))]
    things, _ = read(lines([*WALK, *ignored]))
    assert [(thing.kind, thing.is_solid) for thing in things] == [("person", True), ("person", False)]


def test_a_file_finds_its_video_by_name(video):
    sources = [SourceVideo(name, Clip(str(video))) for name in ("cam1.mp4", "x/cam10.mp4")]
    for file, name in {"cam10_gt.txt": "x/cam10.mp4", "CAM1.txt": "cam1.mp4", "cam1/gt/gt.txt": "cam1.mp4"}.items():
        assert video_of(Path(file), sources).name == name
    with pytest.raises(InputError, match="named for none"):
        video_of(Path("cam11.txt"), sources)
