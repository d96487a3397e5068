"""The second step of reinforcement learning: turn a group's rewards into a weight for each token."""

import math
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from vsrl.models import Trace
from vsrl.records import Episode
from vsrl.rewards.rubric import Scores
from vsrl.support import InputError
from vsrl.train.options import LearningOptions
from vsrl.train.rl.collect import Group, share_wrong
from vsrl.train.rl.endings import Calls, Ending, Point

NEGLIGIBLE = 0.02  # a smaller difference in worth is noise, and is not worth a backward pass
KNOWN_FROM = 0.95  # an answer this likely needs no more teaching
ANSWER_WEIGHT = 1  # in all, over a group's endings
LEAST_SHARE = 0.08  # of that weight, for an ending to be worth a backward pass
LIKELIEST_SHARE = 0.75  # of that weight, at most, for the ending where the answer is likeliest
CLEAR_GAIN = 1.4  # times the worth of answering at once. A path that gains less may be luck, and is imitated less
NEEDS_NO_LOOK = 0.65  # the worth of answering at once, above what a guess between two answers has
LEAST_SHORTFALL = 0.4  # a way that the policy takes already is taught too, or lessons for other questions undo it
EPSILON = 1e-4  # as in TRL

Advantage = float | list[float]  # of an episode, or of each of its turns


class Imitation(NamedTuple):
    """Tokens that the policy may not have sampled, to be made likelier."""

    trace: Trace
    weights: list[float]  # of each target, and never negative


@dataclass(frozen=True)
class Example:
    """An episode as the loss takes it."""

    trace: Trace
    advantages: list[float]  # of each target
    imitations: list[Imitation]


def compute_advantages(group: Group, of_episodes: Sequence[Advantage], options: LearningOptions) -> list[Example]:
    """Each turn has its episode's advantage, plus its own. The group's first example carries what is imitated."""
    examples = []
    imitations = best_ending(group, options.imitation) if options.imitation and group.endings else []
    if group.demonstration:
        weight = options.imitation * math.sqrt(share_wrong(group.rollouts, group.scores))
        imitations.append(imitate_whole(group.demonstration, weight))
    for index, (rollout, shared) in enumerate(zip(group.rollouts, of_episodes, strict=True)):
        advantages = []
        by_turn = shared if isinstance(shared, list) else [shared] * len(rollout.turns)
        for turn, given, own in zip(rollout.turns, by_turn, turn_advantages(group, index), strict=True):
            advantages += [given + options.likelihood * own] * (turn.end - turn.start)
        examples.append(Example(rollout.trace, advantages, imitations if index == 0 else []))
    return examples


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


def turn_advantages(group: Group, index: int) -> list[float]:
    """For each call of an episode: what the episode came to be worth, less what the point before the call is.

    A point is worth the mean of the episodes that pass through it, and of answering there. Detours take no part, so
    this is on-policy. The last turn is left to the rewards.
    """
    advantages = [0.0] * len(group.rollouts[index].turns)
    if not group.endings or group.scores[index] is None:
        return advantages
    paths = _own_paths(group)
    own = _path(group, index)
    for depth in range(len(own)):
        through = [own[:depth], *(path for path in paths if path[:depth] == own[:depth])]
        advantage = group.endings[own].worth - fmean(group.endings[path].worth for path in through)
        advantages[depth] = advantage if abs(advantage) >= NEGLIGIBLE else 0.0
    return advantages


def best_ending(group: Group, weight: float) -> list[Imitation]:
    """The best way to the known answer, weighted by how far the policy's own episodes fall short of it.

    Its turns may be a detour's, which no importance ratio could credit where the policy would never make them. So they
    are imitated, as in self-imitation learning: the best are made likelier, and the others are left alone.
    """
    best, shortfall = best_of(group)
    is_taken = all(path == best.point.calls for path in _own_paths(group))
    if (is_taken or shortfall < NEGLIGIBLE) and best.likelihood >= KNOWN_FROM:
        return []
    shares = _answer_shares(group, best.point.calls)
    imitations = [imitate(best.point, best.trace, weight, shortfall, shares.pop(best.point.calls))]
    for calls, share in shares.items():
        if share >= LEAST_SHARE:
            imitations.append(imitate_whole(group.endings[calls].trace, weight * ANSWER_WEIGHT * share))
    return imitations


