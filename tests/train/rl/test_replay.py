"""What is imitated again from earlier trials."""

import pytest
from support import trainable

from vsrl.agent import Policy
from vsrl.envs import EnvSetup, load_settings
from vsrl.train.rl.experience import Experience, Trial
from vsrl.train.rl.replay import Replay, best_in_hindsight

ENV = {"system_prompt": "Look.", "tools": ["seek", "zoom"], "max_turn_tokens": 48, "overview": {"frames": 1}}
SEEK, ZOOM = "Action: seek(3)", "Action: zoom(top)"


@pytest.fixture(scope="module")
def policy(smolvlm):
    return Policy(trainable(smolvlm), EnvSetup(load_settings(ENV)))


def trial(gains, at_once=-2.0, task="0"):
    return Trial(task, [((), at_once, 1), *(((call,), gain, 0.86) for call, gain in gains.items())])


def remembering(task, trials, question="What is there at 3s?"):
    tasks = [task.model_copy(update={"id": str(id), "question": question, "answer": str(id)}) for id in range(6)]
    experience = Experience(tasks)
    experience.trials.extend(trials)
    return tasks, experience


def taught(policy, task, trials, question="What is there at 3s?", count=9, group=0, groups=1):
    """The targets of each lesson, as text."""
    lessons = Replay(policy, *remembering(task, trials, question)).draw(count, 1, "0", group, groups)
    return [policy.chat.read([x.trace.tokens[at] for at in x.trace.targets]).replace(" ", "") for x in lessons]


def test_a_lucky_way_gives_place_to_the_one_that_later_trials_bear_out(policy, task):
    lucky = trial({SEEK: 0.5, ZOOM: 1.5})
    assert taught(policy, task, [lucky]) == ["Action:zoom(top)Answer:0"]
    later = [trial({SEEK: 2, ZOOM: 0}, task="1")] * 3
    assert set(taught(policy, task, [lucky, *later])) == {"Action:seek(3)Answer:0", "Action:seek(3)Answer:1"}


def test_a_trial_that_missed_the_best_way_teaches_only_its_answer(policy, task):
    trials = [trial({ZOOM: 1.5}), *[trial({SEEK: 2, ZOOM: 0}, task="1")] * 3]
    assert set(taught(policy, task, trials)) == {"0", "Action:seek(3)Answer:1"}


def test_a_trial_in_which_no_look_helped_teaches_nothing(policy, task):
    assert taught(policy, task, [trial({SEEK: 0.1, ZOOM: -0.2})]) == []


@pytest.mark.parametrize(("trials", "clarity"), [(1, 0), (2, 1)])
def test_answering_at_once_must_have_been_right_twice(task, trials, clarity):
    sure = trial({SEEK: 0}, at_once=0)
    tasks, experience = remembering(task, [sure] * trials)
    assert best_in_hindsight(sure, experience.recall(tasks[0])) == ((), clarity)


def test_a_question_with_no_words_is_replayed_too(policy, task):
    assert taught(policy, task, [trial({SEEK: 2})], question="?") == ["0"]


def test_the_groups_of_a_batch_replay_different_trials(policy, task):
    trials = [trial({SEEK: 2}, task=str(id)) for id in range(6)]
    lessons = [x for group in range(3) for x in taught(policy, task, trials, count=2, group=group, groups=3)]
    assert len(lessons) == len(set(lessons)) == 6
