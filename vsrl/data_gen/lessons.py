"""Demonstrations for a batch of tasks, from their scripts or from a teacher model."""

import functools
import random
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pkgutil import resolve_name
from typing import Any

from vsrl.data_gen.drafts import Draft
from vsrl.data_gen.options import GenerateOptions
from vsrl.data_gen.planner_teacher import ask_the_observer
from vsrl.data_gen.random_teacher import call_at_random
from vsrl.data_gen.teacher import GaveUp, demonstrate
from vsrl.envs import Environment
from vsrl.errors import InputError
from vsrl.machine import usable_cores
from vsrl.records import Episode, Task
from vsrl.rewards import accuracy, valid_format

RETRY_TEMPERATURE = 0.7

Lesson = Episode | str  # or why there is none


class Teacher:
    def __init__(self, options: GenerateOptions, environment: Environment) -> None:
        self._options, self._environment = options, environment

    def teach(self, drafts: Sequence[Draft]) -> list[Lesson]:
        tasks = [draft.task for draft in drafts]
        with ThreadPoolExecutor(usable_cores()) as pool:
            lessons = self._by_model(tasks) if self._options.teacher else list(pool.map(self._by_script, drafts))
        return list(map(self._or_at_random, tasks, lessons)) if self._options.random_calls else lessons

    def rng(self, task: Task) -> tuple[random.Random, bool]:
        """The task's own chances, and whether its demonstration is to be a guess."""
        rng = random.Random(f"{self._options.seed} {task.id}")
        return rng, rng.random() < self._options.guess_share and bool(task.needs_tools) and not self._options.tasks

    def _by_script(self, draft: Draft) -> Lesson:
        options, environment, task = self._options, self._environment, draft.task
        if draft.solve is None or task.answer is None:
            return "no script fits; give evidence, other tools, a --teacher or --random-calls"
        if options.is_planted and environment.settings.text_only:
            return ask_the_observer(environment, task) or "the observer is wrong"
        try:
            chances = options.recovery_share, options.budget_end_share
            return demonstrate(environment, task, draft.solve, self.rng(task)[0], *chances)
        except GaveUp as cause:
            if options.is_planted:  # its scripts are exact, so the environment is at fault
                raise InputError(f"the family `{task.family}` cannot be solved here: {cause}") from cause
            return str(cause).partition(": ")[0] + " fails" if ": " in str(cause) else str(cause)

    def _or_at_random(self, task: Task, lesson: Lesson) -> Lesson:
        if isinstance(lesson, Episode) or task.answer is None:
            return lesson
        return call_at_random(self._environment, task, self.rng(task)[0], self._options.budget_end_share)

    def _by_model(self, tasks: list[Task]) -> list[Lesson]:
        """The first try is greedy. The model is not shown the answer."""
        lessons: dict[str, Lesson] = dict.fromkeys((task.id for task in tasks), "it has no answer")
        left = [task for task in tasks if task.answer is not None]
        for number in range(self._options.teacher_tries):
            seeds = [f"{self._options.seed} {task.id} {number}" for task in left]
            episodes = self._player.play(left, RETRY_TEMPERATURE if number else 0, seeds) if left else []
            if episodes and not number and all(episode.failure for episode in episodes) and self._is_served(episodes):
                raise InputError(f"teacher: {episodes[0].failure}")
            lessons |= {episode.task.id: _judged(episode) for episode in episodes}
            left = [task for task in left if isinstance(lessons[task.id], str)]
        return list(lessons.values())

    def _is_served(self, failed: list[Episode]) -> bool:
        """Whether it is the teacher's server that failed. That must stop the job, or the batch would count as done."""
        return any(str(episode.failure).startswith(str(self._options.teacher)) for episode in failed)

    @functools.cached_property
    def _player(self) -> Any:
        load = resolve_name("vsrl.agent:load_player")  # it imports torch, which scripts do not need
        return load(self._options.teacher, self._environment, "auto", self._environment.settings.perception.concurrency)


def _judged(episode: Episode) -> Lesson:
    if episode.failure:
        return "the episode fails"
    if accuracy(episode.task, episode) < 1:
        return "the teacher is wrong"
    return episode if valid_format(episode.task, episode) == 1 else "the teacher's episode is not valid"