def best_of(group: Group) -> tuple[Ending, float]:
    """The ending of greatest estimated worth, and the share of that worth which the group's own episodes lack.

    The share has a floor, and is lessened as far as the ending may be luck.
    """
    estimates = group.estimates
    best = max((calls for calls, ending in group.endings.items() if ending.point.is_clean), key=estimates.__getitem__)
    lacking = max(1 - fmean(estimates[path] for path in _own_paths(group)) / estimates[best], LEAST_SHORTFALL)
    stops_sooner = any(path[: len(best)] == best != path for path in _own_paths(group))
    if stops_sooner and best not in group.tried:  # a policy that is made to answer early guesses, and is sure of it
        return group.endings[best], 0
    return group.endings[best], lacking * clarity_of(best, estimates)


def clarity_of(best: Calls, worths: Mapping[Calls, float]) -> float:
    """From 0, if the best way may be luck, to 1."""
    if not best:  # that no look has helped yet is no reason to stop looking
        return float(worths[best] >= NEEDS_NO_LOOK)
    return min(math.log(worths[best] / worths[()], CLEAR_GAIN), 1) ** 2


def _answer_shares(group: Group, best: Calls) -> dict[Calls, float]:
    """Where to teach the answer: at the best ending and its rivals, by their worth.

    Taught at the best alone, the policy would learn to read only there, and a shorter way could never catch up. While
    no way is clearly best, the likeliest ending gets the most: it is the one that most often shows the answer at all.
    """
    shorter = [calls for calls in group.endings if set(calls) <= set(best)]
    rivals = [calls for calls in (*shorter, *_own_paths(group)) if group.endings[calls].point.is_clean]
    weights = {calls: group.estimates[calls] ** 2 for calls in rivals}
    doubt = LIKELIEST_SHARE * (1 - clarity_of(best, group.estimates))
    shares = {calls: (1 - doubt) * weight / sum(weights.values()) for calls, weight in weights.items()}
    clean = [ending for ending in group.endings.values() if ending.point.is_clean]
    likeliest = max(clean, key=lambda ending: ending.likelihood).point.calls
    return shares | {likeliest: shares.get(likeliest, 0) + doubt}


def imitate(point: Point, answered: Trace, weight: float, shortfall: float, answer_share: float = 1) -> Imitation:
    """The calls that lead to a point, the choice to answer there, and the answer."""
    label = range(len(point.tokens), answered.targets[0])
    decisions = [index for span in (*point.turns, label) for index in span]
    # The square root lets a small saving, such as one call fewer, count beside a wrong answer put right.
    weights = [weight * math.sqrt(shortfall)] * len(decisions)
    weights += [weight * ANSWER_WEIGHT * answer_share] * len(answered.targets)
    return Imitation(Trace(answered.tokens, decisions + answered.targets), weights)


def imitate_whole(trace: Trace, weight: float) -> Imitation:
    return Imitation(trace, [weight] * len(trace.targets))


def _path(group: Group, index: int) -> Calls:
    """To the point of the episode's last turn."""
    return tuple(step.action for step in group.rollouts[index].episode.steps[:-1])


def _own_paths(group: Group) -> list[Calls]:
    return [_path(group, index) for index, scores in enumerate(group.scores) if scores is not None]


def _spread(values: np.ma.MaskedArray, axis: int | None) -> np.ndarray:
    return np.ma.filled(values.std(axis=axis, ddof=1, keepdims=True), 0)
