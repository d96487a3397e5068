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
    # The differences 1, 1, 0 and -1, five times, have a mean of 0.25 and a standard error of 0.1902.
    # With 19 degrees of freedom, Student's t is 2.093.
    expected = {"gain": 0.25, "ci95": pytest.approx([0.25 - 0.3981, 0.25 + 0.3981], abs=1e-3)}
    assert paired_gain(episodes("0011" * 5, 1), episodes("1110" * 5, 1)) == expected
    assert paired_gain(episodes("00001111" * 5, 2), episodes("11111100" * 5, 2)) == expected
