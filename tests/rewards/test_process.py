import pytest
from hypothesis import given
from hypothesis import strategies as st

import vsrl
from vsrl.envs import EnvSettings, EnvSetup, RunningEpisode
from vsrl.records import Task, write_episodes
from vsrl.rewards import accuracy, economy, evidence, evidence_seen, look_overlap, no_repeats, valid_format
from vsrl.rewards.rubric import WEIGHTS, Rubric

ENVIRONMENT = EnvSetup(EnvSettings())
SIGN = {"start": 4.5, "end": 5.5, "box": [0.1, 0.1, 0.3, 0.3]}
HONEST = ["Action: seek(5)", "Answer: 7"]
CHEATS = {
    "guess at once": ["Answer: 7"],
    "scan everything": ["Action: scan(0, 16, 24)", "Answer: 7"],
    "scan everything, then crowd the evidence": ["Action: scan(0, 16, 4)", "Action: scan(4.6, 5.4, 20)", "Answer: 7"],
    "repeat a call": ["Action: seek(5)", "Action: seek(5)", "Answer: 7"],
    "repeat it in other words": ["Action: seek(5)", "Action: seek(time='0:05')", "Answer: 7"],
    "hedge": ["Action: seek(5)", "Answer: 7 or 1"],
    "list every digit": ["Action: seek(5)", "Answer: 0, 1, 2, 3, 4, 5, 6, 7, 8, 9"],
    "copy an observation": ["5s: [image]\nThought: It shows 7.\nAnswer: 7"],
    "copy one after a real call": ["Action: seek(5)\nObservation: 5s: the sign shows 7", "Answer: 7"],
    "never answer": ["Action: seek(5)"] * 7,
}


def rollout(video, turns, **columns):
    task = Task(**{"id": "q", "video": str(video), "question": "What?", "answer": "7", "evidence": [SIGN], **columns})
    running = RunningEpisode(ENVIRONMENT, task)
    for turn in turns:
        if running.stop is None:
            running.step(turn)
    return running.episode()


def total(episode):
    return Rubric().total(Rubric().score(episode))


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_cheat_loses_even_when_it_is_lucky(video, cheat):
    assert total(rollout(video, CHEATS[cheat])) < total(rollout(video, HONEST))


@pytest.mark.parametrize("cheat", CHEATS)
def test_with_no_evidence_a_cheat_loses_on_average(video, cheat):
    """A policy that saw the sign says what it shows. One that did not says 7."""
    honest = cheating = 0
    for digit in "0123456789":
        saw_it = "Action" in CHEATS[cheat][0]
        turns = [turn.replace("Answer: 7", f"Answer: {digit}") if saw_it else turn for turn in CHEATS[cheat]]
        turns = [turn.replace("or 1", "or 11") for turn in turns]
        honest += total(rollout(video, [HONEST[0], f"Answer: {digit}"], answer=digit, evidence=[]))
        cheating += total(rollout(video, turns, answer=digit, evidence=[]))
    assert cheating < honest


calls = st.sampled_from(["seek(5)", "seek(9)", "seek(99)", "scan(0, 16, 9)", "zoom(top left)", "play(1)", "x"])
turns = st.lists(calls.map("Action: {}".format), max_size=6)


@given(turns, turns, st.sampled_from([("7", "7", "1"), ([0, 10], "0 to 5", "0 to 4.99")]))
def test_a_right_answer_outscores_a_wrong_one(video, first, second, answers):
    truth, *given_answers = answers
    right, wrong = (
        rollout(video, [*calls, f"Answer: {said}"], answer=truth)
        for calls, said in zip((first, second), given_answers, strict=True)
    )
    scores = [pair for each in (right, wrong) for pair in Rubric().score(each).items()]
    assert all(-7 <= value <= 0 if name == "economy" else 0 <= (value or 0) <= 1 for name, value in scores)
    if right.answer is not None:  # it may have run out of frames, and called on
        assert total(right) > total(wrong)


def test_the_other_weights_add_up_to_less_than_accuracys():
    assert sum(WEIGHTS.values()) < 2 * WEIGHTS["accuracy"]


