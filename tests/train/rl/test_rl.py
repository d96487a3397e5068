"""The three functions of reinforcement learning, and that together they raise a reward."""

import dataclasses
from statistics import fmean

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import read_rows, scripted, trainable, weights
from train.one_step import ONE_STEP, one_step
from trl import GRPOTrainer

import vsrl
from vsrl.agent import Policy, roll_out
from vsrl.envs import EnvSetup, load_settings
from vsrl.rewards.rubric import Rubric
from vsrl.train.grpo import grpo
from vsrl.train.options import GRPOOptions
from vsrl.train.rl.advantages import episode_advantages, examples_of, turn_advantages
from vsrl.train.rl.collect import collect

ENV = {"system_prompt": "Look.", "tools": ["seek", "zoom"], "max_turn_tokens": 48, "overview": {"frames": 1}}
SEEK, ZOOM = "Action: seek(3)", "Action: zoom(top)"
LETTERS = "def letters(task, episode):\n    return sum(map(str.isalpha, episode.steps[0].action)) / 4\n"


@pytest.fixture(scope="module")
def policy(smolvlm):
    return Policy(trainable(smolvlm), EnvSetup(load_settings(ENV)))


def collected(policy, task, scripts):
    def rollout(tasks, seeds):
        return roll_out(policy, tasks, 1, seeds, engine_class=scripted(scripts.__getitem__))

    plan = {0: (task, [str(row) for row in range(len(scripts))])}
    return collect(rollout, Rubric({"accuracy": 1}), plan)[0]


def test_a_reward_rises(smolvlm, tasks_file, tmp_path):
    (tmp_path / "mine.py").write_text(LETTERS)
    env = {"system_prompt": "", "max_turn_tokens": 4, "max_steps": 0, "overview": {"frames": 0}}
    sizes = {"num_generations": 16, "per_device_train_batch_size": 16, "max_steps": 25, "sample_steps": 0}
    rewards = {f"{tmp_path}/mine.py:letters": 1}
    grpo(
        GRPOOptions(
            model=smolvlm, tasks=tasks_file, output=tmp_path, env=env, rewards=rewards, learning_rate=2e-2, **sizes
        )
    )
    by_step = [entry["reward"] for entry in read_rows(tmp_path / "log.jsonl")[:-1]]
    assert fmean(by_step[-5:]) > fmean(by_step[:5]) + 0.2


def test_each_turn_gets_the_return_that_follows_it_less_that_of_its_peers(policy, task):
    scripts = [[SEEK, ZOOM, "Answer: 1"], [SEEK, "Answer: 1"], ["Answer: 1"]]
    group = collected(policy, task, scripts)
    by_turn = turn_advantages(group, [0.5, -0.1, -0.4])
    assert by_turn == [pytest.approx(each) for each in ([0.2, 0.3, 0.3], [0.2, -0.3], [-0.4])]
    [example, *_] = examples_of(group, by_turn)
    sizes = [len(policy.reply(turn)) for turn in scripts[0]]
    assert example.advantages == pytest.approx([0.2] * sizes[0] + [0.3] * (sizes[1] + sizes[2]))


def test_after_a_miss_another_look_beats_a_guess_and_the_shared_turn_gets_nothing(policy, task):
    scripts = [[SEEK, ZOOM, "Answer: 1"], [SEEK, ZOOM, "Answer: 1"], [SEEK, "Answer: 2"], [SEEK, "Answer: 3"]]
    group = collected(policy, task, scripts)
    assert turn_advantages(group, [0.5, 0.5, -0.5, -0.5]) == [[0, 0.5, 0], [0, 0.5, 0], [0, -0.5], [0, -0.5]]


def test_a_nudge_is_set_against_what_the_policy_does_unaided(policy, task):
    scripts = [[SEEK, "Answer: 1"]] * 2 + [[SEEK, ZOOM, "Answer: 1"], [SEEK, SEEK, "Answer: 1"], [ZOOM, "Answer: 1"]]
    group = collected(policy, task, scripts)
    nudged = [dataclasses.replace(x, nudged=y) for x, y in zip(group.rollouts, [None, None, 1, 1, 0], strict=True)]
    by_turn = turn_advantages(dataclasses.replace(group, rollouts=nudged), [0, 0, 0.5, -0.25, -1])
    assert by_turn == [[0, 0], [0, 0], [0, 0.5, 0.5], [0, -0.25, -0.25], [-1, -1]]


def test_a_group_with_no_signal_gets_other_tasks(smolvlm, tasks_file, tmp_path):
    played = []

    def varies_from_the_third_task_on(task, episode):
        played.append(task.id)
        return float(len(played) > 10)

    env = {"system_prompt": "", "max_turn_tokens": 4, "max_steps": 0, "overview": {"frames": 0}}
    sizes = {"num_generations": 4, "per_device_train_batch_size": 4, "max_steps": 1, "resample": 5}
    run = vsrl.grpo(
        model=smolvlm, tasks=tasks_file, output=tmp_path, env=env, rewards=[varies_from_the_third_task_on], **sizes
    )
    assert len(played) == 12 and len(set(played)) > 1
    assert run.history[0]["groups/no_signal"] == pytest.approx(2 / 3) and run.history[0]["grad_norm"] > 0


