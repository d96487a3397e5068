import json
from collections import Counter

import pytest

from vsrl.train.options import CurriculumOptions
from vsrl.train.rl.curriculum import Curriculum


@pytest.fixture
def tasks(task):
    """Five each of 4, 8 and 16 seconds."""
    return [task.model_copy(update={"id": f"{end} {n}", "end": end}) for end in (4, 8, 16) for n in range(5)]


def lengths(tasks):
    return Counter(task.end for task in tasks)


def test_steps_advance_it_and_earlier_stages_are_mixed_in(tasks):
    curriculum = Curriculum(tasks, CurriculumOptions(seconds=[2, 4, 8], steps=3, earlier_share=0.4), seed=0)
    dealt = []
    for step in range(12):
        curriculum.advance_if_due(step)
        dealt.append(lengths(curriculum.sample(1000)))
    assert [max(counts) for counts in dealt] == [4] * 3 + [8] * 3 + [16] * 6
    assert dealt[-1] == pytest.approx({4: 200, 8: 200, 16: 600}, abs=45)


def test_only_success_on_the_current_stage_advances_it(tasks):
    curriculum = Curriculum(tasks, CurriculumOptions(seconds=[4, 8], success=0.75, window=4), seed=0)
    stages = []
    for id, rights in [("4 0", [1, 1, 1]), ("4 0", [0]), ("4 0", [1] * 9), ("8 0", [0, 0, 1, 1]), ("8 0", [1])]:
        curriculum.record([(id, bool(right)) for right in rights])
        curriculum.advance_if_due(0)
        stages.append(curriculum.stage)
    assert stages == [0, 1, 1, 1, 2]


def test_every_task_is_dealt_before_any_is_dealt_again(tasks):
    first, second = (curriculum.sample(15) for curriculum in [Curriculum(tasks, None, seed=0)] * 2)
    assert first != second and {task.id for task in first} == {task.id for task in second} == {x.id for x in tasks}


def test_its_state_is_all_that_it_needs(tasks):
    original, copy = (Curriculum(tasks, CurriculumOptions(seconds=[4], steps=1), seed=0) for _ in range(2))
    original.sample(7)
    original.advance_if_due(1)
    copy.restore(json.loads(json.dumps(original.state())))
    assert copy.sample(20) == original.sample(20)


def test_tasks_that_are_worded_like_solved_ones_come_less_often_until_those_fail(task):
    questions = [f"{start} at {second}s?" for start in ("Easy", "Hard") for second in range(10)]
    tasks = [task.model_copy(update={"id": question, "question": question}) for question in questions]
    curriculum, copy = (Curriculum(tasks, None, seed=0, focus=0.75) for _ in range(2))

    def easy_share():
        return sum(task.id.startswith("Easy") for _ in range(1000) for task in curriculum.sample(1)) / 1000

    curriculum.record([("Easy at 1s?", True), ("Hard at 1s?", False)] * 60)
    assert easy_share() == pytest.approx(0.2, abs=0.04)
    copy.restore(json.loads(json.dumps(curriculum.state())))
    assert copy.sample(20) == curriculum.sample(20)
    curriculum.record([("Easy at 2s?", False)] * 100)
    assert easy_share() == pytest.approx(0.5, abs=0.04)


def test_focus_keeps_like_questions_apart_in_a_batch(task):
    questions = [f"{start} at {second}s?" for start in ("Who", "What", "Where", "Why") for second in range(10)]
    tasks = [task.model_copy(update={"id": question, "question": question}) for question in questions]

    def share_alike(focus):
        curriculum = Curriculum(tasks, None, seed=0, focus=focus)
        pairs = [curriculum.sample(2) for _ in range(300)]
        return sum(first.id.split()[0] == second.id.split()[0] for first, second in pairs) / 300

    assert share_alike(0.5) < 0.03 and share_alike(0) > 0.15
