"""Good ways to an answer that were found lately. Imitating one again costs far less than finding another."""

import random
from collections import deque
from typing import Any, NamedTuple

from vsrl.agent import Policy
from vsrl.records import Task
from vsrl.support.stopwatch import stopwatch
from vsrl.train.rl.advantages import Imitation, best_of, imitate
from vsrl.train.rl.collect import Group
from vsrl.train.rl.endings import Calls, answer_at, retrace

STEPS_KEPT = 6  # so many steps' worth of groups; an older discovery may be worse than the policy has become
LEAST_SHORTFALL = 0.12  # below this, the best of a group is luck, or known already


class Discovery(NamedTuple):
    task: str
    calls: Calls
    shortfall: float


def discoveries_in(groups: list[Group]) -> list[Discovery]:
    found = []
    for group in groups:
        if group.endings:
            best, shortfall = best_of(group)
            if shortfall >= LEAST_SHORTFALL:
                found.append(Discovery(group.rollouts[0].episode.task.id, best.point.calls, shortfall))
    return found


class Replay:
    """Every rank holds one and adds the same discoveries. They are kept as calls, and played again when drawn."""

    def __init__(self, policy: Policy, tasks: list[Task], groups_a_step: int) -> None:
        self._policy = policy
        self._tasks = {task.id: task for task in tasks}
        self.discoveries: deque[Discovery] = deque(maxlen=STEPS_KEPT * groups_a_step)

    def draw(self, count: int, weight: float, seed: str) -> list[Imitation]:
        """While there are few, each is drawn less often than it could be, lest one be learnt by heart."""
        imitations = []
        for each in random.Random(seed).sample(self.discoveries, min(count, len(self.discoveries) // 3)):
            task = self._tasks[each.task]
            with stopwatch.stage("tools"):
                points = retrace(self._policy, task, each.calls)
            if points:
                trace = answer_at(self._policy, points[-1], str(task.answer))
                imitations.append(imitate(points[-1], trace, weight, each.shortfall))
        return imitations

    def restore(self, rows: list[Any]) -> None:
        self.discoveries.extend(Discovery(task, tuple(calls), shortfall) for task, calls, shortfall in rows)
