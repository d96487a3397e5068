import json
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from stand_ins import MODELS, Player, calls, squares, write_scene

from vsrl import VideoError
from vsrl.records.boxes import centre
from vsrl.support.cache import remember

TOOLS = ["seek", "detect", "count", "track", "describe", "inspect"]


@pytest.fixture
def begin(scene, stand_ins, tmp_path):
    def begin(task=(), **config):
        return Player(tmp_path, {"tools": TOOLS, "perception": MODELS, **config}, **{"video": str(scene), **dict(task)})

    return begin


def follows(result, colour):
    seen = [point for point in result["path"] if colour in squares(point["time"])]
    return all(np.allclose(centre(each["box"]), squares(each["time"])[colour], atol=0.04) for each in seen)


def test_detect_and_count(begin):
    rollout = begin()
    objects = rollout("detect()")["objects"]
    assert rollout.text.endswith("At 0s: person 1, middle left; person 2, middle right; car 3, lower right.")
    assert objects[0]["box"] == pytest.approx([0.05, 0.4, 0.15, 0.5], abs=0.01)
    assert rollout("detect(person in blue)")["objects"] == [objects[1]]
    counts = {query: rollout(f"count({query})")["count"] for query in ("people", "vehicles", "red car", "left person")}
    assert counts == {"people": 2, "vehicles": 1, "red car": 0, "left person": 1}
    assert "the detector knows no 'orange cone'" in rollout("count(orange cone)")


@pytest.mark.parametrize("target", ["1", '"person 1"', "person in red", "[0.05, 0.4, 0.15, 0.5]"])
def test_track_keeps_its_target_and_id_through_a_crossing(begin, target):
    rollout = begin()
    before = [each["id"] for each in rollout("detect()")["objects"]]
    result = rollout(f"track({target}, 7)")
    assert (result["id"], result["lost"], result["path"][-1]["time"]) == (1, False, 7) and follows(result, "red")
    assert "person 1 moves right: middle left at 0s" in rollout.text
    assert (before, [each["id"] for each in rollout("detect()")["objects"]]) == ([1, 2, 3], [2, 3, 1])


def test_track_goes_backwards_and_says_when_it_lost_the_target(begin):
    rollout = begin()
    rollout("seek(6)")
    back = rollout("track(person in red, -5)")
    assert back["path"][-1]["time"] == 1 and follows(back, "red") and "moves right" in rollout.text
    assert rollout(f"track({back['id']}, 9)")["lost"] and "Lost after 7.25s, at the right edge." in rollout.text


def test_a_target_that_is_hidden_at_the_end_is_not_lost(begin):
    result = begin()("track(person in red, 4.25)")
    assert not result["lost"] and centre(result["path"][-1]["box"])[0] == pytest.approx(0.1 + 0.115 * 4.25, abs=0.02)


def test_only_a_thing_that_has_not_moved_keeps_its_id_over_a_gap(begin):
    rollout = begin()
    rollout("detect()"), rollout("seek(6)")
    assert {each["label"]: each["id"] for each in rollout("detect()")["objects"]} == {"person": 5, "car": 3}


@pytest.mark.parametrize(
    "mark", [{"box": [0.7, 0.45, 0.8, 0.55]}, {"point": [0.75, 0.5]}, {"point": [0.75, 0.5], "shape": "arrow"}]
)
def test_a_task_points_at_its_instance(begin, mark):
    plain, rollout = begin(overview={"size": 256}), begin({"mark": {"time": 1, **mark}})
    plain("seek(1)")
    drawn = np.argwhere((rollout.observation["images"][-1] != plain.observation["images"][0]).any(axis=2)) / 256
    assert np.abs(drawn - [0.5, 0.75]).max(axis=1).min() < 0.06 and len(drawn) < 1500
    rollout("seek(9)")
    result = rollout("track(marked, 2)")
    assert result["path"][-1]["time"] == 3 and follows(result, "blue")
    with pytest.raises(VideoError, match="past the end"):
        begin({"mark": {"time": 99, **mark}})


def test_inspect_looks_at_the_span_and_the_region(begin):
    rollout = begin()
    assert rollout("describe()")["text"] == "blue and green and red"
    assert rollout('inspect("What?", 10, 11)')["text"] == "blue"
    assert rollout('inspect("What?", 10, 13, "top")')["text"] == "blue and red"
    assert rollout('inspect("What?", 1, region="G7:H8")')["text"] == "green"
    assert "0s to 40s" in rollout('inspect("What?", 5, 2)')


def test_a_cross_check_reports_agreement_and_spends_the_budget(begin):
    rollout = begin(tools={"inspect": {"looks": 3}}, max_observer_calls=4)
    assert rollout('inspect("What?", 12)')["agreement"] == pytest.approx(2 / 3)
    assert rollout.text == "At 12s: blue and red (2 of 3 looks agree)"
    assert len(rollout('inspect("What?", 12)')["replies"]) == 1
    assert "no calls left" in rollout('inspect("What?", 12)')


def test_a_text_only_policy_is_shown_no_frame(begin):
    rollout = begin(text_only=True, max_frames=0)
    assert rollout.observation["images"] == ()
    for call in ("seek(3)", "detect()", "track(1, 1)"):
        assert rollout(call)["times"] == [] and rollout.text and not rollout.observation["images"]


def test_results_are_cached_by_video_arguments_and_model(begin, scene, tmp_path):
    def paid(video, time=0, **models):
        rollout, before = begin({"video": str(video)}, perception={**MODELS, **models}), calls.total()
        rollout(f"seek({time})")
        return [rollout(call) for call in ("track(person in blue, 1)", "describe()")], calls.total() - before

    video = shutil.copy(scene, tmp_path / "a.mp4")
    results, cost = paid(video)
    assert cost > 0 and paid(video) == (results, 0)
    assert paid(video, time=5)[1] > 0 and paid(video, observer="another")[1] == 1
    write_scene(video, seconds=2, cut=0)
    assert paid(video)[1] == cost


def remember_own_number(number):
    return [remember(("race", key), lambda: number) for key in range(40)]


def test_processes_that_race_agree_on_each_result(stand_ins):
    with ProcessPoolExecutor(4, get_context("fork")) as pool:
        first, *others = pool.map(remember_own_number, range(4))
    assert all(other == first for other in others)


PIECES = [
    "person",
    "red",
    " in ",
    "marked",
    "1",
    "-",
    "99",
    "1e308",
    "0.5",
    "[0, 0, 1, 1]",
    '"',
    "'",
    ", ",
    "\\ud800",
    "é",
    " ",
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(TOOLS[1:]), st.lists(st.lists(st.sampled_from(PIECES), max_size=3).map("".join), max_size=3))
def test_no_call_crashes_them(begin, tool, arguments):
    rollout = begin()
    rollout("detect()")
    json.dumps(rollout(f"{tool}({', '.join(arguments)})"), allow_nan=False, ensure_ascii=False).encode()
