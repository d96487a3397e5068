"""What is learnt about calls from one question, and carried to the next."""

import json

import pytest

from vsrl.envs.analogy import Analogy
from vsrl.records import Task
from vsrl.train.rl.experience import Experience, Tally, Trial, most_promising

QUESTIONS = [
    "What number is on the small sign at the top left at 3s?",
    "What number is on the small sign at the top right at 12.5s?",
    "What colour is the ball that is there all the time?",
]
TASKS = [Task(id=str(number), video="a.mp4", question=text) for number, text in enumerate(QUESTIONS)]


@pytest.mark.parametrize(
    ("old", "new", "turn", "reworded"),
    [
        ("Who is at 3s?", "Who is at 1:05s?", "seek(3)", "seek(1:05)"),
        ("Between 3s and 6s?", "Between 6s and 9s?", "scan(3, 6)", "scan(6, 9)"),
        ("Who is at 3s?", "Who is at 9s?", "seek(13.3)", "seek(13.3)"),
        ("Where does the red car go?", "Where does the blue van go?", 'track("red car", 3)', 'track("blue van", 3)'),
        ("?", "!", "seek(3)", "seek(3)"),
    ],
)
def test_a_call_takes_the_new_questions_numbers_and_words(old, new, turn, reworded):
    assert Analogy(old, new).reword(turn) == reworded


def test_gains_are_recalled_only_for_like_questions_and_after_a_resume():
    experience = Experience(TASKS)
    experience.restore(json.loads(json.dumps([Trial("0", [(("seek(3)", 'zoom("top left")'), 2.0, 0.75)])])))
    [(calls, tally)] = experience.recall(TASKS[1]).items()
    assert calls == ("seek(12.5)", 'zoom("top right")') and tally.total / tally.weight == pytest.approx(2)
    assert tally.prior == 0.75
    assert experience.recall(TASKS[2]) == {}


def test_a_recent_trial_counts_for_more_than_an_old_one():
    experience = Experience(TASKS)
    experience.trials.extend([Trial("0", [(("seek(3)",), -1.0, 1)]), Trial("0", [(("seek(3)",), 1.0, 1)])])
    assert experience.recall(TASKS[0])["seek(3)",].total > 0.1


def test_a_good_path_is_first_tried_without_a_call_that_it_may_not_need():
    recalled = {("zoom",): Tally(total=0, weight=3), ("zoom", "seek"): Tally(total=6, weight=3)}
    assert most_promising(recalled) == [("seek",), ("zoom", "seek"), ("zoom",)]


def test_of_paths_that_paid_alike_the_one_with_the_higher_prior_is_tried_first():
    recalled = {("scan",): Tally(total=0.5, weight=1, prior=0.55), ("seek",): Tally(total=0.4, weight=1, prior=0.86)}
    assert most_promising(recalled) == [("seek",), ("scan",)]


@pytest.mark.parametrize(
    ("of_scan", "of_seek", "seeks", "first"),
    [(2.5, 2.2, 3, "seek"), (2.5, 2.2, 1, "scan"), (2.5, 1.0, 3, "scan"), (0.4, 0.4, 3, "scan")],
)
def test_a_cheaper_path_that_paid_nearly_as_well_is_tried_again_however_long_ago(of_scan, of_seek, seeks, first):
    experience = Experience(TASKS)
    experience.trials.extend([Trial("0", [(("seek",), of_seek, 0.86)])] * seeks)
    experience.trials.extend([Trial("0", [((f"scan{end}",), of_scan, 0.74) for end in ("", " again")])] * 12)
    assert most_promising(experience.recall(TASKS[0]))[0] == (first,)
