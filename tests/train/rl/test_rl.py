"""The three functions of reinforcement learning, and that together they raise a reward."""

import math
from random import Random
from statistics import fmean

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import read_rows, scripted, trainable, weights
from train.one_step import ONE_STEP, one_step

from vsrl.agent import Policy, roll_out
from vsrl.envs import EnvSetup, load_settings
from vsrl.models import Trace, load_for_inference, score_plainly
from vsrl.rewards.rubric import Rubric
from vsrl.train.grpo import grpo
from vsrl.train.options import GRPOOptions, LearningOptions
from vsrl.train.rl.advantages import (
    ANSWER_WEIGHT,
    LEAST_SHARE,
    best_ending,
    best_of,
    episode_advantages,
    turn_advantages,
)
from vsrl.train.rl.collect import Group, collect
from vsrl.train.rl.endings import (
    CALL_DISCOUNT,
    FRAME_DISCOUNT,
    GUESS_PRIOR,
    SURE_ENOUGH,
    Ending,
    points_of,
    retrace,
    take_detours,
)
from vsrl.train.rl.experience import Tally, estimate_worths, well_tried

ENV = {"system_prompt": "Look.", "tools": ["seek", "zoom"], "max_turn_tokens": 48, "overview": {"frames": 1}}
SEEK, ZOOM = "Action: seek(3)", "Action: zoom(top)"
DISCOUNT = CALL_DISCOUNT * FRAME_DISCOUNT  # of either, since each shows one frame
LETTERS = "def letters(task, episode):\n    return sum(map(str.isalpha, episode.steps[0].action)) / 4\n"


@pytest.fixture(scope="module")
def policy(smolvlm):
    return Policy(trainable(smolvlm), EnvSetup(load_settings(ENV)))


def collected(policy, task, scripts, recalled=None, **options):
    def rollout(tasks, seeds):
        return roll_out(policy, tasks, 1, seeds, engine_class=scripted(scripts.__getitem__))

    plan = {0: (task, [str(row) for row in range(len(scripts))])}
    rubric, options = Rubric({"accuracy": 1}), LearningOptions(**options)
    return collect(policy, policy.vlm.network, rollout, rubric, plan, options, lambda task: recalled or {})[0]


def with_likelihoods(group, likelihood_of, recalled=None):
    endings = {calls: Ending(x.point, x.trace, likelihood_of(calls)) for calls, x in group.endings.items()}
    recalled = recalled or {}
    return Group(group.rollouts, group.scores, endings, estimate_worths(endings, recalled), well_tried(recalled))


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


def test_imitation_teaches_the_answer_with_no_reward(smolvlm, task, tasks_file, tmp_path):
    env = {"system_prompt": "", "max_turn_tokens": 12, "max_steps": 0, "overview": {"frames": 0}}
    sizes = {"num_generations": 2, "per_device_train_batch_size": 2, "max_steps": 6, "sample_steps": 0}
    sizes["rewards"] = {"overlap": 1}  # which does not apply, so that no episode has an advantage
    grpo(
        GRPOOptions(model=smolvlm, tasks=tasks_file, output=tmp_path, env=env, imitation=1, learning_rate=1e-2, **sizes)
    )
    before, after = (
        Policy(load_for_inference(name, "float32"), EnvSetup(load_settings(env))) for name in (smolvlm, str(tmp_path))
    )
    likelihoods = [collected(x, task, [["Answer: 1"]], imitation=1).endings[()].likelihood for x in (before, after)]
    assert likelihoods[1] > 5 * likelihoods[0]


def test_an_endings_likelihood_is_that_of_the_answer_after_its_label(policy, task):
    group = collected(policy, task, [[SEEK, "Answer: 1"], [SEEK, "Answer: 7"]], likelihood=1)
    assert list(group.endings) == [(), (SEEK,)]
    sampled = group.rollouts[1].trace
    expected = score_plainly(policy.vlm, policy.vlm.network, [Trace(sampled.tokens, sampled.targets[-2:])])
    assert math.log(group.endings[SEEK,].likelihood) == pytest.approx(expected.logprobs.sum().item(), abs=1e-3)


def test_detours_try_each_tool_at_each_depth_and_only_where_the_group_fails(policy, task):
    def detours(answer):
        group = collected(policy, task, [[SEEK, f"Answer: {answer}"]] * 2, imitation=1, detours=4)
        points = [ending.point for calls, ending in group.endings.items() if calls not in [(), (SEEK,)]]
        return sorted((len(point.calls), point.running.steps[-1].tool) for point in points)

    assert detours(1) == [(1, "seek"), (1, "zoom"), (2, "seek"), (2, "zoom")] and detours(7) == []


