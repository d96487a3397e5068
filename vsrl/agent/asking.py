"""Putting questions to a trained policy, from Python."""

import logging
import os
import reprlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from vsrl.agent.actor import load_actor
from vsrl.agent.card import policy_in, settings_for
from vsrl.agent.frame_size import own_frame_size
from vsrl.agent.room import with_room_to_think
from vsrl.envs import EnvSetup, EnvSource
from vsrl.envs.controls import with_even_frames
from vsrl.memory import build_indexes
from vsrl.records import Episode, Step, Stop, Task
from vsrl.rewards.grading.choice import read_choice
from vsrl.support import InputError, Settings, validate
from vsrl.support.functions import naming_functions
from vsrl.support.machine import Dtype, base_model_at
from vsrl.support.tables import plain

MAX_EVEN_FRAMES = 1024

log = logging.getLogger(__name__)


class _Loading(Settings):
    model: str
    base_model: str | None
    env: EnvSource | None
    dtype: Dtype
    trust_remote_code: bool


class Agent:
    """A hub model, an adapter, an export, a run's folder or NAME@URL, in the environment that it was trained in."""

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        env: EnvSource | None = None,
        dtype: Dtype = "auto",
        trust_remote_code: bool = False,
        base_model: str | os.PathLike[str] | None = None,
    ) -> None:
        given = {"model": model, "env": env, "dtype": dtype, "trust_remote_code": trust_remote_code}
        with naming_functions(given | {"base_model": base_model}) as named:
            options = validate(_Loading, named, "vsrl.Agent")
            policy = policy_in(options.model)
            settings = settings_for(policy, options.env, options.trust_remote_code)
            with base_model_at(options.base_model):
                self._setup = EnvSetup(with_room_to_think(settings, policy))
        with base_model_at(options.base_model):
            self._actor = load_actor(policy, self._setup, options.dtype)
        self._policy, self._options = policy, options

    def ask(
        self,
        video: str | os.PathLike[str],
        question: str,
        *,
        choices: Sequence[str] = (),
        mark: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        uniform: int | None = None,
        temperature: float = 0,
        seed: int = 0,
        on_step: Callable[[Step], None] = lambda step: None,
    ) -> Episode:
        """`mark` is as in a table of tasks. With `uniform`, the model sees so many even frames and has no tools.

        If the policy gives no valid answer, a warning says why. The episode's `answer` is None if it gave none at all.
        """
        if not (isinstance(temperature, int | float) and temperature >= 0):
            raise InputError(f"temperature: must be a number, 0 or more, and not {temperature!r}")
        if not (uniform is None or (type(uniform) is int and 1 <= uniform <= MAX_EVEN_FRAMES)):
            raise InputError(f"uniform: must be a whole number from 1 to {MAX_EVEN_FRAMES}, and not {uniform!r}")
        row = {"id": "ask", "video": plain(video), "question": question, "choices": choices, "mark": mark}
        task = validate(Task, row, "arguments").with_paths(lambda path: str(Path(path).absolute()))
        actor = self._actor
        if uniform:
            with base_model_at(self._options.base_model):
                size = own_frame_size(self._policy, [task]) if self._options.env is None else None
            actor = actor.in_another(with_even_frames(self._setup, uniform, size))
        build_indexes(actor.setup.indexes, actor.setup.videos_to_index([task]))
        [episode] = actor.rollout([task], temperature, [str(seed)], on_step=on_step)
        if episode.failure:
            raise InputError(episode.failure)
        if episode.stop is Stop.CONTEXT:
            raise InputError("the question and the overview do not fit in the model's context")
        if problem := why_no_answer(episode):
            log.warning(f"No valid answer: {problem}.")
        return episode


def why_no_answer(episode: Episode) -> str | None:
    if not episode.answer:
        return "the policy did not answer when its budget was spent" if episode.stop is Stop.BUDGET else "it is empty"
    if episode.task.choices and read_choice(episode.answer, episode.task.choices, episode.task.question) is None:
        return f"{reprlib.repr(episode.answer)} does not pick one of the choices"
    return None