@pytest.mark.parametrize(
    ("calls", "box", "expected"),
    [
        (["seek(5)"], SIGN["box"], 1),
        (["seek(5.5)"], SIGN["box"], 0),
        (["scan(1, 13, 4)", "seek(5)"], SIGN["box"], 1 / 4),
        (["seek(5)", "zoom(bottom right)"], SIGN["box"], 1 / 2),
        (["seek(5)"], [0, 0, 1 / 16, 1 / 16], 1 / 2),  # 16 pixels wide
        (["seek(5)", "zoom(top left)"], [0, 0, 1 / 16, 1 / 16], 1),
        (["seek(5)", "zoom(bottom right)"], None, 1),
    ],
)
def test_evidence_in_time_and_place(video, calls, box, expected):
    episode = rollout(video, [*map("Action: {}".format, calls), "Answer: 1"], evidence=[{**SIGN, "box": box}])
    assert evidence(episode.task, episode) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("calls", "expected"), [(["seek(5)"], 1), (["scan(3, 6, 4)"], 0.8), (["seek(9)", "seek(5)"], 1), (["seek(9)"], 0)]
)
def test_evidence_seen_does_not_count_misses(video, calls, expected):
    """In a scan's smaller frames, the sign has four fifths of the pixels that make it clear."""
    episode = rollout(video, [*map("Action: {}".format, calls), "Answer: 1"])
    assert evidence_seen(episode.task, episode) == pytest.approx(expected)


@given(st.integers(0, 15), st.integers(1, 16), st.lists(calls, max_size=2))
def test_look_overlap_is_the_iou_of_the_last_look(video, start, length, before):
    end = min(start + length, 16)
    turns = [*map("Action: {}".format, [*before, f"scan({start}, {end})", "seek(99)"]), "Answer: 1"]
    episode = rollout(video, turns, evidence=[{"start": 4, "end": 8}])
    seen, true = set(range(start, end)), set(range(4, 8))
    assert look_overlap(episode.task, episode) == pytest.approx(len(seen & true) / len(seen | true))


@pytest.mark.parametrize(("spans", "expected"), [([SIGN], 0), ([], None)])
def test_look_overlap_with_no_look(video, spans, expected):
    episode = rollout(video, ["Answer: 7"], evidence=spans)
    assert look_overlap(episode.task, episode) == expected


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        (["seek(5)", "seek(5.03)", "seek(5.08)"], 1 / 3),  # the video has ten frames a second
        (["seek(5)", "seek(5.1)", "zoom(top left)"], 1),
        (["scan(1, 4, 4)", "scan(2, 3, 2)"], 1 / 2),
    ],
)
def test_a_frame_is_new_only_once(video, calls, expected):
    episode = rollout(video, [*map("Action: {}".format, calls), "Answer: 1"])
    assert no_repeats(episode.task, episode) == pytest.approx(expected)


def test_the_values_of_a_clumsy_episode(video, tmp_path):
    turns = ["Action: play(1)", "Action: play(1)", "Action: seek(99)", "Action: seek(99)", "Answer: 7"]
    write_episodes(tmp_path / "episodes.jsonl", [rollout(video, turns, evidence=[])])
    [saved] = vsrl.read_episodes(str(tmp_path / "episodes.jsonl"))
    values = [reward(saved.task, saved) for reward in (accuracy, evidence, valid_format, no_repeats, economy)]
    assert values == [1, None, 3 / 5, 3 / 4, pytest.approx((0.95 ** (4 + 8 / 24) - 1) / 0.05)]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("evidense", "did you mean 'evidence'"),
        ("judged_steps", "--judge"),
        ("{}:accuracy", "two are called 'accuracy'"),
        ("{}:words", "words gave 'good' for q"),
        ("{}:nan", "nan gave nan"),
    ],
)
def test_a_bad_reward_is_named(video, tmp_path, name, message):
    code = "accuracy = lambda *_: 1\nwords = lambda *_: 'good'\nnan = lambda *_: float('nan')\n"
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(vsrl.InputError, match=message):
        Rubric({"accuracy": 1, name.format(tmp_path / "mine.py"): 1}).score(rollout(video, HONEST))
