"""What each call has been worth for questions that are worded alike.

In one group, the call after which the answer is likeliest is often just lucky. Over several, luck cancels out.
"""

import math
from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from vsrl.envs.analogy import LEAST_LIKENESS, Analogy
from vsrl.records import Task
from vsrl.train.rl.endings import SURE_ENOUGH, Calls, Ending

GROUPS_KEPT = 256
FADING = 0.82  # for each later trial of a like question, since an old one says what a weaker policy could read
SHARPNESS = 4  # the power of the likeness in a weight, so that the nearest questions decide
ENOUGH_TRIES = 0.9  # of a path, for it to count as tried
USUAL_LUCK = 0.4  # until losses have been seen
NEARLY_AS_WELL = 0.75  # the share of the best path's gain for which a cheaper one is tried again
LEAST_RIVALLED = 1  # the gain of the best path, below which the search for a better one comes first
RIVAL_TRIALS = 3  # with fewer, a cheap path may have paid by luck
FLOOR = 0.02  # added to a likelihood, so that a ratio of two tiny ones is not taken for a gain


class Trial(NamedTuple):
    """What one group found."""

    task: str
    gains: list[tuple[Calls, float, float]]  # each path, the log-likelihood that its last call adds, and its prior


@dataclass
class Tally:
    total: float = 0
    weight: float = 0
    squared_losses: float = 0
    losses: float = 0
    trials: int = 0
    prior: float = 1  # of the whole path, for its calls, frames and guesses

    def add(self, gain: float, weight: float = 1) -> None:
        self.total += weight * gain
        self.weight += weight
        self.trials += 1
        if gain < 0:
            self.squared_losses += weight * gain**2
            self.losses += weight


Recalled = Mapping[Calls, Tally]


class Experience:
    """Every rank holds one and adds the same trials."""

    def __init__(self, tasks: list[Task]) -> None:
        self._questions = {task.id: task.question for task in tasks}
        self.trials: deque[Trial] = deque(maxlen=GROUPS_KEPT)

    def recall(self, task: Task) -> Recalled:
        """The gains of the paths that were tried on similar questions, with their calls reworded for this one."""
        tallies: defaultdict[Calls, Tally] = defaultdict(Tally)
        freshness = 1.0
        for trial in reversed(self.trials):
            analogy = Analogy(self._questions[trial.task], task.question)
            if analogy.likeness >= LEAST_LIKENESS:
                weight = analogy.likeness**SHARPNESS
                for calls, gain, prior in trial.gains:
                    tally = tallies[tuple(map(analogy.reword, calls))]
                    tally.add(gain, weight * freshness)
                    tally.prior = prior
                freshness *= FADING**weight
        return dict(tallies)

    def restore(self, rows: list[Any]) -> None:
        for task, gains in rows:
            self.trials.append(Trial(task, [(tuple(calls), gain, prior) for calls, gain, prior in gains]))


def trial_of(task: Task, endings: Mapping[Calls, Ending]) -> Trial:
    points = [ending.point for ending in endings.values() if ending.point.is_clean]
    return Trial(task.id, [(point.calls, _gain(endings, point.calls), point.prior) for point in points])


def most_promising(recalled: Recalled) -> list[Calls]:
    """Paths in the order to try them. Before each come its shortenings that are untried, lest a needless call stick."""

    def hope(calls: Calls) -> float:
        tallies = [recalled.get(calls[:depth], Tally()) for depth in range(1, len(calls) + 1)]
        return sum(tally.total / (tally.weight + 1) for tally in tallies) + math.log(recalled[calls].prior)

    paths = []
    tried = well_tried(recalled)
    ranked = sorted(filter(None, recalled), key=hope, reverse=True)
    for calls in _cheapest_rival(recalled, ranked) + ranked:
        shorter = [calls[:index] + calls[index + 1 :] for index in range(len(calls) - 1)]
        paths += [*(each for each in shorter if each not in tried), calls]
    return list(dict.fromkeys(paths))


def _cheapest_rival(recalled: Recalled, ranked: list[Calls]) -> list[Calls]:
    """The cheapest path that has paid nearly as well as the first, which may be the first itself.

    Hope grows with tries, so a dear path that the policy has taken up would otherwise keep a cheap one from any more.
    """

    def paid(calls: Calls) -> float:
        tallies = [recalled.get(calls[:depth], Tally()) for depth in range(1, len(calls) + 1)]
        return sum(tally.total / tally.weight for tally in tallies if tally.weight)

    if not ranked or paid(ranked[0]) < LEAST_RIVALLED:
        return []
    enough = NEARLY_AS_WELL * paid(ranked[0])
    rivals = [calls for calls in ranked if recalled[calls].trials >= RIVAL_TRIALS and paid(calls) >= enough]
    return [max([ranked[0], *rivals], key=lambda calls: recalled[calls].prior)]


def well_tried(recalled: Recalled) -> set[Calls]:
    return {calls for calls, tally in recalled.items() if tally.weight >= ENOUGH_TRIES}


def estimate_worths(endings: Mapping[Calls, Ending], recalled: Recalled) -> dict[Calls, float]:
    """What each ending is worth in general, by this group and the recalled ones."""
    tallies = {}
    for calls, ending in endings.items():
        earlier = recalled.get(calls, Tally())
        tallies[calls] = Tally(earlier.total + _gain(endings, calls), earlier.weight + 1, prior=ending.point.prior)
    return _worths(tallies, _luck(recalled))


def recalled_worths(recalled: Recalled) -> dict[Calls, float]:
    return _worths(recalled, _luck(recalled))


def _worths(tallies: Recalled, luck: float) -> dict[Calls, float]:
    """A call's gain is taken to be its mean, less one standard error."""
    sureness: dict[Calls, float] = {}
    for calls in sorted(tallies, key=len):
        tally = tallies[calls]
        gain = tally.total / tally.weight - (luck / math.sqrt(tally.weight) if calls else 0)
        sureness[calls] = min((sureness[calls[:-1]] if calls else 1) * math.exp(gain), 1)
    return {calls: sureness[calls] * tally.prior for calls, tally in tallies.items()}


def _luck(recalled: Recalled) -> float:
    """The spread of a useless call's gain. No look hides the answer, so losses are luck alone."""
    tallies = [tally for calls, tally in recalled.items() if calls]
    squares = USUAL_LUCK**2 + sum(tally.squared_losses for tally in tallies)
    return math.sqrt(squares / (1 + sum(tally.losses for tally in tallies)))


def _gain(endings: Mapping[Calls, Ending], calls: Calls) -> float:
    """With no calls, it is counted from a sure answer."""
    before = endings[calls[:-1]].likelihood if calls else SURE_ENOUGH
    return math.log((min(endings[calls].likelihood, SURE_ENOUGH) + FLOOR) / (min(before, SURE_ENOUGH) + FLOOR))
