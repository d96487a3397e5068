"""GRPO imitates a task's demonstration where the policy fails it, and looks for no other way."""

import math

import pytest
from support import scripted, trainable

from vsrl.agent import Policy, roll_out
from vsrl.envs import EnvSetup, RunningEpisode, load_settings
from vsrl.models import load_for_inference, score_plainly
from vsrl.records import read_tasks, write_episodes
from vsrl.rewards.rubric import Rubric
from vsrl.train.grpo import grpo
from vsrl.train.options import GRPOOptions, LearningOptions
from vsrl.train.rl.advantages import compute_advantages
from vsrl.train.rl.collect import collect
from vsrl.train.rl.demonstrations import Demonstrations

ENV = {"system_prompt": "", "tools": ["seek"], "max_steps": 1, "max_turn_tokens": 40, "overview": {"frames": 0}}
OPTIONS = LearningOptions(imitation=2, detours=2)


@pytest.fixture(scope="module")
def policy(smolvlm):
    return Policy(trainable(smolvlm), EnvSetup(load_settings(ENV)))


def shown(setup, task):
    running = RunningEpisode(setup, task)
    running.step("Thought: Look.\nAction: seek(3)")
    running.step(f"Answer: {task.answer}")
    return running.episode()


def group_of(policy, task, answers, episodes):
    def rollout(tasks, seeds):
        return roll_out(policy, tasks, 1, seeds, engine_class=scripted(lambda row: [f"Answer: {answers[row]}"]))

    plan, known = {0: (task, list("abcd"))}, Demonstrations(policy, episodes)
    return collect(policy, policy.vlm.network, rollout, Rubric({"accuracy": 1}), plan, OPTIONS, demonstrations=known)[0]


@pytest.mark.parametrize("wrong", [0, 1, 4])
def test_it_is_imitated_whole_as_far_as_the_group_fails(policy, task, wrong):
    episode = shown(policy.setup, task.model_copy(update={"id": "another"}))
    group = group_of(policy, task, ["wrong"] * wrong + [task.answer] * (4 - wrong), [episode])
    imitations = [each for example in compute_advantages(group, [0.0] * 4, OPTIONS) for each in example.imitations]
    assert not group.endings and len(imitations) == bool(wrong)
    for trace, weights in imitations:
        assert trace.targets == policy.replay(episode).targets and set(weights) == {2 * math.sqrt(wrong / 4)}


def test_a_task_with_none_is_explored_though_it_shares_an_id(policy, task):
    other = task.model_copy(update={"question": "Something else?"})
    group = group_of(policy, task, ["wrong"] * 4, [shown(policy.setup, other)])
    assert group.demonstration is None and len(group.endings) > 1


def test_training_makes_it_likelier(smolvlm, tasks_file, tmp_path):
    setup = EnvSetup(load_settings(ENV))
    episodes = [shown(setup, task) for task in read_tasks(tasks_file)]
    write_episodes(tmp_path / "shown.jsonl", episodes)
    sizes = {"num_generations": 2, "per_device_train_batch_size": 2, "max_steps": 6, "sample_steps": 0}
    how = {"demonstrations": tmp_path / "shown.jsonl", "imitation": 1, "replays": 1, "learning_rate": 1e-2}
    grpo(GRPOOptions(model=smolvlm, tasks=tasks_file, output=tmp_path / "run", env=ENV, **sizes, **how))

    def first_turn(name):
        policy = Policy(load_for_inference(name, "float32"), setup)
        logprobs = score_plainly(policy.vlm, policy.vlm.network, [policy.replay(episodes[0])]).logprobs
        return logprobs[: len(policy.reply(episodes[0].steps[0].action))].mean().item()

    assert first_turn(str(tmp_path / "run")) > first_turn(smolvlm) + 0.3


def test_they_need_imitation(tasks_file, tmp_path):
    with pytest.raises(ValueError, match="demonstrations need imitation"):
        GRPOOptions(tasks=tasks_file, output=tmp_path, demonstrations=tasks_file)
