import itertools

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stand_ins import MODELS, RGB, Player

from vsrl import index
from vsrl.memory.scenes import matching_stretch, scene_edges

CUTS = {0: "red", 6.5: "green", 13.25: "blue", 21: "red"}


def segments_of(count):
    return np.array([[2.0 * n, 2.0 * n + 2] for n in range(count)])


@pytest.fixture
def player(stand_ins, tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", rate=4)
        stream.width = stream.height = 64
        for tick in range(4 * 26):
            colour = CUTS[max(cut for cut in CUTS if cut <= tick / 4)]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((64, 64, 3), RGB[colour], np.uint8))))
        container.mux(stream.encode(None))
    memory = {"folder": tmp_path / "indexes", "parts": ["changes", "embeddings"]}
    env = {"tools": ["locate", "scene"], "perception": MODELS, "memory": memory}
    index(videos=tmp_path / "a.mp4", env=env)
    asked = {"video": "a.mp4", "question": "What follows the green part?"}
    return lambda tools=env["tools"], **task: Player(tmp_path, env | {"tools": tools}, **asked, **task)


def test_a_policy_finds_what_the_question_names_and_steps_from_cut_to_cut(player):
    rollout = player()
    calls = ["locate()", 'scene("after")', 'scene("before")', 'scene("before")', 'scene("this")', "locate(blue)"]
    spans = [(each["start"], each["end"]) for call in calls for each in rollout(call)["segments"]]
    assert spans == [(6.5, 13.25), (13.25, 21), (6.5, 13.25), (0, 6.5), (0, 6.5), (13.25, 21)]
    assert rollout.text == "13.25s to 21s"
    assert player()('scene("before")') == "there is no scene before this one."


def test_a_scene_can_be_told_in_the_observers_words(player):
    rollout = player({"scene": {"caption": True}, "describe": {}})
    assert rollout('scene("after")')["times"] == []
    told = rollout.text
    assert told == f"6.5s to 13.25s: {rollout('describe()')['text']}"


def test_scenes_are_on_the_clock_of_the_tasks_window(player):
    [found] = player(start=4, end=18)("locate()")["segments"]
    assert (found["start"], found["end"]) == (2.5, 9.25)


def test_a_fixed_camera_has_scenes_with_no_cut_and_a_still_picture_has_one():
    vectors = np.array([[9.0, 0]] * 4 + [[9, 0.1]] * 3 + [[9, 0]] * 5)
    assert scene_edges(segments_of(12), vectors, []) == [0, 8, 14, 24]
    assert scene_edges(segments_of(4), vectors[:4], [3.0]) == [0, 8]


def test_a_match_within_a_long_scene_is_no_longer_than_it_matches():
    scores = np.array([0, 0, 0.1, 0.8, 1, 0, 0, 0, 0.9])
    assert matching_stretch(segments_of(9), scores, 4, [0, 18]) == (6, 10)


@settings(derandomize=True, max_examples=50)
@given(st.integers(1, 12), st.lists(st.floats(0, 24), max_size=8), st.integers(0, 99))
def test_scenes_tile_the_video_and_a_stretch_holds_its_peak(count, cuts, seed):
    rng, segments = np.random.default_rng(seed), segments_of(count)
    edges = scene_edges(segments, rng.normal(size=(count, 4)), sorted(cuts))
    assert (edges[0], edges[-1]) == (0, 2 * count) and all(a < b for a, b in itertools.pairwise(edges))
    scores = rng.normal(size=count)
    for peak, middle in enumerate(segments.mean(axis=1)):
        start, end = matching_stretch(segments, scores, peak, edges)
        assert start <= middle < end and not any(start < edge < end for edge in edges)
