import pytest
from rewards.test_outcome import answered

from vsrl.eval.compare import outcomes, paired_gain


def episodes(rights, per_video):
    played = [answered("7", "7" if right == "1" else "0")[1] for right in rights]
    names = [{"id": str(number), "video": str(number // per_video)} for number in range(len(rights))]
    return outcomes(
        [x.model_copy(update={"task": x.task.model_copy(update=y)}) for x, y in zip(played, names, strict=True)]
    )


def test_questions_about_one_video_count_as_one_draw():
    # The differences 1, 1, 0 and -1, five times, have 13.75 as their sum of squares. Student's t is 2.093.
    for each, half in [(1, 2.093 * (13.75 * 20 / 19 + 2) ** 0.5 / 20), (2, 2.093 * (55 * 20 / 19 + 2) ** 0.5 / 40)]:
        before, after = ("".join(digit * each for digit in rights) * 5 for rights in ("0011", "1110"))
        expected = {"gain": 0.25, "left_out": 0, "ci95": pytest.approx([0.25 - half, 0.25 + half], abs=1e-4)}
        assert paired_gain(episodes(before, each), episodes(after, each)) == expected


def test_a_few_equal_results_do_not_show_that_two_policies_are_equal():
    low, high = paired_gain(episodes("0011" * 5, 1), episodes("0011" * 5, 1))["ci95"]
    assert low < -0.1 and high > 0.1


@pytest.mark.parametrize("mishap", [{"failure": "429 Too Many Requests"}, {"is_cut_off": True}])
def test_a_task_that_was_not_measured_is_left_out_and_not_counted_as_wrong(mishap):
    played = [answered("7", "7")[1] for _ in range(20)]
    played = [x.with_task(x.task.model_copy(update={"id": str(n), "video": str(n)})) for n, x in enumerate(played)]
    unlucky = [x.model_copy(update={"answer": None, **mishap}) for x in played[:10]] + played[10:]
    paired = paired_gain(outcomes(unlucky, without_cut_off=True), outcomes(played))
    assert (paired["gain"], paired["left_out"]) == (0, 10) and paired["ci95"][0] < 0
