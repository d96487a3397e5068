import shutil

import numpy as np
import pytest
from stand_ins import write_scene
from support import FOOTAGE, needs_footage, write_copy, write_video

import vsrl
from vsrl.agent import seen_by, write_card
from vsrl.agent.footage import footage_after
from vsrl.envs import EnvSettings
from vsrl.records import Task
from vsrl.video import copies, likeness
from vsrl.video.copies import originals


def passing(path, second, x=0.5, seconds=6):
    """A fixed camera, before which one small thing shows for a moment."""
    return str(write_scene(path, seconds, 99, lambda time: {"red": (x, 0.5)} if second <= time < second + 0.6 else {}))


def copies_of(video, folder):
    stem = folder / f"copy-of-{video.rpartition('/')[2]}"
    made = [write_copy(video, f"{stem}.mkv"), write_copy(video, f"{stem}.small.mp4", 0.6)]
    return [*map(str, made), str(shutil.copy(video, f"{stem}.same.mp4"))]


def assert_each_copy_finds_its_own(videos, folder):
    expected = {video: video for video in videos} | {x: video for video in videos for x in copies_of(video, folder)}
    assert originals(expected) == expected


def test_copies_are_found_among_the_videos_of_a_fixed_camera(tmp_path):
    videos = [passing(tmp_path / f"{n}.mp4", n % 5, 0.2 + n // 5 / 2) for n in range(8)]
    assert_each_copy_finds_its_own([*videos, passing(tmp_path / "longer.mp4", 0, 0.2, 6.125)], tmp_path)


def test_videos_that_are_one_frame_or_one_slide_apart_are_different(tmp_path):
    videos = [write_video(tmp_path / f"{first}.mp4", times=list(np.arange(30) / 10), first=first) for first in range(3)]
    for last in ("red", "blue"):
        videos.append(
            write_scene(tmp_path / f"{last}.mp4", 9, 4, lambda t, x=last: {x if t > 8 else "green": (0.5, 0.5)})
        )
    assert_each_copy_finds_its_own(list(map(str, videos)), tmp_path)


def test_videos_planted_over_one_background_are_different(tmp_path):
    write_scene(background := tmp_path / "still.mp4", 16, 99, lambda _: {})
    plan = {"families": ["read_small", "corner"], "train": 24, "validation": 0, "test": 0, "durations": [16]}
    vsrl.generate(videos=background, output=tmp_path / "data", **plan)
    videos = list(map(str, (tmp_path / "data" / "videos").iterdir()))
    assert len(set(originals(videos).values())) == len(videos) > 3


@needs_footage
def test_copies_of_real_footage_are_found(tmp_path):
    assert_each_copy_finds_its_own([str(FOOTAGE / "videos" / "3263908208.mp4")], tmp_path)


def test_only_like_videos_are_read_through_and_only_once(tmp_path, monkeypatch):
    video, other = passing(tmp_path / "a.mp4", 2.2, 0.3), str(write_video(tmp_path / "b.mp4"))
    monkeypatch.setenv("VSRL_CACHE", str(tmp_path / "cache"))
    read, ranges = [], likeness._ranges
    monkeypatch.setattr(likeness, "_ranges", lambda path, step: read.append(path) or ranges(path, step))
    paths = [video, other, str(write_copy(video, tmp_path / "a.mkv")), str(tmp_path / "missing.mp4")]
    assert originals(paths) == originals(paths) == dict(zip(paths, [video, other, video, paths[3]], strict=True))
    assert read == [video, paths[2]]


def test_each_video_is_compared_with_few_others(monkeypatch):
    rng, made, compared = np.random.default_rng(0), {}, []
    for number in range(300):
        ranges = np.full((8, 2, 64), 100, np.uint8)
        ranges[rng.integers(8), :, rng.choice(64, 5, replace=False)] = 200
        made[number] = likeness.Likeness(4, 0.5, ranges)
    monkeypatch.setattr(copies, "likeness_of", lambda number: compared.append(number) or made[number])
    shelf = copies.Shelf()
    for number, each in made.items():
        assert shelf.find(each) is None
        shelf.add(number, each)
    assert [shelf.find(each) for each in made.values()] == list(made) and len(compared) <= 3 * len(made)


def asking(video, **window):
    return Task(id="q", video=str(video), question="What?", **window)


@pytest.mark.parametrize("is_at_hand", [True, False])
def test_a_model_knows_the_footage_of_its_ancestors_in_any_copy(tmp_path, monkeypatch, is_at_hand):
    first, second, unseen = (passing(tmp_path / f"{n}.mp4", n, seconds=6 + n // 2) for n in (1, 2, 3))
    for model, start, tasks in (("a", ".", [asking(first)]), ("b", "a", [asking(second, start=1, end=3)])):
        write_card(tmp_path / model, EnvSettings(), footage_after(str(tmp_path / start), tasks))
    seen = [asking(write_copy(first, tmp_path / "1.mkv", 0.5)), asking(second, start=2, end=4)]
    others = [asking(second, start=3), asking(passing(tmp_path / "9.mp4", 1, seconds=9)), asking("missing.mp4")]
    if not is_at_hand:  # as on another machine, where a video that is very like one of them counts as seen
        monkeypatch.setenv("VSRL_CACHE", str(tmp_path / "cache"))
    (others if is_at_hand else seen).append(asking(passing(tmp_path / "like.mp4", 5)))
    others += [asking(unseen)] if is_at_hand else []
    assert seen_by(str(tmp_path / "b"), seen + others) == seen