def test_a_detour_has_the_tokens_of_an_episode_that_makes_its_calls(policy, task):
    group = collected(policy, task, [[SEEK, "Answer: 1"]], imitation=1, detours=4)
    for calls, ending in group.endings.items():
        [rollout] = collected(policy, task, [[*calls, "Answer: 7"]]).rollouts
        assert rollout.trace.tokens == ending.trace.tokens
        assert [range(turn.start, turn.end) for turn in rollout.turns[:-1]] == ending.point.turns


def test_each_turn_gets_its_own_credit(policy, task):
    group = collected(policy, task, [[SEEK, ZOOM, "Answer: 1"], [SEEK, "Answer: 1"], ["Answer: 1"]], likelihood=1)
    # The seek shows the answer, and the zoom adds only certainty.
    group = with_likelihoods(group, lambda calls: SURE_ENOUGH + len(calls) / 10 if calls else 0.1 * SURE_ENOUGH)
    root = fmean([0.1, DISCOUNT**2, DISCOUNT, 0.1])
    after_seek = fmean([DISCOUNT, DISCOUNT**2, DISCOUNT])
    assert turn_advantages(group, 0) == pytest.approx([DISCOUNT**2 - root, DISCOUNT**2 - after_seek, 0])
    assert turn_advantages(group, 1) == pytest.approx([DISCOUNT - root, 0]) and turn_advantages(group, 2) == [0]


def test_of_two_calls_that_show_the_answer_the_one_with_fewer_frames_is_best(smolvlm, task):
    policy = Policy(trainable(smolvlm), EnvSetup(load_settings(ENV | {"tools": ["scan", "seek"]})))
    group = collected(policy, task, [["Action: scan(3, 9)", "Answer: 7"], [SEEK, "Answer: 7"]], likelihood=1)
    best, shortfall = best_of(with_likelihoods(group, lambda calls: 1.0 if calls else 0.1))
    assert best.point.calls == (SEEK,) and shortfall > 0.05


def test_a_detour_is_imitated_if_it_is_best_and_moves_no_baseline(policy, task):
    group = collected(policy, task, [[SEEK, "Answer: 1"]] * 2, imitation=1, detours=4)
    lucky = next(calls for calls in group.endings if len(calls) == 2)
    good, bad = (with_likelihoods(group, lambda calls, p=p: p if calls == lucky else 0.1) for p in (1, 0))
    assert turn_advantages(good, 0) == turn_advantages(bad, 0)

    def imitated(group):
        trace, weights = best_ending(group, 1)[0]
        assert min(weights) >= 0
        return policy.chat.read([trace.tokens[at] for at, weight in zip(trace.targets, weights, strict=True) if weight])

    assert imitated(good).replace(" ", "") == f"{''.join(lucky)}Answer: 7".replace(" ", "")
    assert imitated(bad) == "7"  # no look helped, which is no reason to stop looking


def test_while_no_way_is_clearly_best_the_answer_is_taught_most_where_it_is_likeliest(policy, task):
    group = collected(policy, task, [[SEEK, "Answer: 1"]], imitation=1, detours=4)
    likeliest = next(calls for calls in group.endings if len(calls) == 2)
    unclear = with_likelihoods(group, lambda calls: 0.15 if calls == likeliest else 0.1)
    assert best_of(unclear)[0].point.calls == ()
    lessons = best_ending(unclear, 1)
    assert max(lessons, key=lambda lesson: lesson.weights[-1]).trace == group.endings[likeliest].trace
    assert sum(lesson.weights[-1] for lesson in lessons) == pytest.approx(ANSWER_WEIGHT, abs=LEAST_SHARE)


def test_a_way_that_the_policy_takes_is_taught_until_it_is_sure_of_the_answer(policy, task):
    group = collected(policy, task, [[SEEK, "Answer: 7"]] * 2, imitation=1)
    unsure, sure = (with_likelihoods(group, lambda calls, p=p: p if calls else 0.1) for p in (0.8, 0.99))
    assert min(best_ending(unsure, 1)[0].weights) > 0.5 and best_ending(sure, 1) == []


@pytest.mark.parametrize(
    ("calls", "guesses"),
    [(["seek(3)"], 0), (["seek(0)"], 0), (["seek(2)"], 1), (["seek(2)", "seek(2.0)"], 1), (["seek(2)", "seek(1)"], 2)],
)
def test_a_number_that_the_policy_was_not_shown_lowers_the_prior(policy, task, calls, guesses):
    asked = task.model_copy(update={"question": "What is there at 0:03?"})
    point = retrace(policy, asked, tuple(f"Action: {call}" for call in calls))[-1]
    assert point.prior == pytest.approx(point.discount * GUESS_PRIOR**guesses)


