"""The second step of reinforcement learning: turn a group's rewards into a weight for each token."""

import reprlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Any

import numpy as np

from vsrl.models import Trace
from vsrl.records import Episode
from vsrl.rewards.rubric import Scores
from vsrl.support import InputError
from vsrl.train.rl.collect import Group

EPSILON = 1e-4  # as in TRL

Advantage = float | list[float]  # of an episode, or of each of its turns


@dataclass(frozen=True)
class Example:
    """An episode as the loss takes it."""

    trace: Trace
    advantages: list[float]  # of each target
    counts: bool = True  # or else it is masked


def examples_of(group: Group, of_episodes: Sequence[Advantage]) -> list[Example]:
    """A nudge is only ever made likelier. It comes however unlikely it is, so nothing would stop its fall."""
    examples = []
    for rollout, scores, given in zip(group.rollouts, group.scores, of_episodes, strict=True):
        advantages = []
        by_turn = given if isinstance(given, list) else [given] * len(rollout.turns)
        for number, (turn, advantage) in enumerate(zip(rollout.turns, by_turn, strict=True)):
            advantages += [max(advantage, 0) if number == rollout.nudged else advantage] * len(turn)
        examples.append(Example(rollout.trace, advantages, scores is not None))
    return examples


def turn_advantages(group: Group, returns: Sequence[float]) -> list[list[float]]:
    """Q(state, turn) - V(state), each as the mean return of the episodes that the policy played on from there.

    `returns` are measured from the first state's V, since ranks may share a group. Where no other episode is in a
    state, the baseline is that of the last state which has one.
    """
    paths = [tuple(step.action for step in rollout.episode.steps) for rollout in group.rollouts]
    reached: defaultdict[tuple[str, ...], dict[int, float]] = defaultdict(dict)
    for row, (rollout, scores) in enumerate(zip(group.rollouts, group.scores, strict=True)):
        # Counted before its nudge, an episode would lower the baselines, and poor nudges would then beat them.
        first = 0 if rollout.nudged is None else rollout.nudged + 1
        for depth in range(first, len(paths[row]) + 1) if scores is not None else ():
            reached[paths[row][:depth]][row] = returns[row]

    def advantage(row: int, turn: int) -> float:
        *states, after = (reached[paths[row][:depth]] for depth in range(turn + 2))
        baseline = next((mean(each.values()) for each in reversed(states[1:]) if each.keys() - {row}), 0)
        return mean(after.values()) - baseline if after else 0.0

    return [
        [0.0 if scores is None else advantage(row, turn) for turn in range(len(rollout.turns))]
        for row, (rollout, scores) in enumerate(zip(group.rollouts, group.scores, strict=True))
    ]


def episode_advantages(
    groups: list[list[Scores | None]], weights: Mapping[str, float], scale: str, normalise_each: bool = False
) -> list[list[float]]:
    """As TRL's `scale_rewards` and `multi_objective_aggregation` define them, for the whole groups of all ranks.

    An episode with no scores has no advantage, and is no part of its group's baseline.
    """
    table = [[[(scores or {}).get(name) for name in weights] for scores in group] for group in groups]
    rewards = np.ma.masked_invalid(np.array(table, dtype=float))  # [groups, episodes, rewards]
    if normalise_each:
        rewards = (rewards - rewards.mean(axis=1, keepdims=True)) / (_spread(rewards, axis=1) + EPSILON)
    totals = (rewards * np.array(list(weights.values()))).sum(axis=2)
    advantages = totals - totals.mean(axis=None if normalise_each else 1, keepdims=True)
    if normalise_each or scale != "none":
        advantages /= _spread(totals, axis=1 if scale == "group" and not normalise_each else None) + EPSILON
    # Rounding would leave equal rewards with advantages that are not quite zero.
    is_tied = (totals.max(axis=1) == totals.min(axis=1)).filled(True)
    return np.where(is_tied[:, None], 0, advantages.filled(0)).tolist()


def users_advantages(
    function: Callable[..., Any], rewards: list[float | None], episodes: list[Episode]
) -> list[Advantage]:
    """Of one group. An episode with no reward is kept from the function, and has no advantage."""
    counted = [index for index, reward in enumerate(rewards) if reward is not None]
    advantages: list[Advantage] = [0.0] * len(rewards)
    if not counted:
        return advantages
    given = function([rewards[index] for index in counted], [episodes[index] for index in counted])
    try:
        for index, values in zip(counted, given, strict=True):
            values = np.asarray_chkfinite(values, dtype=float)
            advantages[index] = np.broadcast_to(values, len(episodes[index].steps)).tolist()
    except (TypeError, ValueError) as error:
        raise InputError(
            f"advantages: the function gave {reprlib.repr(given)} for {len(counted)} episodes; "
            "return for each a finite number, or a list with one for each of its steps"
        ) from error
    return advantages


def _spread(values: np.ma.MaskedArray, axis: int | None) -> np.ndarray:
    return np.ma.filled(values.std(axis=axis, ddof=1, keepdims=True), 0)
