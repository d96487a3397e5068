"""Which tasks GRPO plays next: stages of video length, each dealt from shuffled decks, less what is solved."""

import bisect
import functools
import random
import re
from statistics import fmean
from typing import Any
from zlib import crc32

from vsrl.envs.analogy import LEAST_LIKENESS, Analogy
from vsrl.records import Task
from vsrl.support import VideoError
from vsrl.support.progress import progress
from vsrl.train.options import CurriculumOptions
from vsrl.video import Clip

FRESHNESS = 0.05  # the weight of each new episode in a pass rate
NEIGHBOURS = 2  # in its batch, which a task should be worded unlike
DRAWS = 4  # for such a task. With more, a rare wording would come up too often


class Curriculum:
    """Every rank holds one and tells it the same things, so they all agree. With no options there is one stage."""

    def __init__(
        self, tasks: list[Task], options: CurriculumOptions | None, seed: int, shuffle: bool = True, focus: float = 0
    ) -> None:
        """A task is passed over with the chance of its pass rate, up to `focus`, which also mixes wordings."""
        self._options, self._seed, self._shuffle, self._focus = options, seed, shuffle, focus
        self._wordings = {task.id: _wording(task) for task in tasks} if focus else {}
        self._pass_rates: dict[str, float] = {}  # by wording
        self._pools = _by_length(tasks, options.seconds) if options else [tasks]
        self._stage_of = {task.id: stage for stage, pool in enumerate(self._pools) for task in pool}
        self.stage = 0
        self._entered_at = 0
        self._recent: list[bool] = []
        self._sampled = [0] * len(self._pools)

    def sample(self, count: int) -> list[Task]:
        tasks: list[Task] = []
        for _ in range(count):
            tasks.append(self._next_unlike(tasks[-NEIGHBOURS:] if self._focus else []))
        return tasks

    def record(self, outcomes: list[tuple[str, bool]]) -> None:
        """Take each episode's task id, and whether it was right."""
        if self._focus:
            for id, right in outcomes:
                rate = self._pass_rates.get(self._wordings[id], 0)
                self._pass_rates[self._wordings[id]] = rate + FRESHNESS * (right - rate)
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
        stages = {"stage": self.stage, "entered_at": self._entered_at, "recent": self._recent, "dealt": self._sampled}
        return stages | {"pass_rates": self._pass_rates}

    def restore(self, state: dict[str, Any]) -> None:
        self.stage = state["stage"]
        self._entered_at = state["entered_at"]
        self._recent = list(state["recent"])
        self._sampled = list(state["dealt"])
        self._pass_rates = dict(state.get("pass_rates", {}))

    def _next_unlike(self, others: list[Task]) -> Task:
        """A batch of like questions would teach their calls for every question."""
        for _ in range(DRAWS):
            task = self._next_unsolved()
            if all(Analogy(other.question, task.question).likeness < LEAST_LIKENESS for other in others):
                break
        return task

    def _next_unsolved(self) -> Task:
        while True:
            task = self._next_task()
            rate = self._pass_rates.get(self._wordings.get(task.id, ""), 0)
            if random.Random(f"{self._seed} focus {sum(self._sampled)}").random() >= min(rate, self._focus):
                return task

    def _next_task(self) -> Task:
        rng = random.Random(f"{self._seed} group {sum(self._sampled)}")
        stage = self.stage
        if self._options and stage and rng.random() < self._options.earlier_share:
            stage = rng.randrange(stage)
        pool = self._pools[stage]
        epoch, index = divmod(self._sampled[stage], len(pool))
        self._sampled[stage] += 1
        return pool[_shuffled(len(pool), self._seed, epoch)[index] if self._shuffle else index]


def _wording(task: Task) -> str:
    """The same for questions that differ only in their numbers. They share a pass rate, which is then known sooner."""
    return str(crc32(re.sub(r"\d+(?:[.:]\d+)*", "#", task.text).encode(errors="replace")))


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