def test_detours_go_on_most_often_from_a_call_that_keeps_coming_up(policy, task):
    group = collected(policy, task, [[SEEK, "Answer: 1"], ["Action: seek(2)", "Answer: 1"]], imitation=1)
    points = points_of(group.rollouts)
    found = [x for seed in range(6) for x in take_detours(policy, points, 4, Random(seed), {(SEEK,): 50}, set())]
    origins = [point.calls[0] for point in found if len(point.calls) == 2]
    assert origins.count(SEEK) >= 0.9 * len(origins) > 5


def test_a_call_that_paid_for_like_questions_is_tried_and_beats_a_lucky_one(policy, task):
    recalled = {(): Tally(total=-10, weight=5), (ZOOM,): Tally(total=5, weight=5), (SEEK,): Tally(total=0, weight=5)}
    group = collected(policy, task, [[SEEK, "Answer: 1"]], recalled, imitation=1, analogies=1)
    assert set(group.endings) == {(), (SEEK,), (ZOOM,)}
    likelihoods = {(): 0.1, (SEEK,): 0.5, (ZOOM,): 0.3}.get
    assert best_of(with_likelihoods(group, likelihoods))[0].point.calls == (SEEK,)
    assert best_of(with_likelihoods(group, likelihoods, recalled))[0].point.calls == (ZOOM,)


@pytest.mark.parametrize("stop", [(), (SEEK,)])
def test_answering_sooner_is_imitated_only_if_it_was_right_for_like_questions_too(policy, task, stop):
    group = collected(policy, task, [[SEEK, ZOOM, "Answer: 7"]], imitation=1)

    def likelihood_of(calls):
        return 1.0 if len(calls) >= len(stop) else 0.1

    def shortfall(gain):
        recalled = {stop: Tally(total=gain, weight=1)} if gain is not None else {}
        best, shortfall = best_of(with_likelihoods(group, likelihood_of, recalled))
        return shortfall if best.point.calls == stop else 0

    same_gain = 2 if stop else 0
    assert shortfall(None) == 0 and shortfall(same_gain - 3) < 0.01 and shortfall(same_gain) > 0.2


def test_a_bad_call_is_never_imitated_and_nor_is_what_is_known(policy, task):
    group = collected(policy, task, [["Action: seek(99)", "Answer: 7"]], imitation=1)
    [(trace, _)] = best_ending(with_likelihoods(group, lambda calls: 1.0 if calls else 0.1), 1)
    assert trace.tokens == group.endings[()].trace.tokens
    solved = collected(policy, task, [["Answer: 7"]], imitation=1)
    assert best_ending(with_likelihoods(solved, lambda calls: 0.99), 1) == []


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
    rewards = {"accuracy": 1, "economy": 0.3, "evidence": 0.2}
    trainer = one_step(
        {**ONE_STEP, "model": smolvlm, "tasks": tasks_file, "output": tmp_path, "rewards": rewards, **scaling}, "fast"
    )
    ours = [example.advantages[0] for example in trainer._examples]
    assert np.abs(ours).max() > 0.1 and ours == pytest.approx(list(trainer._logs["advantages"]), abs=1e-3)


def test_a_masked_episode_moves_no_baseline(smolvlm, tasks_file, tmp_path, monkeypatch):
    monkeypatch.setattr("train.one_step.ROWS", [[SEEK] * 4, ["Answer: 7"]] * 4)
    options = {**ONE_STEP, "model": smolvlm, "tasks": tasks_file, "mask_truncated_completions": True}
    one_step(options | {"output": tmp_path}, "fast")
    assert read_rows(tmp_path / "log.jsonl")[0]["grad_norm"] == 0


def test_the_fast_step_is_the_plain_one_with_exploration_too(adapters, tasks_file, tmp_path):
    options = {
        **ONE_STEP,
        "model": adapters["qwen3_vl"],
        "tasks": tasks_file,
        "likelihood": 1,
        "imitation": 1,
        "detours": 3,
    }
    one_step(options | {"output": tmp_path / "plain"}, "plain")
    one_step(
        options | {"output": tmp_path / "fast", "per_device_train_batch_size": 8, "gradient_accumulation_steps": 1},
        "fast",
    )
    torch.testing.assert_close(weights(tmp_path / "fast"), weights(tmp_path / "plain"), atol=2e-6, rtol=1e-4)


def test_copies_of_a_task_differ_with_no_seeds(policy, task):
    assert len({tuple(each.episode.steps[0].action) for each in roll_out(policy, [task] * 3, temperature=1)}) == 3
