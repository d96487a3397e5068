"""What an index lacks is made when a tool asks, with the same results."""

import shutil

import pytest
from stand_ins import MODELS, Player, calls

from vsrl import index
from vsrl.video import Video

TOOLS = {"captions": {}, "search": {"moments": True}, "objects": {"max_seconds": 20}, "objects_between": {}}
COUNT = '"SELECT category, first_seen, last_seen FROM objects ORDER BY 1, 2"'


@pytest.fixture
def player(scene, stand_ins, tmp_path):
    video = shutil.copy(scene, tmp_path / "a.mp4")

    def play(parts=("embeddings",), search=None, seconds=2, **task):
        memory = {"folder": tmp_path / f"indexes-{seconds}", "parts": parts, "segment_seconds": seconds}
        env = {"tools": TOOLS | ({"search": search} if search else {}), "perception": MODELS, "memory": memory}
        index(videos=video, env=env)
        return Player(tmp_path, env, video=video.name, **task)

    return play


def test_only_what_is_asked_for_is_made_and_it_is_kept(player):
    rollout = player()
    assert "syntax error" in rollout('objects_between(12, 14, "How many?")')
    assert not calls["observe"] and not calls["detect"]
    for _ in range(2):
        rollout("captions(10, 13)")
        rollout(f"objects_between(12, 14, {COUNT})")
        assert (calls["observe"], calls["detect"]) == (2, 5)


@pytest.mark.parametrize("window", [{}, {"start": 3, "end": 15.5}])
def test_the_results_are_those_of_a_full_index(player, window):
    asked = ["captions(0, 99)", "captions(7.5, 9)", f"objects_between(0, 3, {COUNT})"]
    on_demand = list(map(player(**window), asked))
    assert on_demand == list(map(player(["embeddings", "captions", "objects"], **window), asked))
    assert [row[0] for row in on_demand[2]["rows"]] == ["car", "person", "person"]


def test_no_result_depends_on_what_was_asked_before(player, monkeypatch, tmp_path):
    asked = ["search(red)", f"objects_between(2, 14, {COUNT})", "captions(0, 40)", f"objects_between(11, 13, {COUNT})"]
    forwards = list(map(player(), asked))
    monkeypatch.setenv("VSRL_CACHE", str(tmp_path / "empty"))
    assert list(map(player(), asked[::-1])) == forwards[::-1]


def test_a_long_stretch_of_objects_is_refused(player):
    assert "20s at most" in player()(f"objects({COUNT})")
    assert player(end=10)(f"objects({COUNT})")["rows"]


def test_a_search_can_list_moments(player):
    rollout = player()
    rollout("search(green and blue)")
    assert rollout.text.splitlines()[0] == "9s"


def test_a_closer_search_scores_halves_as_a_full_index_of_them_does(player):
    closer = player(search={"closer": True}, seconds=4)("search(green and blue)")["segments"]
    assert calls["observe"] == 2 * 3 and len({each["start"] // 4 for each in closer}) == 3
    full = player(["embeddings", "captions"], search={"results": 20})("search(green and blue)")["segments"]
    assert closer[0] == pytest.approx(full[0], abs=1e-3)
    by_start = {each["start"]: each for each in full}
    assert all(each == pytest.approx(by_start[each["start"]], abs=1e-3) for each in closer)


def test_a_closer_search_stays_inside_a_window_and_on_its_clock(player):
    found = player(search={"closer": True, "results": 9}, seconds=4, start=5, end=12.01)("search(green and blue)")
    assert found["segments"][0]["start"] == 3
    assert all(0 <= each["start"] <= each["end"] <= 7.01 for each in found["segments"])


def test_an_index_reads_forwards_once_and_skips_what_is_still(player, monkeypatch):
    times, frame_at = [], Video.frame_at
    monkeypatch.setattr(Video, "frame_at", lambda video, time: times.append(time) or frame_at(video, time))
    player(["changes", "embeddings"], end=1)
    indexed = times[: times.index(40) + 1]
    assert indexed == sorted(indexed) and max(times[len(indexed) :]) <= 1
    assert calls["embed"] == 8 + 2 + 1  # 8 segments move. After them, there is one cut, and one more stretch
