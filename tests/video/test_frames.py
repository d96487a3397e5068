import shutil

import psutil
import pytest
from support import number_on, write_video

from vsrl import VideoError
from vsrl.video import Clip, render, render_all
from vsrl.video.frames import MAX_OPEN_VIDEOS, PIXEL_CACHE_BYTES


def test_a_window_counts_time_from_its_start(video):
    clip = Clip(str(video), start=4, end=9)
    assert (clip.duration, number_on(render(clip.frame(1, 160)))) == (5, 50)
    with pytest.raises(VideoError, match="ends at 16"):
        Clip(str(video), start=20)


def test_a_region_is_cut_from_the_full_frame(video):
    pixels = render(Clip(str(video)).frame(1, 200, (0, 0.6, 0.4, 1)))
    assert pixels.shape == (120, 200, 3)
    assert pixels[..., 0].min() > 200 and pixels[..., 1].max() < 50


def test_files_of_the_same_name_and_changed_files_are_told_apart(tmp_path):
    def shown(path):
        return number_on(render(Clip(str(path)).frame(0, 160)))

    (tmp_path / "other").mkdir()
    assert shown(write_video(tmp_path / "a.mp4", first=100)) == 100
    assert shown(write_video(tmp_path / "other" / "a.mp4", first=200)) == 200
    assert shown(write_video(tmp_path / "a.mp4", first=300)) == 300


def test_a_bad_video_spoils_no_other(tmp_path, video):
    good, bad = Clip(str(video)).frame(2, 160), Clip(shutil.copy(video, tmp_path)).frame(2, 160)
    (tmp_path / video.name).unlink()
    rendered = render_all([bad, good])
    assert number_on(rendered[good]) == 20
    assert isinstance(rendered[bad], VideoError)


def test_a_frame_that_is_still_held_is_not_decoded_again(video):
    clip = Clip(str(video))
    held = render(clip.frame(1, 64))
    for second in range(PIXEL_CACHE_BYTES // render(clip.frame(0, 2048)).nbytes + 2):
        render(clip.frame(second, 2048))
    assert render(clip.frame(1, 64)) is held


def test_open_files_are_bounded(tmp_path, video):
    for number in range(3 * MAX_OPEN_VIDEOS):
        render(Clip(str(shutil.copy(video, tmp_path / f"{number}.mp4"))).frame(1, 64))
    assert sum(str(tmp_path) in file.path for file in psutil.Process().open_files()) <= MAX_OPEN_VIDEOS
