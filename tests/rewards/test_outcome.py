import pytest
from hypothesis import given
from hypothesis import strategies as st

from vsrl import Episode, Task
from vsrl.records import Observation, Stop
from vsrl.rewards import accuracy, overlap
from vsrl.rewards.grading.extent import overlap_of, stated_span


def answered(truth, response, **columns):
    task = Task(id="q", video="v", **{"question": "When?", **columns}, answer=truth)
    ending = {"stop": Stop.ANSWERED, "answer": response}
    return task, Episode(task=task, environment={}, max_steps=1, opening=Observation(), steps=(), **ending)


@pytest.mark.parametrize(
    ("truth", "tolerance", "right", "wrong"),
    [
        (2.3, 0.2, ["2.1", "About 2.5.", "2.3"], ["2.09", "2.1 or 2.3", "2.2, 2.3", "-2.3"]),
        (7, 0, ["7.0", "seven"], ["7.01", "6 7 8"]),
        ("1:30", 0, ["90", "90 seconds", "At 01:30.", "0:01:30", "1 min 30 s", "1.5 minutes"], ["1:31", "1:30, 1:40"]),
        ("12s", 1, ["11", "13.0s", "00:12"], ["10.9s", "11s or 12s", "11s. 12s.", "-12", "I cannot tell"]),
        ([10, 20], 0, ["10-20", "10s-20s", "from 0:10 to 0:15", "[12, 22]"], ["10 to 14", "20 to 10", "0 to 99", "15"]),
        ("10s to 20s", 0, ["between 10 and 20 seconds"], ["10-20 or 30-40", "10-20, 30-40", "10-20. 30-40"]),
        ([0.1, 0.1, 0.5, 0.5], 0, ["[0.1, 0.1, 0.5, 0.4]", "(0.1,0.1),(0.5,0.5)"], ["[0, 0, 1, 1]", "[1, 1, 5, 5]"]),
        ("2-3", 0, ["2-3"], ["2-4"]),  # a score, and no span
    ],
)
def test_each_kind_of_answer(truth, tolerance, right, wrong):
    scores = {response: accuracy(*answered(truth, response, tolerance=tolerance)) for response in right + wrong}
    assert scores == dict.fromkeys(right, 1) | dict.fromkeys(wrong, 0)


def test_a_time_from_the_question_is_not_a_second_candidate():
    assert accuracy(*answered("9s", "After 5s, it leaves at 9s.", question="When does it leave after 5s?")) == 1


def test_overlap_is_the_iou():
    assert overlap(*answered([10, 20], "15 to 25")) == pytest.approx(1 / 3)
    assert overlap(*answered([0, 0, 0.5, 0.5], "[0, 0, 1, 1]")) == 0.25
    assert overlap(*answered([10, 20], "no idea")) == 0
    assert overlap(*answered("7", "7")) is None


spans = st.tuples(st.integers(0, 9000), st.integers(1, 9000)).map(lambda pair: (pair[0], sum(pair)))


@given(spans, spans)
def test_iou_counts_seconds(a, b):
    first, second = set(range(*a)), set(range(*b))
    assert overlap_of([a], [b]) == pytest.approx(len(first & second) / len(first | second))


@given(spans, st.sampled_from(["{} to {}", "[{}, {}]", "{}-{}", "The answer is {} - {}."]), st.booleans())
def test_a_span_reads_back(span, form, as_clock):
    times = [f"{x // 3600}:{x // 60 % 60:02}:{x % 60:02}" if as_clock else f"{x}s" for x in span]
    assert overlap(*answered(list(span), form.format(*times))) == 1


@given(st.text("0123456789:.,-[] smino", max_size=30), st.sampled_from(["12s", [1, 2], [0, 0, 1, 1], "3"]))
def test_no_response_breaks_it(response, truth):
    assert accuracy(*answered(truth, response, tolerance=1)) in (0, 1)
    assert 0 <= (overlap(*answered(truth, response)) or 0) <= 1


@given(
    st.integers(0, 10**6),
    st.integers(0, 10**5),
    st.sampled_from(["B [{}, {}]", "B, from {}s to {}s.", "3 dogs ({}-{} seconds)"]),
)
def test_a_span_beside_an_answer_is_read(start, length, form):
    span = start / 100, (start + length) / 100
    assert stated_span(form.format(*span)) == span and stated_span(f"{span[0]} dogs, {span[1]} cats") == ()