def test_a_users_loss_that_is_the_policy_gradient_gives_trls_update(smolvlm, tasks_file, tmp_path):
    (tmp_path / "mine.py").write_text(
        LETTERS + "def loss(new, old, advantages):\n    return -advantages * new\n"
        "def flat(new, old, advantages):\n    return new.sum()\n"
    )
    env = {"system_prompt": "", "max_turn_tokens": 4, "max_steps": 0, "overview": {"frames": 0}}
    options = {"model": smolvlm, "tasks": tasks_file, "env": env, "rewards": [f"{tmp_path}/mine.py:letters"]}
    options |= {"num_generations": 4, "per_device_train_batch_size": 4, "gradient_accumulation_steps": 2}
    losses = {"trl": None, "mine": f"{tmp_path}/mine.py:loss"}
    trls, mine = (vsrl.grpo(output=tmp_path / x, loss=losses[x], max_steps=1, **options).history[0] for x in losses)
    assert trls["grad_norm"] > 0 and mine["grad_norm"] == pytest.approx(trls["grad_norm"], rel=0.02)
    with pytest.raises(vsrl.InputError, match="loss: the function must return a tensor of the shape"):
        vsrl.grpo(output=tmp_path / "flat", loss=f"{tmp_path}/mine.py:flat", max_steps=1, **options)


@given(st.lists(st.lists(st.none() | st.sampled_from([0, 0.1, 1]), min_size=3, max_size=3), min_size=1, max_size=4))
def test_advantages_are_rewards_less_the_mean_of_those_that_count(table):
    groups = [[None if x is None else {"a": x, "idle": None} for x in row] for row in table]
    for row, advantages in zip(table, episode_advantages(groups, {"a": 2, "idle": 5}, "none"), strict=True):
        known = [x for x in row if x is not None]
        assert advantages == pytest.approx([0 if x is None else 2 * (x - fmean(known)) for x in row])
        assert len(set(known)) > 1 or advantages == [0, 0, 0]


@pytest.mark.parametrize(
    "scaling",
    [{"scale_rewards": x} for x in ("none", "group", "batch")]
    + [{"multi_objective_aggregation": "normalize_then_sum"}],
)
def test_advantages_are_those_of_trl(smolvlm, tasks_file, tmp_path, scaling):
    trainer = one_step({**ONE_STEP, "model": smolvlm, "tasks": tasks_file, "output": tmp_path, **scaling}, "fast")
    rewards, weights = torch.rand(8, 2, generator=torch.Generator().manual_seed(0)), {"a": 1, "b": 0.3}
    trainer.rollout_func = lambda *_: {"prompt_ids": [[1]] * 8, "completion_ids": [[1]] * 8, "logprobs": [[0.0]] * 8}
    trainer._calculate_rewards, trainer.reward_weights = lambda *_: rewards, torch.tensor(list(weights.values()))
    trainer.reward_funcs = trainer.reward_func_names = list(weights)
    trls = GRPOTrainer._generate_and_score_completions(trainer, [{"prompt": ""}] * 8)["advantages"]
    groups = [[dict(zip(weights, row, strict=True)) for row in group] for group in rewards.view(4, 2, 2).tolist()]
    ours = episode_advantages(groups, weights, trainer.scale_rewards, "multi_objective_aggregation" in scaling)
    assert np.ravel(ours) == pytest.approx(trls.numpy(), abs=1e-3)


def test_a_masked_episode_moves_no_baseline(smolvlm, tasks_file, tmp_path, monkeypatch):
    monkeypatch.setattr("train.one_step.ROWS", [[SEEK] * 4, ["Answer: 7"]] * 4)
    options = {**ONE_STEP, "model": smolvlm, "tasks": tasks_file, "mask_truncated_completions": True}
    one_step(options | {"output": tmp_path}, "fast")
    assert read_rows(tmp_path / "log.jsonl")[0]["grad_norm"] == 0


def test_the_fast_step_is_the_plain_one_with_nudges_too(adapters, tasks_file, tmp_path):
    options = {
        **ONE_STEP,
        "model": adapters["qwen3_vl"],
        "tasks": tasks_file,
        "explore": 0.5,
    }
    one_step(options | {"output": tmp_path / "plain"}, "plain")
    one_step(
        options | {"output": tmp_path / "fast", "per_device_train_batch_size": 8, "gradient_accumulation_steps": 1},
        "fast",
    )
    torch.testing.assert_close(weights(tmp_path / "fast"), weights(tmp_path / "plain"), atol=2e-6, rtol=1e-4)


def test_copies_of_a_task_differ_with_no_seeds(policy, task):
    assert len({tuple(each.episode.steps[0].action) for each in roll_out(policy, [task] * 3, temperature=1)}) == 3


def test_a_policy_that_goes_on_calling_when_it_has_no_tools_is_made_to_answer(policy, task):
    engine = scripted(lambda row: [[SEEK], ["Answer: 3"], ["7"]][row])  # the third is the first one's second try
    episodes = [each.episode for each in roll_out(policy, [task] * 2, max_steps=0, engine_class=engine)]
    assert [episode.answer for episode in episodes] == ["7", "3"]
