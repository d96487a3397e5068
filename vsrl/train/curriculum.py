"""Which tasks GRPO plays next: stages of video length, each dealt from shuffled decks."""

import bisect
import functools
import random
from statistics import fmean
from typing import Any

from vsrl.errors import VideoError
from vsrl.progress import progress
from vsrl.records import Task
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
        self._dealt = [0] * len(self._pools)

    def deal(self, count: int) -> list[Task]:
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
            self.stage, self._entered_at, self._recent = self.stage + 1, step, []

    def state(self) -> dict[str, Any]:
        return {"stage": self.stage, "entered_at": self._entered_at, "recent": self._recent, "dealt": self._dealt}

    def restore(self, state: dict[str, Any]) -> None:
        self.stage, self._entered_at = state["stage"], state["entered_at"]
        self._recent, self._dealt = list(state["recent"]), list(state["dealt"])

    def _next_task(self) -> Task:
        rng, stage = random.Random(f"{self._seed} group {sum(self._dealt)}"), self.stage
        if self._options and stage and rng.random() < self._options.earlier_share:
            stage = rng.randrange(stage)
        pool = self._pools[stage]
        deck, place = divmod(self._dealt[stage], len(pool))
        self._dealt[stage] += 1
        return pool[_shuffled(len(pool), self._seed, deck)[place] if self._shuffle else place]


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
def _shuffled(count: int, seed: int, deck: int) -> list[int]:
    return random.Random(f"{seed} {deck}").sample(range(count), count)
