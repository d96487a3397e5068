import pytest

from vsrl.train.monitoring.curves import captions, curves

CALLS, FAMILIES = "Calls in an episode", "Accuracy by family"


def log(steps, **more):
    """Every fourth batch has the questions that need `zoom`."""
    rare = {"calls/zoom": 1.0, "accuracy/family/corner": 0.5}
    return [
        {"step": n, "calls/zoom": 0.0, "accuracy": 1, **more, **(rare if n % 4 == 1 else {})}
        for n in range(1, steps + 1)
    ]


def test_small_batches_are_pooled_so_that_a_tool_in_use_does_not_look_dead():
    entries = log(12, **{"episodes/count": 16})
    assert curves(entries)[CALLS]["zoom"] == [[4.5, 5.5, 6.5, 7.5, 8.5], [0.25] * 5]
    assert curves(entries)[FAMILIES]["corner"] == [[4.5, 5.5, 6.5, 7.5, 8.5], [0.5] * 5]
    assert captions(entries)[CALLS] == "A point is the mean of 8 logged steps, with 128 episodes."
    assert captions(entries)[FAMILIES].endswith("with 128 episodes in all.")


@pytest.mark.parametrize(
    ("entries", "points", "caption"),
    [
        (log(3, **{"episodes/count": 16}), 1, "the mean of 3 logged steps, with 48 episodes."),
        (log(3, **{"episodes/count": 512}), 3, "one logged step, with 512 episodes."),
        (log(3, **{"episodes/count": 0}), 3, "one logged step."),
        (log(30), 26, "the mean of 5 logged steps."),
    ],
)
def test_a_caption_says_what_the_log_knows(entries, points, caption):
    assert len(curves(entries)[CALLS]["zoom"][0]) == points and captions(entries)[CALLS] == f"A point is {caption}"


def test_each_validation_is_a_point_of_its_own():
    entries = [{"step": n, "validation/accuracy": n % 2, "validation/count": 40} for n in range(20)]
    assert curves(entries)["Validation"]["accuracy"][1] == [0, 1] * 10
    assert captions(entries)["Validation"] == "A point is one logged step, with 40 episodes in all."
