"""What each plan is expected to be worth to a question, from how it has done on the others.

A plan is a path with the source of each argument in place of its value, as in `seek(number 1), zoom("top")`.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Plan = tuple[str, ...]


class Estimate(NamedTuple):
    mean: float
    spread: float  # in standard deviations of a value
    is_confirmed: bool = False


class Regression:
    """Of what a plan's last call adds, on a question's wording. It is Bayesian, and starts from adding nothing."""

    def __init__(self, words: int, prior: float) -> None:
        self.outcomes: list[float] = []
        self._prior = prior  # the more of a plan is guessed, the less likely a policy is to make its calls
        self._weights, self._covariance = np.zeros(words + 1), np.eye(words + 1)

    def add(self, wording: np.ndarray, outcome: float) -> None:
        self.outcomes.append(outcome)
        features = np.append(wording, 1)
        direction = self._covariance @ features
        gain = direction / (1 + features @ direction)
        self._weights += gain * (outcome - features @ self._weights)
        self._covariance -= np.outer(gain, direction)

    def beats_chance(self, confidence: float) -> bool:
        """The odds of its score must also outweigh its prior, since among many guesses some are lucky."""
        return standard_score(self.outcomes) >= confidence * math.sqrt(1 - math.log(self._prior) / 2)

    def predict(self, wording: np.ndarray, is_confirmed: bool) -> Estimate:
        """The wording counts only once the plan is confirmed, or each plan would seem to suit some wording."""
        if not is_confirmed:
            count = len(self.outcomes) + 1
            return Estimate(self._prior * sum(self.outcomes) / count, self._prior / math.sqrt(count))
        features = np.append(wording, 1)
        mean, variance = features @ self._weights, features @ self._covariance @ features
        return Estimate(self._prior * float(mean), self._prior * math.sqrt(variance), True)


def standard_score(outcomes: Sequence[float]) -> float:
    """By how many standard errors their mean lies above 0. It is at most the root of their number."""
    return sum(outcomes) / (math.hypot(*outcomes) or 1)


def estimates(added: dict[Plan, Regression], wording: np.ndarray, confidence: float) -> dict[Plan, Estimate]:
    """Of whole plans. Those that differ only in their constant words are confirmed together."""
    confirmed = {_without_constants(plan) for plan in added if added[plan].beats_chance(confidence)}
    known: dict[Plan, Estimate] = {}
    for plan in sorted(added, key=len):
        last = added[plan].predict(wording, _without_constants(plan) in confirmed)
        known[plan] = last._replace(mean=mean_before(known, plan) + last.mean)
    return known


def _without_constants(plan: Plan) -> Plan:
    return (*plan[:-1], *(re.sub(r'"[^"]*"', '""', call) for call in plan[-1:]))


def mean_before(known: dict[Plan, Estimate], plan: Plan) -> float:
    """Of all but its last call. Calls that show nothing do no harm."""
    return max(known[plan[:-1]].mean, 0) if len(plan) > 1 and plan[:-1] in known else 0
