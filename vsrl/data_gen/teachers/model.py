"""Demonstrations by a stronger model, of which only the right and valid ones are kept."""

import functools
from pkgutil import resolve_name
from typing import Any

from vsrl.data_gen.options import GenerateOptions
from vsrl.data_gen.teachers.script import FAILED
from vsrl.envs import EnvSetup
from vsrl.records import Episode, Task
from vsrl.rewards import accuracy, valid_format
from vsrl.support import InputError

RETRY_TEMPERATURE = 0.7


class ModelTeacher:
    def __init__(self, options: GenerateOptions, setup: EnvSetup) -> None:
        self._options, self._setup = options, setup

    def teach(self, tasks: list[Task]) -> list[Episode | str]:
        """The first try is greedy. The model is not shown the answer."""
        demonstrations: dict[str, Episode | str] = dict.fromkeys((task.id for task in tasks), "it has no answer")
        left = [task for task in tasks if task.answer is not None]
        for number in range(self._options.teacher_tries):
            seeds = [f"{self._options.seed} {task.id} {number}" for task in left]
            episodes = self._actor.rollout(left, RETRY_TEMPERATURE if number else 0, seeds) if left else []
            if episodes and not number and all(episode.failure for episode in episodes) and self._is_served(episodes):
                raise InputError(f"teacher: {episodes[0].failure}")
            demonstrations |= {episode.task.id: _judged(episode) for episode in episodes}
            left = [task for task in left if isinstance(demonstrations[task.id], str)]
        return list(demonstrations.values())

    def _is_served(self, failed: list[Episode]) -> bool:
        """Whether it is the teacher's server that failed. That must stop the job, or the batch would count as done."""
        return any(str(episode.failure).startswith(str(self._options.teacher)) for episode in failed)

    @functools.cached_property
    def _actor(self) -> Any:
        load = resolve_name("vsrl.agent:load_actor")  # it imports torch, which scripts do not need
        return load(self._options.teacher, self._setup, "auto", self._setup.settings.perception.concurrency)


def _judged(episode: Episode) -> Episode | str:
    if episode.failure:
        return FAILED
    if accuracy(episode.task, episode) < 1:
        return "the teacher is wrong"
    return episode if valid_format(episode.task, episode) == 1 else "the teacher's episode is not valid"
