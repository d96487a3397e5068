"""Which tasks GRPO plays next: stages of video length, each dealt from shuffled decks."""

import bisect
import functools
import random
from statistics import fmean
from typing import Any

from vsrl.records import Task
from vsrl.support import VideoError
from vsrl.support.progress import progress
from vsrl.train.options import CurriculumOptions
from vsrl.video import Clip


class Curriculum:
    """Every rank holds one and tells it the same things, so they all agree. With no options there is one stage."""

    def __init__(self, tasks: list[Task], options: CurriculumOptions | None, seed: int, shuffle: bool = True) -> None:
        self._options, self._seed, self._shuffle = options, seed, shuffle
        self._pools = _by_length(tasks, options.seconds) if options else [tasks]
        self._stage_of = {task.id: stage for stage, pool in enumerate(self._pools) for task in pool}
        self.stage = 0
        self._entered_at = 0
        self._recent: list[bool] = []
        self._sampled = [0] * len(self._pools)

    def sample(self, count: int) -> list[Task]:
        return [self._next_task() for _ in range(count)]

    def record(self, outcomes: list[tuple[str, bool]]) -> None:
        """Take each episode's task id, and whether it was right."""
        if self._options:
            self._recent += [right for id, right in outcomes if self._stage_of[id] == self.stage]
            del self._recent[: -self._options.window]

    def advance_if_due(self, step: int) -> None:
        options = self._options
        if options is None or self.stage == len(self._pools) - 1:
            return
        is_long_enough = options.steps is not None and step - self._entered_at >= options.steps
        has_record = options.success is not None and len(self._recent) == options.window
        if is_long_enough or (has_record and fmean(self._recent) >= (options.success or 0)):
            self.stage = self.stage + 1
            self._entered_at = step
            self._recent = []

    def state(self) -> dict[str, Any]:
        return {"stage": self.stage, "entered_at": self._entered_at, "recent": self._recent, "dealt": self._sampled}

    def restore(self, state: dict[str, Any]) -> None:
        self.stage = state["stage"]
        self._entered_at = state["entered_at"]
        self._recent = list(state["recent"])
        self._sampled = list(state["dealt"])

    def _next_task(self) -> Task:
        rng = random.Random(f"{self._seed} group {sum(self._sampled)}")
        stage = self.stage
        if self._options and stage and rng.random() < self._options.earlier_share:
            stage = rng.randrange(stage)
        pool = self._pools[stage]
        epoch, index = divmod(self._sampled[stage], len(pool))
        self._sampled[stage] += 1
        return pool[_shuffled(len(pool), self._seed, epoch)[index] if self._shuffle else index]


def _by_length(tasks: list[Task], limits: list[float]) -> list[list[Task]]:
    """A stage with no task is skipped."""
    pools: list[list[Task]] = [[] for _ in range(len(limits) + 1)]
    for task in progress("Measuring videos", len(tasks), "task", sorted(tasks, key=lambda task: task.video)):
        try:
            duration = Clip(task.video, task.start, task.end).duration
        except VideoError:
            duration = float("inf")  # it is named and counted when it is played
        pools[bisect.bisect_left(limits, duration)].append(task)
    return list(filter(None, pools))


@functools.lru_cache(64)
def _shuffled(count: int, seed: int, epoch: int) -> list[int]:
    return random.Random(f"{seed} {epoch}").sample(range(count), count)
