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
