"""Chooses the teacher for each task of a batch."""

import random
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from vsrl.data_gen.batches import Exercise
from vsrl.data_gen.options import GenerateOptions
from vsrl.data_gen.planted.families import NEEDLE
from vsrl.data_gen.teachers.model import ModelTeacher
from vsrl.data_gen.teachers.observer import ask_the_observer
from vsrl.data_gen.teachers.random_calls import call_at_random
from vsrl.data_gen.teachers.script import GaveUp, demonstrate
from vsrl.envs import EnvSetup
from vsrl.records import Episode, Task
from vsrl.support import InputError
from vsrl.support.machine import usable_cores

Demonstration = Episode | str  # or why there is none


class Teacher:
    def __init__(self, options: GenerateOptions, setup: EnvSetup) -> None:
        self._options, self._setup = options, setup
        self._model = ModelTeacher(options, setup)

    def teach(self, exercises: Sequence[Exercise]) -> list[Demonstration]:
        tasks = [exercise.task for exercise in exercises]
        with ThreadPoolExecutor(usable_cores()) as pool:
            demonstrations = (
                self._model.teach(tasks) if self._options.teacher else list(pool.map(self._by_script, exercises))
            )
        return list(map(self._or_at_random, tasks, demonstrations)) if self._options.random_calls else demonstrations

    def rng(self, task: Task) -> tuple[random.Random, bool]:
        """The task's own chances, and whether its demonstration is to be a guess."""
        rng = random.Random(f"{self._options.seed} {task.id}")
        return rng, rng.random() < self._options.guess_share and bool(task.needs_tools) and not self._options.tasks

    def _by_script(self, exercise: Exercise) -> Demonstration:
        options, setup, task = self._options, self._setup, exercise.task
        if exercise.solve is None or task.answer is None:
            return "no script fits; give evidence, other tools, a --teacher or --random-calls"
        if options.is_planted and setup.settings.text_only:
            return ask_the_observer(setup, task) or "the observer is wrong"
        try:
            chances = options.recovery_share, options.budget_end_share
            return demonstrate(setup, task, exercise.solve, self.rng(task)[0], *chances)
        except GaveUp as cause:
            if options.is_planted and task.family != NEEDLE:  # a search may miss, but the other scripts cannot
                raise InputError(f"the family `{task.family}` cannot be solved here: {cause}") from cause
            return str(cause).partition(": ")[0] + " fails" if ": " in str(cause) else str(cause)

    def _or_at_random(self, task: Task, demonstration: Demonstration) -> Demonstration:
        if isinstance(demonstration, Episode) or task.answer is None:
            return demonstration
        return call_at_random(self._setup, task, self.rng(task)[0], self._options.budget_end_share)
