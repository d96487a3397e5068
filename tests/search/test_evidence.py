import random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from vsrl.records import Frame, Observation, Task
from vsrl.search.evidence import EvidenceMeter, quotation
from vsrl.search.options import SearchOptions
from vsrl.search.values import standard_score


def table_of(answers, **fields):
    return [Task(id=str(n), video="a.mp4", question="Which?", answer=x, **fields) for n, x in enumerate(answers)]


def looks(count):
    return [Observation(frames=(Frame("a.mp4", time, 64),)) for time in range(count)]


@settings(derandomize=True, max_examples=6, deadline=None)
@example([1, 4], 1, 5)
@given(st.lists(st.integers(1, 9), min_size=2, max_size=6), st.integers(1, 4), st.floats(0, 5))
def test_a_path_that_has_nothing_to_do_with_the_answer_gains_nothing_on_average(weights, frames, bias):
    """However skewed the answers, however many the frames, and however much the reader favours one answer."""
    rng = random.Random(0)
    table = table_of(rng.choices("abcdef"[: len(weights)], weights, k=200))

    def read(task, shown, answers):
        return [rng.gauss(0, 1) + bias * (answer == "a") for answer in answers]

    evidence = EvidenceMeter(table, read, SearchOptions())
    values = [evidence(task, looks(frames)) for task in table]
    assert abs(standard_score(values)) < 3 and max(values) <= 1


def test_one_frame_that_shows_the_answer_is_enough_and_the_whole_path_is_read_too():
    table, views = table_of("abcdefghi"), []

    def read(task, shown, answers):
        views.append(shown)
        return [9.0 * (answer == task.answer and shown == tuple(looks(3)[2:])) for answer in answers]

    evidence = EvidenceMeter(table, read, SearchOptions())
    assert evidence(table[0], looks(2)) == pytest.approx(0) and evidence(table[0], looks(3)) == pytest.approx(1)
    assert tuple(looks(3)) in views and len(views) == len(set(views))


def test_choices_are_read_by_their_text():
    [task] = table_of(["B"], choices=["a cup", "a bowl", "a jug"])
    evidence = EvidenceMeter(
        [task], lambda _, shown, answers: [9.0 * (x == "a bowl") for x in answers], SearchOptions()
    )
    assert evidence(task, looks(1)) == pytest.approx(1)


@pytest.mark.parametrize(("answers", "text"), [("aaaa", "a"), ("abab", "a or b")])
def test_a_text_that_holds_every_answer_is_no_evidence(answers, text):
    table = table_of(answers)
    assert EvidenceMeter(table, pytest.fail, SearchOptions())(table[0], [Observation(text=text)]) == 0


def test_a_result_that_states_an_answer_costs_no_reading_and_the_other_results_are_still_read():
    table, [plain] = table_of("123456789"), looks(1)
    stating = Observation(text="Lost after 2s.", frames=(Frame("a.mp4", 2, 64),))
    evidence = EvidenceMeter(table, lambda _, shown, answers: [9.0 * (x == "3") for x in answers], SearchOptions())
    assert evidence(table[1], [stating]) == 1 and evidence(table[2], [stating]) < 0 and not evidence.readings
    assert evidence(table[2], [stating, plain]) > 0.99 and evidence.readings == 1


@pytest.mark.parametrize(
    ("answer", "text", "quoted"),
    [
        ("left", "It moves Left: right at 3s.", ("", "left")),
        ("a red car", "Saw a red car", ("", "a red car")),
        ("2", "At 12s: 20 found.", None),
        ("6", "Seen at 5.5s. Lost after 6.5s.", ("after", "6.5")),
        ("3s to 9s", "3.5s to 9s\n20s to 30s", ("", "3.5s to 9s")),
        ("20s to 30s", "3.5s to 9s\n20s to 30s", None),
        ("7", "", None),
    ],
)
def test_where_a_text_holds_the_answer(answer, text, quoted):
    assert quotation(table_of([answer], tolerance=1)[0], answer, text) == quoted
